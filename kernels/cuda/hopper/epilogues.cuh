// What becomes of a product's sums. Each kind of result is a type, and a kernel holds the code of just one. All have:
//
//   rows()                          of the result
//   start(box)                      what the sums of a piece in this column of boxes begin as
//   finish(sums, top, box, stager)  stores the piece whose first row is `top`; the whole warp calls it
#pragma once

#include <type_traits>

#include "kernels/cuda/gemm/epilogue.cuh"
#include "kernels/cuda/hopper/staging.cuh"

namespace ringlet::cuda::hopper {

// Columns from one of a lane's quads in a piece to the next.
constexpr int kQuadCols = 8;

// Where this lane's first sum lies in a piece.
__device__ inline int lane_row() { return threadIdx.x % kWarpSize / 4; }
__device__ inline int lane_col() { return threadIdx.x % 4 * 2; }

// The pair of columns from `col` on, or past the edge the last pair. Sums out there are cleared or never stored, and
// loads that need no branch are all on their way at once.
__device__ inline int pair_within(int col, int cols) { return min(col, (cols - 1) & ~1); }

// For TMA to store pieces of the view, its padding included.
inline CUtensorMap output_map(View view, DType type, int64_t taps) {
  view.cols = view.pitch;
  return tiled_map(view, type, taps, kPieceRows);
}

// Keeps the first `cols` columns. The others are sums of products with zero, but that makes NaN of an infinite factor.
__device__ inline void clear_padding(Piece& sums, int cols) {
  if (cols >= kBox) return;
#pragma unroll
  for (int i = 0; i < Piece::kSize; ++i) {
    if (i / kQuad * kQuadCols + i % 2 >= cols - lane_col()) sums[i] = 0;
  }
}

// A layer's output in bf16: act(sums + bias). The sums begin as the bias, and the activation is a lower bound.
class LayerOutput {
 public:
  LayerOutput(View y, View bias, Act act)
      : map_(output_map(y, DType::bf16, 1)),
        bias_(bias.row<__nv_bfloat16>()),
        rows_(y.rows),
        cols_(y.cols),
        least_(is_relu(act) ? 0 : -INFINITY) {
    if (bias) require_indexable(bias, DType::bf16);
  }

  constexpr int rows() const { return rows_; }

  __device__ Piece start(int box) const {
    const int first = box * kBox + lane_col();
    Piece sums{};
    if (bias_ == nullptr) return sums;
#pragma unroll
    for (int i = 0; i < Piece::kSize; i += kQuad) {
      const int col = pair_within(first + i / kQuad * kQuadCols, cols_);
      const __nv_bfloat162 pair = __ldg(reinterpret_cast<const __nv_bfloat162*>(bias_ + col));
      sums[i] = sums[i + 2] = __low2float(pair);
      sums[i + 1] = sums[i + 3] = __high2float(pair);
    }
    return sums;
  }

  __device__ void finish(Piece sums, int top, int box, Stager& stager) const {
    clear_padding(sums, cols_ - box * kBox);
    RoundedPiece pairs = rounded(sums);
    const __nv_bfloat162 least = __float2bfloat162_rn(least_);
#pragma unroll
    for (__nv_bfloat162& pair : pairs.values) pair = __hmax2_nan(pair, least);
    stager.store(pairs, map_, {box * kBox, 0, top});
  }

 private:
  CUtensorMap map_;
  const __nv_bfloat16* bias_;  // Or null.
  int rows_;
  int cols_;
  float least_;
};

// A gradient, in bf16 for an input or in f32 for weights. With `taps`, that many rows of the view make one row, and
// each begins at a new box.
template <class T>
class Gradient {
 public:
  explicit Gradient(Slot slot, int64_t taps = 1)
      : map_(output_map(slot.view, kIsF32 ? DType::f32 : DType::bf16, taps)),
        addend_(slot.accumulates() ? slot.view.row<T>() : nullptr),
        rows_(slot.view.rows / taps),
        taps_(taps),
        cols_(slot.view.cols),
        pitch_(slot.view.pitch),
        boxes_per_tap_(boxes_for(cols_)) {}

  constexpr int rows() const { return rows_; }

  __device__ static Piece start(int /*box*/) { return {}; }

  __device__ void finish(Piece sums, int top, int box, Stager& stager) const {
    const auto [tap, col] = in_tap(box, boxes_per_tap_);
    const Corner corner{col, tap, top};
    if (addend_ != nullptr) sums += addend_at(corner);
    clear_padding(sums, cols_ - corner.col);
    if constexpr (kIsF32) {
      stager.store(sums, map_, corner);
    } else {
      stager.store(rounded(sums), map_, corner);
    }
  }

 private:
  static constexpr bool kIsF32 = std::is_same_v<T, float>;

  __device__ Piece addend_at(Corner corner) const {
    Piece old;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(corner.row + 8 * half + lane_row(), rows_ - 1);
      const T* const line = addend_ + (row * taps_ + corner.tap) * pitch_;
#pragma unroll
      for (int i = 2 * half; i < Piece::kSize; i += kQuad) {
        const int col = pair_within(corner.col + lane_col() + i / kQuad * kQuadCols, cols_);
        const auto pair = *reinterpret_cast<const Packet<T, 2>*>(line + col);
        old[i] = pair[0];
        old[i + 1] = pair[1];
      }
    }
    return old;
  }

  CUtensorMap map_;
  const T* addend_;  // The old gradient, if the slot accumulates.
  int rows_;
  int taps_;
  int cols_;
  int pitch_;
  Divisor boxes_per_tap_;
};

// Rows that are not evenly spaced, which no box can describe, go through the other tiers' epilogue.
class ScatteredRows {
 public:
  explicit ScatteredRows(const Epilogue& epilogue) : epilogue_(epilogue) {}

  constexpr int rows() const { return epilogue_.rows(); }

  __device__ static Piece start(int /*box*/) { return {}; }

  __device__ void finish(const Piece& sums, int top, int box, Stager& stager) const {
    constexpr int kStripCols = kBox / 2;  // A whole piece would not fit the slabs.
    auto& strip = stager.memory_as<Strip<kStripCols>>();
#pragma unroll
    for (int left = 0; left < kBox; left += kStripCols) {
#pragma unroll
      for (int col = 0; col < kStripCols; col += kQuadCols) {
        const int i = (left + col) / kQuadCols * kQuad;
        strip.put_fragment(col, {{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}});
      }
      epilogue_.finish(strip, top, box * kBox + left);
    }
  }

 private:
  Epilogue epilogue_;
};

}  // namespace ringlet::cuda::hopper
