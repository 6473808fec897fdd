// Batch norm. Threads sum blocks of a fixed number of rows, and the blocks' results are then added in order. Bound by
// memory traffic.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/caches.h"
#include "kernels/cpu/blocking/group_sums.h"
#include "kernels/cpu/families.h"
#include "kernels/norm_channel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// Calls body(tag, row, col) for every vector in these rows of a view like x.
template <class Body>
HWY_INLINE void for_elements(View x, Span rows, const Body& body) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for_vectors(x.pitch, [&](auto tag, int64_t col) HWY_ATTR { body(tag, row, col); });
  }
}

// The views come by value, so that the compiler sees that no store changes them.
struct Elements {
  Norm norm;
  View factors;

  template <class Tag>
  HWY_INLINE Vec<Tag> factor(Tag tag, Factor which, int64_t col) const {
    return LoadU(tag, factors.row(which) + col);
  }

  template <class Tag>
  HWY_INLINE Vec<Tag> centred(Tag tag, int64_t row, int64_t col) const {
    return Sub(LoadU(tag, norm.x.row(row) + col), factor(tag, kMeanFactor, col));
  }

  template <class Tag>
  HWY_INLINE Vec<Tag> scaled(Tag tag, int64_t row, int64_t col) const {
    return MulAdd(centred(tag, row, col), factor(tag, kScaleFactor, col), factor(tag, kBiasFactor, col));
  }

  // Finding the gate again costs less than reading y.
  template <class Tag>
  HWY_INLINE Vec<Tag> dz(Tag tag, View y, View dy, int64_t row, int64_t col) const {
    const auto gradient = LoadU(tag, dy.row(row) + col);
    if (!is_relu(norm.act)) return gradient;
    return relu_gradient(tag, norm.residual ? LoadU(tag, y.row(row) + col) : scaled(tag, row, col), gradient);
  }
};

// The two rows of `sums` get those of x - shift and of its square, where the shift is the first of the rows.
void sum_shifted(View x, Span rows, View sums) {
  std::fill_n(sums.row(), sums.stored(), 0.0F);
  for_elements(x, rows, [&](auto tag, int64_t row, int64_t col) HWY_ATTR {
    const auto shifted = Sub(LoadU(tag, x.row(row) + col), LoadU(tag, x.row(rows.begin) + col));
    store_or_add(shifted, tag, sums.row(0) + col, true);
    store_or_add(Mul(shifted, shifted), tag, sums.row(1) + col, true);
  });
}

void normalize_rows(Norm norm, View factors, Span rows, View y) {
  const Elements elements{norm, factors};
  for_elements(y, rows, [&](auto tag, int64_t row, int64_t col) HWY_ATTR {
    auto z = elements.scaled(tag, row, col);
    if (norm.residual) z = Add(z, LoadU(tag, norm.residual.row(row) + col));
    StoreU(activate(norm.act, tag, z), tag, y.row(row) + col);
  });
}

// The two rows of `sums` get those of dz and of dz (x - mean).
void sum_dz(Norm norm, View factors, NormGradients gradients, Span rows, View sums) {
  const Elements elements{norm, factors};
  std::fill_n(sums.row(), sums.stored(), 0.0F);
  for_elements(norm.x, rows, [&](auto tag, int64_t row, int64_t col) HWY_ATTR {
    const auto dz = elements.dz(tag, gradients.y, gradients.dy, row, col);
    const auto weighted = Mul(dz, elements.centred(tag, row, col));
    store_or_add(dz, tag, sums.row(0) + col, true);
    store_or_add(weighted, tag, sums.row(1) + col, true);
  });
}

void pass_rows(Norm norm, View factors, NormGradients gradients, Span rows) {
  const Elements elements{norm, factors};
  const Slot dx = gradients.dx;
  const Slot dresidual = gradients.dresidual;
  for_elements(norm.x, rows, [&](auto tag, int64_t row, int64_t col) HWY_ATTR {
    const auto dz = elements.dz(tag, gradients.y, gradients.dy, row, col);
    const auto through_statistics = MulAdd(elements.centred(tag, row, col), elements.factor(tag, kSlopeFactor, col),
                                           elements.factor(tag, kOffsetFactor, col));
    const auto gradient = MulSub(dz, elements.factor(tag, kScaleFactor, col), through_statistics);
    if (dx.wanted()) store_or_add(gradient, tag, dx.view.row(row) + col, dx.accumulates());
    if (dresidual.wanted()) store_or_add(dz, tag, dresidual.view.row(row) + col, dresidual.accumulates());
  });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(sum_shifted);
HWY_EXPORT(normalize_rows);
HWY_EXPORT(sum_dz);
HWY_EXPORT(pass_rows);

namespace {

constexpr int64_t kBlockRows = 128;

struct Scratch {
  View factors;  // A row for each.
  View sums;     // Two rows for each block.

  Scratch(View x, Carver& memory)
      : factors(memory.matrix(kFactors, x.cols)), sums(memory.matrix(2 * ceil_div(x.rows, kBlockRows), x.cols)) {}

  View sums_of(Span block) const { return sums.some_rows(block.begin / kBlockRows * 2, 2); }
};

Scratch scratch_in(void* workspace, View x) {
  Carver memory(workspace);
  return {x, memory};
}

View fill_factors(const Norm& norm, View sums, View factors) {
  std::fill_n(factors.row(), factors.stored(), 0.0F);
  for (int64_t c = 0; c < factors.cols; ++c) {
    find_factors(norm, c, norm.weight.row()[c], norm.bias.row()[c], sums,
                 [&](Factor factor, float value) { factors.row(factor)[c] = value; });
  }
  return factors;
}

// Of the blocks from `first` up to `end`, by halves: one by one, the rounding errors would add up.
template <class OfBlock>
auto tree_sum(int64_t first, int64_t end, const OfBlock& of_block) -> decltype(of_block(0)) {
  if (end - first <= 1) return end == first ? decltype(of_block(0)){} : of_block(first);
  const int64_t middle = (first + end) / 2;
  return tree_sum(first, middle, of_block) + tree_sum(middle, end, of_block);
}

void clear_padding_rows(const Norm& norm, Slot slot) {
  if (slot.mode == Write::overwrite) std::fill(slot.view.row(norm.valid_rows()), slot.view.row(slot.view.rows), 0.0F);
}

struct CpuNorm final : OnThreads<NormKernels> {
  using OnThreads::OnThreads;

  static int64_t blocks(const Norm& norm) { return ceil_div(norm.valid_rows(), kBlockRows); }
  static Span block(const Norm& norm, int64_t i) { return clip(i * kBlockRows, kBlockRows, norm.valid_rows()); }

  void for_blocks(const Norm& norm, const auto& task) const {
    threads_.split(blocks(norm), kBlockRows * norm.x.pitch, [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i) task(block(norm, i));
    });
  }

  void for_channels(const Norm& norm, const auto& task) const {
    threads_.split(norm.x.cols, kLineFloats * (blocks(norm) + 1), [&](int64_t first, int64_t count) {
      for (int64_t c = first; c < first + count; ++c) task(c);
    });
  }

  int64_t workspace_bytes(View x) const override { return bytes_for<Scratch>(x); }

  void measure(const Norm& norm, int rank, void* workspace) override {
    const Scratch scratch = scratch_in(workspace, norm.x);
    for_blocks(norm, [&](Span rows) { HWY_DYNAMIC_DISPATCH(sum_shifted)(norm.x, rows, scratch.sums_of(rows)); });
    std::fill_n(norm.moments.row(), norm.moments.stored(), 0.0F);
    for_channels(norm, [&](int64_t c) {
      const Moments own = tree_sum(0, blocks(norm), [&](int64_t i) {
        const View sums = scratch.sums.some_rows(2 * i, 2);
        return Moments::from_sums(block(norm, i).size(), norm.x.row(i * kBlockRows)[c], sums.row(0)[c], sums.row(1)[c]);
      });
      norm.moment(rank, Norm::kCount)[c] = own.count;
      norm.moment(rank, Norm::kMean)[c] = own.mean;
      norm.moment(rank, Norm::kSquares)[c] = own.squares;
    });
  }

  void normalize(const Norm& norm, View y, void* workspace) override {
    const View factors = fill_factors(norm, {}, scratch_in(workspace, norm.x).factors);
    for_blocks(norm, [&](Span rows) { HWY_DYNAMIC_DISPATCH(normalize_rows)(norm, factors, rows, y); });
    clear_padding_rows(norm, overwrite(y));
    for (int64_t c = 0; c < y.cols; ++c) update_running_statistics(norm, c);
  }

  void sum_gradients(const Norm& norm, const NormGradients& gradients, void* workspace) override {
    const Scratch scratch = scratch_in(workspace, norm.x);
    const View factors = fill_factors(norm, {}, scratch.factors);
    for_blocks(norm,
               [&](Span rows) { HWY_DYNAMIC_DISPATCH(sum_dz)(norm, factors, gradients, rows, scratch.sums_of(rows)); });
    float* dbias = gradients.sums.row(NormGradients::kBias);
    float* dweight = gradients.sums.row(NormGradients::kWeight);
    std::fill_n(gradients.sums.row(), gradients.sums.stored(), 0.0F);
    for_channels(norm, [&](int64_t c) {
      dbias[c] = tree_sum(0, blocks(norm), [&](int64_t i) { return scratch.sums.row(2 * i)[c]; });
      dweight[c] = tree_sum(0, blocks(norm), [&](int64_t i) { return scratch.sums.row(2 * i + 1)[c]; });
      dweight[c] *= factors.row(kInverseFactor)[c];
    });
    if (gradients.dbias.wanted()) deliver_row(dbias, gradients.dbias);
    if (gradients.dweight.wanted()) deliver_row(dweight, gradients.dweight);
  }

  void pass_gradients(const Norm& norm, const NormGradients& gradients, void* workspace) override {
    const View factors = fill_factors(norm, gradients.sums, scratch_in(workspace, norm.x).factors);
    for_blocks(norm, [&](Span rows) { HWY_DYNAMIC_DISPATCH(pass_rows)(norm, factors, gradients, rows); });
    clear_padding_rows(norm, gradients.dx);
    clear_padding_rows(norm, gradients.dresidual);
  }
};

}  // namespace

std::unique_ptr<NormKernels> norm_kernels(Threads threads) { return std::make_unique<CpuNorm>(threads); }

}  // namespace ringlet::cpu
#endif
