#pragma once

#include "kernels/conv.h"
#include "kernels/cpu/winograd/matrices.h"

namespace ringlet::cpu::winograd {

// A set of places in a tile, a bit for each.
using Pixels = uint64_t;

constexpr Pixels pixel_at(int64_t i, int64_t j) { return Pixels{1} << (i * kMaxSide + j); }

constexpr Pixels pixels_in(Span rows, Span cols) {
  if (rows.size() <= 0 || cols.size() <= 0) return 0;
  constexpr Pixels kFirstColumn = 0x0101010101010101;
  const Pixels column = kFirstColumn >> (kMaxSide - rows.size()) * kMaxSide;
  return column * (pixel_at(0, cols.size()) - 1) * pixel_at(rows.begin, cols.begin);
}

// A square of pixels that may reach over the edges of its image.
class Patch {
 public:
  Patch(const Images& shape, int64_t image, int64_t top, int64_t left, int64_t side)
      : pitch_(pitch_of(shape.c)),
        line_(shape.w * pitch_),
        corner_(shape.pixel(image, top, left) * pitch_),
        inside_(pixels_in(clip(-top, shape.h, side), clip(-left, shape.w, side))) {}

  bool has(int i, int j) const { return __builtin_expect((inside_ >> j & pixel_at(i, 0)) != 0, 1) != 0; }
  int64_t offset(int i, int j) const { return corner_ + i * line_ + j * pitch_; }  // In elements.

 private:
  int64_t pitch_;
  int64_t line_;
  int64_t corner_;
  Pixels inside_;
};

// The unpooled output of a batch, cut into tiles that are numbered in the order of the pixels.
struct Tiling {
  const Method* method;
  Conv conv;
  Images out;
  Extent grid;  // The tiles of one image.

  Tiling(const Method& how, const Conv& what)
      : method(&how),
        conv(what),
        out(what.out()),
        grid(ceil_div(what.unpooled().h, how.tile), ceil_div(what.unpooled().w, how.tile)) {}

  int64_t tiles() const { return conv.in.n * grid.area(); }
  int64_t image(int64_t tile) const { return tile / grid.w / grid.h; }
  int64_t top(int64_t tile) const { return tile / grid.w % grid.h * method->tile; }
  int64_t left(int64_t tile) const { return tile % grid.w * method->tile; }

  // Whether the pool, if there is one, is 2 x 2 with every window inside one tile. The stages take no other.
  bool fuses_pool() const {
    const Window& pool = conv.pool;
    return !conv.pools() || (pool.size == 2 && pool.stride == 2 && pool.pad == 0 && method->tile % 2 == 0);
  }

  Patch input_patch(int64_t tile) const {
    return {conv.in, image(tile), top(tile) - conv.window.pad.h, left(tile) - conv.window.pad.w, method->side()};
  }

  Patch output_patch(int64_t tile) const {
    const int halvings = conv.pools() ? 1 : 0;
    return {out, image(tile), top(tile) >> halvings, left(tile) >> halvings, method->tile >> halvings};
  }
};

}  // namespace ringlet::cpu::winograd
