// Operands and reference results for CUTLASS's kernels. The values are small whole numbers, so that every type holds
// them exactly and results must be equal, not close.
#pragma once

#include <cuda_runtime.h>
#include <cutlass/layout/matrix.h>
#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "tests/gpusim/device_array.h"

template <class T>
std::vector<T> random_values(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = T(static_cast<float>(random() % 7) - 3);
  return values;
}

// D = kAlpha * A * B + kBeta * C, with C and D row-major. D is rounded once, to Result.
template <class T, class LayoutA, class LayoutB, class Result = float>
struct GemmProblem {
  static constexpr float kAlpha = 2;
  static constexpr float kBeta = -1;

  int m;
  int n;
  int k;
  LayoutA layout_a = LayoutA::packed({m, k});
  LayoutB layout_b = LayoutB::packed({k, n});
  DeviceArray<T> a{random_values<T>(m * k, 1)};
  DeviceArray<T> b{random_values<T>(k * n, 2)};
  DeviceArray<float> c{random_values<float>(m * n, 3)};
  DeviceArray<Result> d{static_cast<size_t>(m) * n};

  std::vector<Result> expected() const {
    const std::vector<T> host_a = a.to_host();
    const std::vector<T> host_b = b.to_host();
    std::vector<float> result = c.to_host();
    for (int row = 0; row < m; ++row) {
      for (int col = 0; col < n; ++col) {
        float sum = 0;
        for (int i = 0; i < k; ++i) sum += float(host_a[layout_a({row, i})]) * float(host_b[layout_b({i, col})]);
        result[row * n + col] = kAlpha * sum + kBeta * result[row * n + col];
      }
    }
    return {result.begin(), result.end()};
  }
};

// An NHWC convolution with 3x3 filters, stride 2 and padding 1.
template <class T>
struct ConvProblem {
  static constexpr int kBatch = 3;
  static constexpr int kHeight = 13;
  static constexpr int kWidth = 18;
  static constexpr int kChannels = 72;
  static constexpr int kFilters = 40;
  static constexpr int kWindow = 3;
  static constexpr int kStride = 2;
  static constexpr int kPad = 1;
  static constexpr int kOutHeight = (kHeight + 2 * kPad - kWindow) / kStride + 1;
  static constexpr int kOutWidth = (kWidth + 2 * kPad - kWindow) / kStride + 1;
  static constexpr size_t kOutputs = kBatch * kOutHeight * kOutWidth * kFilters;

  DeviceArray<T> x{random_values<T>(kBatch * kHeight * kWidth * kChannels, 1)};
  DeviceArray<T> w{random_values<T>(kFilters * kWindow * kWindow * kChannels, 2)};
  DeviceArray<float> y{kOutputs};

  std::vector<float> expected() const {
    const std::vector<T> host_x = x.to_host();
    const std::vector<T> host_w = w.to_host();
    std::vector<float> result(kOutputs);
    for (int index = 0; index < static_cast<int>(kOutputs); ++index) {
      const int filter = index % kFilters;
      const int pixel = index / kFilters;
      const int image = pixel / kOutWidth / kOutHeight;
      for (int tap = 0; tap < kWindow * kWindow; ++tap) {
        const int row = pixel / kOutWidth % kOutHeight * kStride - kPad + tap / kWindow;
        const int col = pixel % kOutWidth * kStride - kPad + tap % kWindow;
        if (row < 0 || row >= kHeight || col < 0 || col >= kWidth) continue;
        for (int channel = 0; channel < kChannels; ++channel) {
          result[index] += float(host_x[((image * kHeight + row) * kWidth + col) * kChannels + channel]) *
                           float(host_w[(filter * kWindow * kWindow + tap) * kChannels + channel]);
        }
      }
    }
    return result;
  }
};
