#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/view.h"

namespace ringlet {

// A Fisher-Yates shuffle that is the same on every machine, which std::shuffle is not.
void shuffle(std::vector<int64_t>& rows, uint64_t seed, uint32_t stream, uint32_t round);

// How far a run has come: whole steps, whole epochs, and the rows of the next epoch that have been used.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t row = 0;
};

// How steps divide the epochs, from `start` on. A run that is resumed with another batch size skips no row.
struct Epochs {
  int64_t rows = 0;
  int64_t batch_size = 0;
  Position start;

  int64_t steps_per_epoch() const { return ceil_div(rows, batch_size); }
  Position after(int64_t step) const;
  int64_t last_step_of(int64_t epochs) const;

  int64_t steps_to_first_end() const { return ceil_div(rows - start.row, batch_size); }
};

// The rows of each step's global batch. They depend on the seed and the position, and on nothing that came before.
class Sampler {
 public:
  // With no seed, every epoch takes the rows in the given order.
  Sampler(std::vector<int64_t> rows, int64_t batch_size, std::optional<uint64_t> seed, Position start = {})
      : rows_(std::move(rows)), epochs_{std::ssize(rows_), batch_size, start}, seed_(seed) {}

  int64_t steps_per_epoch() const { return epochs_.steps_per_epoch(); }

  // Steps count from 1. An epoch's last batch may be short. The rows are valid until the next call.
  std::span<const int64_t> batch(int64_t step);

 private:
  std::vector<int64_t> rows_;
  Epochs epochs_;
  std::optional<uint64_t> seed_;
  std::vector<int64_t> order_;
  int64_t epoch_ = -1;  // That order_ is for.
};

}  // namespace ringlet
