#include "tests/kernels/fixture.h"

#include <hwy/targets.h>

#include <algorithm>

#include "kernels/cpu/families.h"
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

// Whether the algorithm could compute a pass of this case that the rule gives to another.
bool is_passed_over(const cpu::ConvAlgorithm& algorithm, const Conv& conv, const Case& test) {
  const auto passed_over = [&](cpu::Pass pass) {
    return algorithm.handles(conv, pass) && &cpu::fastest_algorithm(conv, pass) != &algorithm;
  };
  if (passed_over(cpu::Pass::forward)) return true;
  return test.prepare && (passed_over(cpu::Pass::data_gradient) || passed_over(cpu::Pass::weight_gradient));
}

void expect_contents(Backend& backend, const Case& test, const Contents& start, const Contents& expected) {
  const Contents first = run(backend, test, start, Memory::guarded);
  ASSERT_EQ(difference(test, expected, first), "") << "on " << backend.description();
  ASSERT_EQ(bit_difference(test, first, run(backend, test, start, Memory::bare)), "") << "on " << backend.description();
}

constexpr Target kReference{"Reference", Device::reference};
constexpr Target kReferenceBf16{"ReferenceBf16", Device::reference, {Precision::bf16}};
constexpr Target kCpu{"Cpu", Device::cpu};
constexpr Target kCudaFp32{"CudaFp32", Device::cuda, {Precision::fp32, Tier::simt}};
constexpr Target kCudaTf32{"CudaTf32", Device::cuda, {Precision::tf32, Tier::mma}};
constexpr Target kCudaBf16{"CudaBf16", Device::cuda, {Precision::bf16, Tier::mma}};
constexpr Target kCudaWgmma{"CudaWgmma", Device::cuda, {Precision::bf16, Tier::wgmma}};

const auto kStorageTypes = testing::Values(kCpu, kCudaFp32, kCudaBf16);
const auto kTiers = testing::Values(kCpu, kCudaFp32, kCudaTf32, kCudaBf16, kCudaWgmma);
const auto kEverything = testing::Values(kReference, kReferenceBf16, kCpu, kCudaFp32, kCudaTf32, kCudaBf16, kCudaWgmma);

}  // namespace

void for_each_cpu_backend(const std::function<void(Backend&)>& use, const cpu::ConvAlgorithm* preferred) {
  SCOPED_TRACE(preferred != nullptr ? preferred->name : "by the rule");
  use(*cpu::make_backend(1, preferred));
  SCOPED_TRACE("3 threads");
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const TargetLimit limit(target);
    use(*cpu::make_backend(3, preferred));
  }
}

std::string why_no_gpu(const CudaOptions& options) {
  constexpr int kAmpere = 80;
  constexpr int kHopper = 90;
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) return "No CUDA device: " + search.why_none;
  const int capability = search.gpus.front().capability;
  const std::string found = ", and this GPU is sm_" + std::to_string(capability);
  if (options.tier == Tier::wgmma && capability != kHopper) return "The wgmma tier needs sm_90" + found;
  if (options.precision != Precision::fp32 && capability < kAmpere) return "tf32 and bf16 need sm_80 or later" + found;
  return {};
}

void expect_as_reference(Backend& backend, const Case& test) {
  const Contents start = starting_contents(test);
  expect_contents(backend, test, start, run(*make_reference_backend(backend.storage()), test, start));
}

void KernelTest::SetUp() {
  if (GetParam().device != Device::cuda) return;
  if (const std::string why = why_no_gpu(GetParam().options); !why.empty()) GTEST_SKIP() << why;
}

void KernelTest::for_each_backend(const std::function<void(Backend&)>& use) const {
  const Target& target = GetParam();
  switch (target.device) {
    case Device::reference: use(*make_reference_backend(storage_of(target.options.precision))); break;
    case Device::cpu: for_each_cpu_backend(use); break;
    case Device::cuda: use(*make_cuda_backend(0, target.options)); break;
  }
}

void KernelTest::check(const Case& test) const { check(test, {}, {}); }

void KernelTest::check(Case test, const Values& inputs, const Values& outputs) const {
  for (const auto& [name, values] : inputs) test = refilled(test, name, listed(values));
  test = adapted(test);
  const Contents start = starting_contents(test);
  Contents expected = run(*make_reference_backend(storage_of(GetParam().options.precision)), test, start);
  Dice unused;
  for (const auto& [name, values] : outputs) expected[name] = listed(values)(test.operand(name).shape, unused);
  const auto expect = [&](Backend& backend) { expect_contents(backend, test, start, expected); };
  for_each_backend(expect);

  const auto* conv = std::get_if<Conv>(&test.descriptor);
  if (conv == nullptr || GetParam().device != Device::cpu) return;
  for (const cpu::ConvAlgorithm* algorithm : cpu::conv_algorithms()) {
    if (is_passed_over(*algorithm, *conv, test)) for_each_cpu_backend(expect, algorithm);
  }
}

Window KernelTest::any_pool(const Images& in) {
  const Extent size(dice.between(1, std::min<int64_t>(in.h, 4)), dice.between(1, std::min<int64_t>(in.w, 4)));
  return {size, any_extent(1, 4), {dice.between(0, size.h / 2), dice.between(0, size.w / 2)}};
}

INSTANTIATE_TEST_SUITE_P(, Kernels, kStorageTypes, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, LargeKernels, kStorageTypes, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Products, kTiers, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, LargeProducts, kTiers, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, KnownAnswers, kEverything, testing::PrintToStringParamName());

}  // namespace ringlet::cases
