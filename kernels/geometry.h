// Ranges of positions, and windows that slide over them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/shapes.h"
#include "kernels/view.h"

namespace ringlet {

// Positions [begin, end) along one axis.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool contains(int64_t position) const { return begin <= position && position < end; }
};

// Those of the `size` positions from `first` on that lie in [0, limit).
constexpr Span clip(int64_t first, int64_t size, int64_t limit) {
  return {std::max<int64_t>(first, 0), std::min(first + size, limit)};
}

// Along one axis, those of `count` sliding windows that lie over an input position.
constexpr Span windows_covering(int64_t position, int64_t size, int64_t stride, int64_t pad, int64_t count) {
  return {ceil_div(std::max<int64_t>(position + pad - size + 1, 0), stride),
          std::min((position + pad) / stride + 1, count)};
}

// A window that slides over zero-padded images.
struct Window {
  Extent size;
  Extent stride = 1;
  Extent pad = 0;

  constexpr Images slide_over(const Images& in) const {
    return {in.n, (in.h + 2 * pad.h - size.h) / stride.h + 1, (in.w + 2 * pad.w - size.w) / stride.w + 1, in.c};
  }
};

}  // namespace ringlet
