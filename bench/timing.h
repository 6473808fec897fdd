// Contenders take turns for some rounds, so that all see the same changes in clock speed and load. Medians count.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

namespace ringlet::bench {

using Task = std::function<void()>;

constexpr int kRounds = 9;

inline int64_t repeats_to_fill_a_sample(double seconds_each) {
  constexpr double kSampleSeconds = 0.02;
  constexpr double kMaxRepeats = 1000;
  if (std::isnan(seconds_each)) return 1;  // gpusim tells no times.
  return static_cast<int64_t>(std::clamp(kSampleSeconds / seconds_each, 1.0, kMaxRepeats));
}

inline double wall_seconds(const Task& task) {
  const auto start = std::chrono::steady_clock::now();
  task();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Of an odd number of values.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace ringlet::bench
