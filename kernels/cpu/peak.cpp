#include "kernels/cpu/peak.h"

#include <algorithm>
#include <chrono>

#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/peak.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// A multiply-add waits about four cycles for the one before it, and a core starts up to four a cycle. So it takes this
// many independent sums to keep it busy.
constexpr int kChains = kRegisters * 3 / 4;
constexpr int64_t kRounds = 1 << 19;

void multiply_and_add() {
  const Floats tag;
  volatile float opaque = 0.5F;  // Or the compiler would work out the result.
  const auto factor = Set(tag, opaque);
  Vec<Floats> sums[kChains];
  for (auto& sum : sums) sum = Set(tag, opaque);
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (auto& sum : sums) sum = MulAdd(sum, factor, factor);
  }
  for (const auto& sum : sums) opaque = GetLane(SumOfLanes(tag, sum));
}

double flops_of_a_call() { return 2.0 * kRounds * kChains * kLanes; }

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(flops_of_a_call);

// The best of many short tries, so that one is likely to have the cores to itself.
double cpu::measure_peak_flops(int threads) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTries = 64;
  std::chrono::duration<double> shortest = Clock::duration::max();
  for (int i = 0; i < kTries; ++i) {
    const Clock::time_point start = Clock::now();
    Threads(threads).run(threads, [](int64_t /*task*/) { HWY_DYNAMIC_DISPATCH(multiply_and_add)(); });
    shortest = std::min<std::chrono::duration<double>>(shortest, Clock::now() - start);
  }
  return threads * HWY_DYNAMIC_DISPATCH(flops_of_a_call)() / shortest.count();
}

}  // namespace ringlet
#endif
