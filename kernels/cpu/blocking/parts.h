// Two ways to cut a length: into a given number of shares, or into parts of one size that a buffer can hold.
#pragma once

#include <algorithm>

#include "kernels/geometry.h"

namespace ringlet::cpu {

// Share `index` of [0, total) in `shares`, which are cut at multiples of `unit` and differ by one unit at most.
constexpr Span share_of(int64_t total, int64_t shares, int64_t index, int64_t unit = 1) {
  const int64_t units = ceil_div(total, unit);
  return {index * units / shares * unit, std::min((index + 1) * units / shares * unit, total)};
}

// The fewest parts of at most `limit`, itself rounded up to `unit`. All but the last have `size`, a multiple of `unit`.
struct Parts {
  int64_t total;
  int64_t size;

  Parts(int64_t length, int64_t limit, int64_t unit = 1)
      : total(length), size(round_up(ceil_div(length, ceil_div(length, limit)), unit)) {}

  int64_t count() const { return ceil_div(total, size); }
  Span operator[](int64_t i) const { return {std::min(i * size, total), std::min((i + 1) * size, total)}; }
};

}  // namespace ringlet::cpu
