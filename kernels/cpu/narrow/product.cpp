// A tile of 5 or 6 rows by two vectors of filters stays in registers while the loop runs over the depth.
#include "kernels/cpu/narrow/product.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::Pass;
using cpu::narrow::kTileRows;
using cpu::narrow::Product;

constexpr int64_t kPanelWidth = 2 * kLanes;

// The tile with its corner at row `first` and the panel's column `col`. After `real` columns the padding begins.
template <Pass kPass, int kRows, int kVectors, class Tag>
HWY_INLINE void multiply_tile(Tag tag, const Product& product, int64_t first, int64_t col, int64_t real) {
  const float* panel = product.panel + col;
  const float* rows[kRows];
  Vec<Tag> sums[kRows][kVectors];
  for (int i = 0; i < kRows; ++i) {
    rows[i] = product.a + product.rows.data()[first + i];
    for (int v = 0; v < kVectors; ++v)
      sums[i][v] = kPass == Pass::forward ? Load(tag, panel - kPanelWidth + v * kLanes) : Zero(tag);
  }

  for (const int64_t offset : product.depth) {
    Vec<Tag> filters[kVectors];
    for (int v = 0; v < kVectors; ++v) filters[v] = Load(tag, panel + v * kLanes);
    panel += kPanelWidth;
    for (int i = 0; i < kRows; ++i) {
      const auto value = Set(tag, rows[i][offset]);
      for (int v = 0; v < kVectors; ++v) sums[i][v] = MulAdd(value, filters[v], sums[i][v]);
    }
  }

#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    if (first + i >= std::ssize(product.rows)) break;
    // The next row of pixels follows in y, where a store would have to wait for its cache line.
    if (kPass == Pass::forward) hwy::Prefetch(product.out.row(product.out.rows + first + i) + col);
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      auto value = activate(product.act, tag, sums[i][v]);
      if (real < kPanelWidth) value = IfThenElseZero(FirstN(tag, std::max<int64_t>(real - v * kLanes, 0)), value);
      store_or_add(value, tag, product.out.row(first + i) + col + v * kLanes, kPass == Pass::weight_gradient);
    }
  }
}

// Tiles of five rows are as fast as tiles of six, and between them they fill almost any number of rows exactly.
template <Pass kPass, int kVectors, class Tag>
HWY_NOINLINE void multiply_rows(Tag tag, const Product& shared, int64_t col, int64_t real) {
  const Product product = shared;  // No store can change a copy, so it may stay in registers.
  const int64_t rows = std::ssize(product.rows);
  const int64_t tiles = ceil_div(rows, kTileRows);
  for (int64_t tile = 0, first = 0; tile < tiles; ++tile) {
    if (rows - first > (tiles - tile) * (kTileRows - 1)) {
      multiply_tile<kPass, kTileRows, kVectors>(tag, product, first, col, real);
      first += kTileRows;
    } else {
      multiply_tile<kPass, kTileRows - 1, kVectors>(tag, product, first, col, real);
      first += kTileRows - 1;
    }
  }
}

// Rows are padded to 8 floats, which may be half a vector.
template <Pass kPass>
void multiply_panel(Product product, int64_t first) {
  const int64_t width = std::min(product.out.pitch - first, kPanelWidth);
  const int64_t real = product.out.cols - first;
  product.out.data = product.out.row() + first;
  if (width == kPanelWidth) return multiply_rows<kPass, 2>(Floats(), product, 0, real);
  if (width >= kLanes) multiply_rows<kPass, 1>(Floats(), product, 0, real);
  const int64_t whole = width / kLanes * kLanes;
  if (whole < width) multiply_rows<kPass, 1>(CappedTag<float, 8>(), product, whole, real - whole);
}

void multiply_for(const Product& product, Pass pass, int64_t first) {
  if (pass == Pass::forward) return multiply_panel<Pass::forward>(product, first);
  multiply_panel<Pass::weight_gradient>(product, first);
}

void gate_and_pack(View dy, View y, Act act, int64_t first, float* panel, float* dbias) {
  for_vectors(std::min(kPanelWidth, dy.pitch - first), [&](auto tag, int64_t c) HWY_ATTR {
    const float* gradients = dy.row() + first + c;
    const float* outputs = y.row() + first + c;
    auto total = Zero(tag);
    for (int64_t i = 0; i < dy.rows; ++i) {
      auto dz = LoadU(tag, gradients + i * dy.pitch);
      if (is_relu(act)) dz = relu_gradient(tag, LoadU(tag, outputs + i * dy.pitch), dz);
      Store(dz, tag, panel + i * kPanelWidth + c);
      total = Add(total, dz);
    }
    store_or_add(total, tag, dbias + first + c, true);
  });
}

int64_t filters_in_panel() { return kPanelWidth; }

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(filters_in_panel);
HWY_EXPORT(multiply_for);
HWY_EXPORT(gate_and_pack);

int64_t cpu::narrow::panel_width() { return HWY_DYNAMIC_DISPATCH(filters_in_panel)(); }

void cpu::narrow::multiply(const Product& product, Pass pass, int64_t first) {
  HWY_DYNAMIC_DISPATCH(multiply_for)(product, pass, first);
}

void cpu::narrow::pack_gradient(View dy, View y, Act act, int64_t first, float* panel, float* dbias) {
  HWY_DYNAMIC_DISPATCH(gate_and_pack)(dy, y, act, first, panel, dbias);
}

}  // namespace ringlet
#endif
