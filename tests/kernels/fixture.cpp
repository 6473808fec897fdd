#include "tests/kernels/fixture.h"

#include <hwy/targets.h>

#include <algorithm>
#include <set>

#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"

namespace ringlet::cases {
namespace {

// Hides every instruction set better than `best` from Highway, for as long as it lives. Better ones have lower bits.
struct TargetLimit {
  explicit TargetLimit(int64_t best) { hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(best - 1)); }
  TargetLimit(const TargetLimit&) = delete;
  TargetLimit& operator=(const TargetLimit&) = delete;
  ~TargetLimit() { hwy::SetSupportedTargetsForTest(0); }
};

void for_each_cpu_backend(const std::function<void(Backend&)>& use) {
  use(*make_cpu_backend(1));
  SCOPED_TRACE("3 threads");
  std::set<std::string> seen;  // The library is not built for every target that this file is.
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const TargetLimit limit(target);
    const std::shared_ptr<Backend> backend = make_cpu_backend(3);
    if (seen.insert(backend->description()).second) use(*backend);
  }
}

void expect_contents(Backend& backend, const Case& test, const Contents& start, const Contents& expected) {
  const Contents first = run(backend, test, start, Memory::guarded);
  ASSERT_EQ(difference(test, expected, first), "") << "on " << backend.description();
  ASSERT_EQ(bit_difference(test, first, run(backend, test, start, Memory::bare)), "") << "on " << backend.description();
}

std::string device_name(const testing::TestParamInfo<Device>& info) {
  return info.param == Device::reference ? "Reference" : info.param == Device::cpu ? "Cpu" : "Cuda";
}

}  // namespace

void KernelTest::SetUp() {
  if (GetParam() != Device::cuda) return;
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) GTEST_SKIP() << "No CUDA device: " << search.why_none;
}

void KernelTest::for_each_backend(const std::function<void(Backend&)>& use) const {
  switch (GetParam()) {
    case Device::reference: use(*make_reference_backend()); break;
    case Device::cpu: for_each_cpu_backend(use); break;
    case Device::cuda: use(*make_cuda_backend(0)); break;
  }
}

void KernelTest::check(const Case& test) const { check(test, {}, {}); }

void KernelTest::check(Case test, const Values& inputs, const Values& outputs) const {
  for (const auto& [name, values] : inputs) test.operand(name).fill = listed(values);
  const Contents start = starting_contents(test);
  Contents expected = run(*make_reference_backend(), test, start);
  Dice unused;
  for (const auto& [name, values] : outputs) expected[name] = listed(values)(test.operand(name).shape, unused);
  for_each_backend([&](Backend& backend) { expect_contents(backend, test, start, expected); });
}

Window KernelTest::any_pool(const Images& in) {
  const Extent size(dice.between(1, std::min<int64_t>(in.h, 4)), dice.between(1, std::min<int64_t>(in.w, 4)));
  return {size, any_extent(1, 4), {dice.between(0, size.h / 2), dice.between(0, size.w / 2)}};
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::Values(Device::cpu, Device::cuda), device_name);
INSTANTIATE_TEST_SUITE_P(, LargeKernels, testing::Values(Device::cpu, Device::cuda), device_name);
INSTANTIATE_TEST_SUITE_P(, KnownAnswers, testing::Values(Device::reference, Device::cpu, Device::cuda), device_name);

}  // namespace ringlet::cases
