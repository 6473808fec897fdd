// A dense layer's forward pass on a handful of samples, or to a handful of outputs. Both factors run along the depth,
// so each element of c is a dot product of two stored rows, and nothing is packed. With one sample this is bound by
// reading the weights.
#include <algorithm>

#include "kernels/cpu/matmul/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matmul/dots.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// With a vector of each of the three rows, and one of a column, the twelve sums fill AVX2's registers.
constexpr int kTileRows = 3;
constexpr int kTileCols = 4;

template <int kRows>
HWY_NOINLINE void dot_tile(const cpu::MatmulOperands& operands, int64_t depth, Span rows, Span cols) {
  if constexpr (kRows > 1) {
    if (rows.size() < kRows) return dot_tile<kRows - 1>(operands, depth, rows, cols);
  }
  const Floats tag;
  const float* a[kRows];
  const float* b[kTileCols];
  Vec<Floats> sums[kTileCols][kRows];
  for (int i = 0; i < kRows; ++i) a[i] = operands.a.at(rows.begin + i, 0);
  for (int j = 0; j < kTileCols; ++j) {
    b[j] = operands.b.at(0, std::min(cols.begin + j, cols.end - 1));  // Spare columns repeat the last one.
    for (int i = 0; i < kRows; ++i) sums[j][i] = Zero(tag);
  }

  const int64_t whole = depth / kLanes * kLanes;
  for (int64_t k = 0; k < whole; k += kLanes) {
#pragma GCC unroll 4
    for (int j = 0; j < kTileCols; ++j) {
      for (int i = 0; i < kRows; ++i) sums[j][i] = MulAdd(LoadU(tag, a[i] + k), LoadU(tag, b[j] + k), sums[j][i]);
    }
  }

  float dots[kTileCols][kRows];
#pragma GCC unroll 4
  for (int j = 0; j < kTileCols; ++j) {
#pragma GCC unroll 3
    for (int i = 0; i < kRows; ++i) dots[j][i] = GetLane(SumOfLanes(tag, sums[j][i]));
  }
  for (int i = 0; i < kRows; ++i) {
    float* c = operands.c.view.row(rows.begin + i) + cols.begin;
    for (int64_t j = 0; j < cols.size(); ++j) {
      for (int64_t k = whole; k < depth; ++k) dots[j][i] += a[i][k] * b[j][k];
      c[j] = operands.c.accumulates() ? c[j] + dots[j][i] : dots[j][i];
    }
  }
}

void dot_block(const cpu::MatmulOperands& operands, int64_t depth, Span rows, Span cols) {
  for (int64_t col = cols.begin; col < cols.end; col += kTileCols) {
    for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
      dot_tile<kTileRows>(operands, depth, clip(row, kTileRows, rows.end), clip(col, kTileCols, cols.end));
    }
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(dot_block);

namespace cpu {
namespace {

constexpr Extent kTask(12, 64);  // Of c.

bool handles(const Matmul& matmul) { return matmul.transpose_b && !matmul.transpose_a; }

void multiply_dots(const Threads& threads, const Matmul& matmul, const MatmulOperands& operands, void* /*workspace*/) {
  const int64_t across = ceil_div(matmul.n, kTask.w);
  threads.run(ceil_div(matmul.m, kTask.h) * across, [&](int64_t task) {
    const Span rows = clip(task / across * kTask.h, kTask.h, matmul.m);
    const Span cols = clip(task % across * kTask.w, kTask.w, matmul.n);
    HWY_DYNAMIC_DISPATCH(dot_block)(operands, matmul.k, rows, cols);
    finish(matmul, operands, rows, cols);
  });
}

}  // namespace

const MatmulAlgorithm kDotsMatmul{"dots", handles, [](const Threads&, const Matmul&) { return int64_t{0}; },
                                  multiply_dots};

}  // namespace cpu
}  // namespace ringlet
#endif
