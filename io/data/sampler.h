#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/view.h"

namespace ringlet {

// A Fisher-Yates shuffle that is the same on every machine, which std::shuffle is not.
void shuffle(std::vector<int64_t>& rows, uint64_t seed, uint32_t stream, uint32_t round);

// The rows of each step's global batch. They depend on the seed and the step, and on nothing that came before.
class Sampler {
 public:
  // With no seed, every epoch takes the rows in the given order.
  Sampler(std::vector<int64_t> rows, int64_t batch_size, std::optional<uint64_t> seed)
      : rows_(std::move(rows)), batch_size_(batch_size), seed_(seed) {}

  int64_t steps_per_epoch() const { return ceil_div(std::ssize(rows_), batch_size_); }

  // Steps count from 1. An epoch's last batch may be short. The rows are valid until the next call.
  std::span<const int64_t> batch(int64_t step);

 private:
  std::vector<int64_t> rows_;
  int64_t batch_size_;
  std::optional<uint64_t> seed_;
  std::vector<int64_t> order_;
  int64_t epoch_ = -1;  // That order_ is for.
};

}  // namespace ringlet
