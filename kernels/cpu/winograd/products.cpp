// The many small matrix products of Winograd's method. The transforms write the factors in the order that is read
// here, so unlike matmul/block.cpp this packs nothing and has no edges to handle. Bound by multiply-adds.
#include "kernels/cpu/winograd/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd/products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/carver.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::winograd::kPanel;
using cpu::winograd::kTileRows;
using cpu::winograd::Planes;
using cpu::winograd::Product;

constexpr int kMostVectors = kRegisters / 8;

// A running sum rounds more coarsely the larger it grows, and the transform back magnifies that. Starting afresh
// after this many terms about halves the error of a layer with 384 channels.
constexpr int64_t kMostTerms = 64;

// All rows of kVectors vectors' worth of columns, kTileRows at a time in registers. That strip of b stays in the L1
// cache, and meanwhile the next one, which may be as far away as main memory, is fetched bit by bit.
template <int kVectors, bool kTransposeA>
HWY_NOINLINE void multiply_strip(const Product& product, int64_t point, int64_t col) {
  const Floats tag;
  const auto [a, b, c, rows, cols, depth, transpose_a, accumulate] = product;
  const int64_t a_row = kTransposeA ? 1 : a.row;
  const int64_t a_step = kTransposeA ? a.row : 1;
  const auto column = [](const Planes& planes, int v) {
    return v * kLanes / kPanel * planes.panel + v * kLanes % kPanel;
  };

  const float* strip = b.at(0, col) + point * b.plane;
  const float* ahead = strip + ceil_div(kVectors * kLanes, kPanel) * b.panel;
  const int64_t ahead_step = std::min(kPanel, ceil_div(kVectors * kLanes, ceil_div(rows, kTileRows)));

  for (int64_t row = 0; row < rows; row += kTileRows) {
    const float* from_a = a.data + point * a.plane + row * a_row;
    const float* from_b = strip;
    float* to = c.at(row, col) + point * c.plane;
    for (int64_t done = 0; done < depth; done += kMostTerms) {
      Vec<Floats> sums[kTileRows][kVectors];
      for (auto& line : sums) {
        for (auto& sum : line) sum = Zero(tag);
      }
      const int64_t terms = std::min(kMostTerms, depth - done);
#pragma GCC unroll 2
      for (int64_t k = 0; k < terms; ++k, from_a += a_step, from_b += kPanel, ahead += ahead_step) {
        cpu::prefetch_to_l2(ahead);
        Vec<Floats> right[kVectors];
        for (int v = 0; v < kVectors; ++v) right[v] = Load(tag, from_b + column(b, v));
#pragma GCC unroll 8
        for (int i = 0; i < kTileRows; ++i) {
          const auto left = Set(tag, from_a[i * a_row]);
          for (int v = 0; v < kVectors; ++v) sums[i][v] = MulAdd(left, right[v], sums[i][v]);
        }
      }
      const bool adds = accumulate || done > 0;
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) store_or_add(sums[i][v], tag, to + i * kPanel + column(c, v), adds);
      }
    }
  }
}

// The columns from `col` on: in strips of kVectors, and what is left in narrower ones.
template <int kVectors>
void multiply_columns(const Product& product, int64_t point, int64_t col) {
  for (; col + (kVectors - 1) * kLanes < product.cols; col += kVectors * kLanes) {
    if (product.transpose_a) {
      multiply_strip<kVectors, true>(product, point, col);
    } else {
      multiply_strip<kVectors, false>(product, point, col);
    }
  }
  if constexpr (kVectors > 1) multiply_columns<kVectors / 2>(product, point, col);
}

void multiply_points(const Product& product, Span points) {
  for (int64_t point = points.begin; point < points.end; ++point) multiply_columns<kMostVectors>(product, point, 0);
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(multiply_points);

namespace cpu::winograd {
namespace {

// Strides that are an odd number of cache lines spread evenly over a cache's sets.
int64_t odd_lines(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

Planes carve(const Method& method, int64_t floats, int64_t row, int64_t panel, Carver& memory) {
  const int64_t plane = odd_lines(floats);
  return {memory.take<float>(method.points() * plane + kPanel), plane, row, panel};
}

}  // namespace

Planes Planes::by_rows(const Method& method, int64_t rows, int64_t cols, Carver& memory) {
  const int64_t row = cols > 4 * kPanel ? odd_lines(cols) : round_up(cols, kPanel);
  return carve(method, round_up(rows, kTileRows) * row, row, kPanel, memory);
}

Planes Planes::by_panels(const Method& method, int64_t rows, int64_t cols, Carver& memory) {
  const int64_t panel = round_up(rows, kTileRows) * kPanel;
  return carve(method, ceil_div(cols, kPanel) * panel, kPanel, panel, memory);
}

void multiply(const Product& product, Span points) { HWY_DYNAMIC_DISPATCH(multiply_points)(product, points); }

}  // namespace cpu::winograd
}  // namespace ringlet
#endif
