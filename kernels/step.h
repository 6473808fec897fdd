// What the kernels of a training step are told, and what they report.
#pragma once

#include <cstdint>
#include <limits>

namespace ringlet {

// What changes from step to step. Kernels read it from device memory, so that a step's launches never change.
struct StepState {
  uint64_t seed = 0;
  int64_t step = 1;          // Counts from 1.
  int64_t first_sample = 0;  // The place of this rank's first sample in the global batch.
  int64_t samples = 0;       // Valid samples in the global batch: what a loss divides by.
  float learning_rate = 0;
  int64_t rows = std::numeric_limits<int64_t>::max();  // This rank's samples in this pass from here on only pad it.
};

// Running sums in device memory that the loss kernel adds to, so that a step reads nothing back.
struct Metrics {
  double loss = 0;
  int64_t correct = 0;
  int64_t count = 0;
  int64_t diverged_at = 0;  // The first step whose loss was not finite, or 0.
};

// The label of a row that only pads a batch. It adds nothing to losses, metrics or gradients.
constexpr int32_t kNoLabel = -1;

// The target of a row that only pads a batch. Any NaN is, so test for it with isnan().
constexpr float kNoTarget = std::numeric_limits<float>::quiet_NaN();

}  // namespace ringlet
