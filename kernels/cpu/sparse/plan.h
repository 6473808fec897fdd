#pragma once

#include <algorithm>

#include "kernels/cpu/blocking/caches.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/sparse/product.h"

namespace ringlet::cpu::sparse {

// How the work is cut: y into pieces, and the channels of x into blocks, so that one block of what lies under one piece
// fits the L1 cache. A block is one vector of channels, so a patch has a vector for each tap. A narrow image is one
// block as it is, and there the vectors run along the patch's rows and a little beyond.
struct Plan {
  static constexpr int64_t kPieceWidth = 28;  // In pooled pixels, at most.

  Conv conv;
  Images out;
  int64_t lanes;  // Floats in a vector.
  bool narrow;
  int64_t pitch;  // Floats a pixel in a block.
  int64_t blocks;
  int64_t row_vectors;  // In a row of a patch.
  int64_t vectors;      // In a patch.
  Images cuts;          // The number of pieces along each axis of y.
  Region largest_piece;
  int64_t piece_floats;  // Of one block under it, with room for the last vector to overshoot.

  Plan(const Conv& layer, int64_t vector_lanes)
      : conv(layer),
        out(conv.out()),
        lanes(vector_lanes),
        narrow(is_narrow(conv.in.c)),
        pitch(narrow ? conv.in.c : lanes),
        blocks(ceil_div(conv.in.c, pitch)),
        row_vectors(ceil_div(conv.window.size.w * pitch, lanes)),
        vectors(conv.window.size.h * row_vectors),
        cuts{out.n, 1, ceil_div(out.w, kPieceWidth)} {
    const auto cut = [&](int64_t images) {
      return Region{{0, images}, {0, ceil_div(out.h, cuts.h)}, {0, ceil_div(out.w, cuts.w)}};
    };
    const auto fits = [&](const Region& piece) { return piece.before(conv).pixels() * pitch <= kFloatsInL1; };
    while (cuts.h < out.h && !fits(cut(1))) ++cuts.h;
    int64_t images = 1;
    while (cuts.h * cuts.w == 1 && 2 * images <= out.n && fits(cut(2 * images))) images *= 2;
    cuts.n = ceil_div(out.n, images);
    largest_piece = cut(images);
    piece_floats = round_up(largest_piece.before(conv).pixels() * pitch + lanes, lanes);
  }

  // Piece `index` of y, counted along the rows first.
  Region piece(int64_t index) const {
    return {share_of(out.n, cuts.n, index / cuts.pixel(1, 0, 0)), share_of(out.h, cuts.h, index / cuts.w % cuts.h),
            share_of(out.w, cuts.w, index % cuts.w)};
  }

  // The part of dx that no earlier piece reaches. Together these parts cover it.
  Region fresh(const Region& piece) const {
    const Region earlier = Region{{}, {0, piece.rows.begin}, {0, piece.cols.begin}}.before(conv);
    const Region own = piece.before(conv);
    const auto between = [](Span pooled, int64_t all, int64_t from, int64_t to, int64_t size) {
      return Span{pooled.begin == 0 ? 0 : std::clamp<int64_t>(from, 0, size),
                  pooled.end == all ? size : std::clamp<int64_t>(to, 0, size)};
    };
    return {piece.images, between(piece.rows, out.h, earlier.rows.end, own.rows.end, conv.in.h),
            between(piece.cols, out.w, earlier.cols.end, own.cols.end, conv.in.w)};
  }

  // A block of w or dw holds its channels of one filter after another.
  int64_t filter_floats() const { return vectors * lanes; }
  int64_t block_floats() const { return conv.filters * filter_floats(); }

  // dx takes the filters in groups, so that the weights under one sweep of the product fit the L1 cache.
  int64_t filter_groups() const {
    const int64_t sweeps = ceil_div(vectors, kMostSummedVectors);
    return ceil_div(conv.filters, kFloatsInL1 / (ceil_div(vectors, sweeps) * lanes));
  }
};

}  // namespace ringlet::cpu::sparse
