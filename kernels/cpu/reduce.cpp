// Sums. Threads take blocks of a fixed size, and the blocks' results are then added in order.
#include <algorithm>
#include <numeric>

#include "kernels/cpu/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

void sum_rows(View x, float* sums, bool accumulate) {
  if (!accumulate) std::fill_n(sums, x.pitch, 0.0F);
  for (int64_t row = 0; row < x.rows; ++row) {
    for_vectors(x.pitch,
                [&](auto tag, int64_t i) HWY_ATTR { store_or_add(LoadU(tag, x.row(row) + i), tag, sums + i, true); });
  }
}

float sum_squares_range(const float* x, int64_t count) {
  return sum_vectors(count, [&](auto tag, int64_t i) HWY_ATTR { return Mul(LoadU(tag, x + i), LoadU(tag, x + i)); });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(sum_rows);
HWY_EXPORT(sum_squares_range);

namespace {

constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockFloats = 4096;

struct CpuReduce final : OnThreads<ReduceKernels> {
  using OnThreads::OnThreads;

  int64_t workspace_bytes(View x) const override {
    return size_of(DType::f32) * std::max(ceil_div(x.rows, kBlockRows) * x.pitch, ceil_div(x.stored(), kBlockFloats));
  }

  void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) override {
    elementwise_kernels(threads_)->relu_backward(y, dy, overwrite(dz));
    if (sums.wanted()) column_sums(dz, sums, workspace);
  }

  void column_sums(View x, Slot sums, void* workspace) override {
    const View blocks{workspace, DType::f32, ceil_div(x.rows, kBlockRows), x.cols, x.pitch};
    threads_.run(blocks.rows, [&](int64_t i) {
      const int64_t first = i * kBlockRows;
      HWY_DYNAMIC_DISPATCH(sum_rows)(x.some_rows(first, std::min(kBlockRows, x.rows - first)), blocks.row(i), false);
    });
    HWY_DYNAMIC_DISPATCH(sum_rows)(blocks, sums.view.row(), sums.accumulates());
  }

  // lab: vectors
  void sum_squares(View x, Slot sum, void* workspace) override {
    auto* blocks = static_cast<float*>(workspace);
    const int64_t count = ceil_div(x.stored(), kBlockFloats);
    threads_.run(count, [&](int64_t i) {
      const int64_t first = i * kBlockFloats;
      blocks[i] = HWY_DYNAMIC_DISPATCH(sum_squares_range)(x.row() + first, std::min(kBlockFloats, x.stored() - first));
    });
    *sum.view.row() =
        static_cast<float>(std::accumulate(blocks, blocks + count, sum.accumulates() ? double{*sum.view.row()} : 0.0));
  }
  // end of lab
};

}  // namespace

std::unique_ptr<ReduceKernels> reduce_kernels(Threads threads) { return std::make_unique<CpuReduce>(threads); }

}  // namespace ringlet::cpu
#endif
