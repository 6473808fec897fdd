// Element-by-element kernels. Padding is computed like the rest, and zeros stay zeros. Bound by memory traffic.
#include <algorithm>

#include "kernels/cpu/families.h"
#include "kernels/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

void add_range(const float* a, const float* b, float* sum, int64_t count) {
  for_vectors(count,
              [&](auto tag, int64_t i) HWY_ATTR { StoreU(Add(LoadU(tag, a + i), LoadU(tag, b + i)), tag, sum + i); });
}

void bias_act_rows(View x, const float* bias, Act act, View y) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for_vectors(x.pitch, [&](auto tag, int64_t i) HWY_ATTR {
      auto value = LoadU(tag, x.row(row) + i);
      if (bias != nullptr) value = Add(value, LoadU(tag, bias + i));
      StoreU(activate(act, tag, value), tag, y.row(row) + i);
    });
  }
}

void relu_backward_range(const float* y, const float* dy, float* dx, bool accumulate, int64_t count) {
  for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    store_or_add(relu_gradient(tag, LoadU(tag, y + i), LoadU(tag, dy + i)), tag, dx + i, accumulate);
  });
}

constexpr int64_t kDrawn = 256;  // Dropout factors at a time.

// Philox is ten rounds of two multiplications, and no group of four words depends on another. With everything inlined
// and the arguments copied, the compiler gives each group a vector lane.
HWY_FLATTEN void draw_factors(Dropout dropout, StepState state, int64_t sample, int64_t first, float* factors) {
  uint32_t words[kDrawn];
  for (int group = 0; group < kDrawn / 4; ++group) {
    const RandomWords four = dropout_bits(dropout, state, sample, static_cast<uint32_t>(first / 4) + group);
    for (int i = 0; i < 4; ++i) words[4 * group + i] = four[i];
  }
  const Floats tag;
  const auto kept = Set(tag, dropout_factor(dropout, UINT32_MAX));
  for (int64_t i = 0; i < kDrawn; i += kLanes) {  // dropout_factor(), whose branch the compiler would keep.
    const auto top_bits = ShiftRight<8>(LoadU(RebindToUnsigned<Floats>(), words + i));
    const auto fraction =
        Mul(ConvertTo(tag, BitCast(RebindToSigned<Floats>(), top_bits)), Set(tag, unit_interval(1 << 8)));
    StoreU(IfThenZeroElse(Lt(fraction, Set(tag, dropout.rate)), kept), tag, factors + i);
  }
}

// Elements are numbered without the padding, so a run of factors can end within a row, and a row within a run.
void dropout_sample(const Dropout& dropout, const StepState& state, int64_t sample, View x, Slot y) {
  float factors[kDrawn];
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t col = 0; col < x.cols;) {
      const int64_t element = row * x.cols + col;
      const int64_t used = element % kDrawn;
      if (used == 0) draw_factors(dropout, state, sample, element, factors);
      const int64_t count = std::min(kDrawn - used, x.cols - col);
      for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
        const auto kept = Mul(LoadU(tag, x.row(row) + col + i), LoadU(tag, factors + used + i));
        store_or_add(kept, tag, y.view.row(row) + col + i, y.accumulates());
      });
      col += count;
    }
    std::fill(y.view.row(row) + x.cols, y.view.row(row + 1), 0.0F);
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(add_range);
HWY_EXPORT(bias_act_rows);
HWY_EXPORT(relu_backward_range);
HWY_EXPORT(dropout_sample);

namespace {

struct CpuElementwise final : OnThreads<ElementwiseKernels> {
  using OnThreads::OnThreads;

  void convert(View /*x*/, View /*y*/) override { throw Error("the CPU back end has no bf16"); }

  void add(View a, View b, View sum) override {
    threads_.split(a.stored(), 1, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(add_range)(a.row() + first, b.row() + first, sum.row() + first, count);
    });
  }

  void bias_act(View x, View bias, Act act, View y) override {
    threads_.split(x.rows, x.pitch, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(bias_act_rows)(x.some_rows(first, count), bias.row(), act, y.some_rows(first, count));
    });
  }

  void relu_backward(View y, View dy, Slot dx) override {
    threads_.split(y.stored(), 1, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(relu_backward_range)(y.row() + first, dy.row() + first, dx.view.row() + first,
                                                dx.accumulates(), count);
    });
  }

  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    const int64_t rows = x.rows / dropout.samples;
    threads_.run(dropout.samples, [&](int64_t i) {
      HWY_DYNAMIC_DISPATCH(dropout_sample)(dropout, *state, i, x.some_rows(i * rows, rows),
                                           {y.view.some_rows(i * rows, rows), y.mode});
    });
  }
};

}  // namespace

std::unique_ptr<ElementwiseKernels> elementwise_kernels(Threads threads) {
  return std::make_unique<CpuElementwise>(threads);
}

}  // namespace ringlet::cpu
#endif
