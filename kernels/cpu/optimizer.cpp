// Optimizer updates: one pass that reads and writes each weight and moment once. Bound by memory traffic.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/optimizer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

float clip_factor(const Update& update) {
  if (update.squared_norm == nullptr) return 1;
  return std::min(1.0F, update.max_norm / (std::sqrt(*update.squared_norm) + 1e-6F));
}

// The moments of a dead unit decay into subnormal numbers and stay there, and many CPUs are very slow on those.
template <class Tag>
HWY_INLINE Vec<Tag> flush_tiny(Tag tag, Vec<Tag> value, float least = std::numeric_limits<float>::min()) {
  return IfThenZeroElse(Lt(Abs(value), Set(tag, least)), value);
}

// The square of a smaller gradient, times 1 - beta2, would be subnormal too. Beside epsilon it is nothing.
constexpr float kLeastToSquare = 0x1p-56F;

void sgd_range(Sgd sgd, const Update& update, View velocity, int64_t first, int64_t count) {
  const float clip = clip_factor(update);
  const float rate = update.rate();
  float* weights = update.weights.row() + first;
  const float* gradients = update.gradients.row() + first;
  for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    const auto weight = LoadU(tag, weights + i);
    auto direction = MulAdd(Set(tag, sgd.weight_decay), weight, Mul(LoadU(tag, gradients + i), Set(tag, clip)));
    if (velocity) {
      const auto moved = MulAdd(Set(tag, sgd.momentum), LoadU(tag, velocity.row() + first + i), direction);
      StoreU(flush_tiny(tag, moved), tag, velocity.row() + first + i);
      direction = sgd.nesterov ? MulAdd(Set(tag, sgd.momentum), moved, direction) : moved;
    }
    StoreU(NegMulAdd(Set(tag, rate), direction, weight), tag, weights + i);
  });
}

void adam_range(Adam adam, const Update& update, View m, View v, int64_t first, int64_t count) {
  const auto t = static_cast<double>(update.state->step);
  const float rate = update.rate();
  const float clip = clip_factor(update);
  const float shrink = adam.decoupled ? 1 - rate * adam.weight_decay : 1;
  const float decay = adam.decoupled ? 0 : adam.weight_decay;
  const auto step_size = static_cast<float>(rate / (1 - std::pow(adam.beta1, t)));
  const auto unbias_root = static_cast<float>(1 / std::sqrt(1 - std::pow(adam.beta2, t)));
  float* weights = update.weights.row() + first;
  const float* gradients = update.gradients.row() + first;
  float* means = m.row() + first;
  float* squares = v.row() + first;

  for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    const auto weight = LoadU(tag, weights + i);
    const auto gradient = MulAdd(Set(tag, decay), weight, Mul(LoadU(tag, gradients + i), Set(tag, clip)));
    const auto mean = MulAdd(Set(tag, adam.beta1), LoadU(tag, means + i), Mul(Set(tag, 1 - adam.beta1), gradient));
    const auto root = flush_tiny(tag, gradient, kLeastToSquare);
    const auto square =
        MulAdd(Set(tag, adam.beta2), LoadU(tag, squares + i), Mul(Set(tag, 1 - adam.beta2), Mul(root, root)));
    const auto direction = Div(mean, MulAdd(Sqrt(square), Set(tag, unbias_root), Set(tag, adam.epsilon)));
    StoreU(flush_tiny(tag, mean), tag, means + i);
    StoreU(flush_tiny(tag, square), tag, squares + i);
    StoreU(NegMulAdd(Set(tag, step_size), direction, Mul(weight, Set(tag, shrink))), tag, weights + i);
  });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(sgd_range);
HWY_EXPORT(adam_range);

namespace {

struct CpuOptimizer final : OnThreads<OptimizerKernels> {
  using OnThreads::OnThreads;

  void sgd(const Sgd& sgd, const Update& update, View velocity) override {
    threads_.split(update.weights.stored(), 1, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(sgd_range)(sgd, update, velocity, first, count);
    });
  }

  void adam(const Adam& adam, const Update& update, View m, View v) override {
    threads_.split(update.weights.stored(), 1, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(adam_range)(adam, update, m, v, first, count);
    });
  }
};

}  // namespace

std::unique_ptr<OptimizerKernels> optimizer_kernels(Threads threads) { return std::make_unique<CpuOptimizer>(threads); }

}  // namespace ringlet::cpu
#endif
