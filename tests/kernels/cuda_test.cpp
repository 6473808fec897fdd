// What only the CUDA back end has: tiers, tiles, split sums, 32-bit indices and a GPU that can run out of memory.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <climits>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/common/index.h"
#include "kernels/cuda/gemm/plan.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/tier.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Property;
using testing::ThrowsMessage;

constexpr cuda::TileShape kLargeTile{128, 128, 8, 2};
constexpr cuda::TileShape kFlatTile{32, 128, 16, 4};

TEST(Divisor, AgreesWithDivisionUpToTheLargestInt) {
  Dice dice;
  for (int bits = 0; bits <= 31; ++bits) {
    const int64_t power = int64_t{1} << bits;
    for (const int64_t value : {power - 1, power, power + 1, dice.between(power / 2, power)}) {
      if (value < 1 || value > INT_MAX) continue;
      const int64_t last_multiple = INT_MAX / value * value;
      for (const int64_t n : {int64_t{0}, value - 1, value, last_multiple - 1, last_multiple, int64_t{INT_MAX},
                              dice.between(0, INT_MAX)}) {
        const auto [quotient, remainder] = cuda::Divisor(value).divide(static_cast<int>(n));
        ASSERT_EQ(quotient, n / value) << n << " / " << value;
        ASSERT_EQ(remainder, n % value) << n << " % " << value;
      }
    }
  }
}

TEST(GemmPlan, LargeProductsTakeTheLargeTileAndAreNotSplit) {
  const cuda::GemmPlan plan =
      cuda::plan_gemm({4096, 4096, 4096}, {kFlatTile, kLargeTile}, cuda::kSimtCosts, kH100Multiprocessors);
  EXPECT_EQ(plan.choice, 1);
  EXPECT_EQ(plan.splits, 1);
}

TEST(GemmPlan, ADenseLayerAtBatch32IsSplitOverEveryMultiprocessor) {
  const cuda::GemmPlan plan =
      cuda::plan_gemm({32, 4096, 9216}, {kFlatTile, kLargeTile}, cuda::kSimtCosts, kH100Multiprocessors);
  EXPECT_EQ(plan.choice, 0);
  EXPECT_GE(plan.splits * 4096 / kFlatTile.cols, kH100Multiprocessors);
}

TEST(GemmPlan, SplitsAreWholeTilesThatCoverTheSumAndNoneIsEmpty) {
  Dice dice;
  for (int round = 0; round < 1000; ++round) {
    const cuda::GemmSize size{dice.between(1, 300), dice.between(1, 300), dice.between(1, 1'000'000)};
    const cuda::GemmPlan plan =
        cuda::plan_gemm(size, {kFlatTile, kLargeTile}, cuda::kSimtCosts, static_cast<int>(dice.between(1, 2000)));
    ASSERT_EQ(plan.splits, ceil_div(size.k, plan.split_depth));
    ASSERT_TRUE(plan.splits == 1 || plan.split_depth % plan.tile.depth == 0);
    const int64_t tiles = ceil_div(size.m, plan.tile.rows) * ceil_div(size.n, plan.tile.cols);
    ASSERT_TRUE(plan.splits == 1 || tiles * plan.splits <= cuda::kCounters);
  }
}

Tier tier_for(const CudaOptions& options, int capability) {
  return cuda::choose_tier(options, {.name = "Example GPU", .capability = capability});
}

TEST(TierChoice, GivesEveryGpuATier) {
  EXPECT_EQ(tier_for({Precision::fp32}, 75), Tier::simt);
  for (const int capability : {80, 86, 89, 90, 100, 120}) {
    EXPECT_EQ(tier_for({Precision::fp32}, capability), Tier::simt);
    EXPECT_EQ(tier_for({Precision::tf32}, capability), Tier::mma);
    EXPECT_EQ(tier_for({Precision::bf16}, capability), capability == 90 ? Tier::wgmma : Tier::mma);
  }
}

TEST(TierChoice, RefusesTensorCoresThatTheBuildHasNoCodeFor) {
  const Gpu gpu{.name = "Example GPU", .capability = 89, .built_for = 75};
  EXPECT_EQ(cuda::choose_tier({Precision::fp32}, gpu), Tier::simt);
  EXPECT_THAT([&] { cuda::choose_tier({Precision::bf16}, gpu); },
              testing::ThrowsMessage<Error>(HasSubstr("build with 89")));
}

TEST(TierChoice, KeepsTheTierThatWasAskedFor) {
  EXPECT_EQ(tier_for({Precision::bf16, Tier::wgmma}, 90), Tier::wgmma);
  EXPECT_EQ(tier_for({Precision::bf16, Tier::mma}, 90), Tier::mma);
  EXPECT_EQ(tier_for({Precision::fp32, Tier::vendor}, 75), Tier::vendor);
}

TEST(TierChoice, RefusesWhatDoesNotFitAsBadInput) {
  const auto expect_refusal = [](const CudaOptions& options, int capability, const char* reason) {
    EXPECT_THAT([&] { tier_for(options, capability); },
                testing::Throws<Error>(AllOf(Property(&Error::what, HasSubstr(reason)),
                                             Property(&Error::cause, Error::Cause::bad_input))));
  };
  expect_refusal({Precision::bf16, Tier::simt}, 90, "simt kernels compute in fp32, not in bf16");
  expect_refusal({Precision::fp32, Tier::mma}, 90, "mma kernels compute in tf32 or bf16, not in fp32");
  expect_refusal({Precision::tf32, Tier::wgmma}, 90, "wgmma kernels compute in bf16, not in tf32");
  expect_refusal({Precision::tf32}, 75, "tf32 needs sm_80 or later, but Example GPU is sm_75");
  expect_refusal({Precision::bf16, Tier::vendor}, 75, "bf16 needs sm_80");
  expect_refusal({Precision::bf16, Tier::wgmma}, 80, "only on sm_90, but Example GPU is sm_80");
  expect_refusal({Precision::bf16, Tier::wgmma}, 100, "only on sm_90, but Example GPU is sm_100");
}

// One run, where expect_as_reference() makes two.
void expect_on(Backend& backend, const Case& test) {
  const Contents start = starting_contents(test);
  const Contents expected = run(*make_reference_backend(backend.storage()), test, start);
  EXPECT_EQ(difference(test, expected, run(backend, test, start)), "");
}

// Plans for a single multiprocessor, where the tile that fits a product best wins however small the product is.
class Tiles : public testing::TestWithParam<Target> {
 protected:
  static Precision precision() { return GetParam().options.precision; }

  void SetUp() override {
    if (const std::string why = why_no_gpu(GetParam().options); !why.empty()) GTEST_SKIP() << why;
    backend = cuda::make_backend(0, 1, GetParam().options);
  }

  void check(const Case& test) const { expect_on(*backend, at_precision(test, precision())); }

  std::shared_ptr<Backend> backend;
};

INSTANTIATE_TEST_SUITE_P(, Tiles,
                         testing::Values(Target{"CudaFp32", Device::cuda, {Precision::fp32}},
                                         Target{"CudaTf32", Device::cuda, {Precision::tf32}},
                                         Target{"CudaBf16", Device::cuda, {Precision::bf16, Tier::mma}}),
                         testing::PrintToStringParamName());

TEST_P(Tiles, DescriptionNamesPrecisionAndTier) {
  const std::map<Precision, std::string> names{
      {Precision::fp32, "fp32, simt"}, {Precision::tf32, "tf32, mma"}, {Precision::bf16, "bf16, mma"}};
  EXPECT_THAT(backend->description(), AllOf(HasSubstr(names.at(precision())),
                                            HasSubstr("sm_" + std::to_string(find_gpus().gpus[0].capability))));
}

// Only the last is deep enough to be split, and to go round the ring of stages more than once.
TEST_P(Tiles, MatmulMatchesOnEveryTile) {
  for (const Matmul& sizes : {Matmul{251, 245, 21}, {61, 189, 21}, {30, 250, 21}, {125, 126, 530}}) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        check(matmul({sizes.m, sizes.n, sizes.k, transpose_a, transpose_b, Act::relu}, {true, Write::accumulate}));
      }
    }
  }
}

TEST_P(Tiles, SplitSumsClearAllOfAWidePadding) {
  check(matmul({.m = 37, .n = 6, .k = 530, .act = Act::relu}, {.bias = true, .padding = 141}));
}

// On a whole GPU these have 9 to 138 splits: trees of two and three levels, with last families of one and more.
TEST_P(Tiles, SplitSumsAreJoinedOverSeveralLevels) {
  backend = cuda::make_backend(0, kH100Multiprocessors, GetParam().options);
  for (const int64_t k : {9 * 256, 69 * 256}) {
    check(matmul({.m = 9, .n = 10, .k = k, .transpose_a = true},
                 {.mode = Write::accumulate, .padding = 0, .f32_output = true}));
  }
}

TEST_P(Tiles, ConvMatchesOnEveryTile) {
  for (const int64_t channels : {125, 60, 30}) {
    const Conv conv{{12, 5, 6, channels}, channels, {2}, Act::none, {2, 2}};
    check(conv_forward(conv));
    check(conv_backward(conv));
  }
}

// The images are too narrow for halo/, which would take the first two in bf16.
TEST_P(Tiles, FirstLayersMatchOnEveryTile) {
  for (const Conv& conv :
       {Conv{{2, 13, 7, 1}, 30, {5, 1, 2}, Act::relu, {2, 2}}, Conv{{2, 9, 10, 3}, 60, {4}, Act::relu, {2, 2}},
        Conv{{2, 9, 10, 1}, 90, {5, 1, 2}, Act::relu, {2, 2}}, Conv{{2, 9, 10, 3}, 125, {4}, Act::relu, {2, 2}}}) {
    check(conv_forward(conv));
    check(conv_backward(conv));
  }
}

TEST_P(Tiles, StridedDataGradientMatchesWhenItsSumsAreSplit) {
  check(conv_backward({{2, 7, 6, 10}, 90, {{4, 5}, 2, 1}}, {.dx = Write::accumulate}));
}

TEST_P(Tiles, MatmulRefusesFactorsOfAnotherType) {
  const Buffer memory(*backend, kAlignment, Memory::bare);
  const View other{memory.data(), backend->storage() == DType::f32 ? DType::bf16 : DType::f32, 8, 8, 8};
  EXPECT_THAT([&] { backend->matmul().multiply({8, 8, 8}, other, other, {}, overwrite(other), nullptr); },
              ThrowsMessage<Error>(AllOf(HasSubstr("f32"), HasSubstr("bf16"))));
}

// The rest does not depend on the precision.
class CudaBackend : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = why_no_gpu(); !why.empty()) GTEST_SKIP() << why;
    backend = cuda::make_backend(0, 1);
  }

  void check(const Case& test) const { expect_on(*backend, test); }

  std::shared_ptr<Backend> backend;
};

// With a = 1 + 3/4 of a tf32 step, dropping the low bits would give 1. A NaN with every bit set must not overflow.
TEST_F(CudaBackend, Tf32RoundsFactorsToTheNearest) {
  if (const std::string why = why_no_gpu({Precision::tf32}); !why.empty()) GTEST_SKIP() << why;
  backend = make_cuda_backend(0, {Precision::tf32});
  std::array<float, 4> a{1 + 0x3p-12F, -1 - 0x1p-12F, std::bit_cast<float>(0x7FFFFFFF), 1};
  const Buffer memory(*backend, kAlignment, Memory::bare);
  const View all{memory.data(), DType::f32, 7, 1, 1};
  backend->upload(a.data(), all.data, sizeof(a));
  const View c = all.some_rows(4, 3);
  backend->matmul().multiply({3, 1, 1}, all.some_rows(0, 3), all.some_rows(3, 1), {}, overwrite(c), nullptr);
  backend->download(c.data, a.data(), c.bytes());
  EXPECT_THAT(a, testing::ElementsAre(1 + 0x1p-10F, -1, testing::IsNan(), 1));
}

TEST_F(CudaBackend, ReductionsMatchWhenEachBlockTakesManyRounds) {
  check(sum_squares(flat(100'003)));
  check(column_sums(matrix(2500, 30), Write::accumulate));
}

TEST_F(CudaBackend, OptimizersMatchWhenEachThreadTakesManyRounds) {
  for (const int count : {20'003, 70'008}) {
    check(sgd(count, {0.9F, 0.1F}));
    check(adam(count, {.weight_decay = 0.1F}));
  }
}

// More replays than the mailbox has slots, with no wait between them. The first letter takes two blocks and ends inside
// a packet, and the second starts inside one.
TEST_F(CudaBackend, EachReplayGetsWhatWasPostedForIt) {
  constexpr int kCount = 1103;
  constexpr int kReplays = 70;
  const Buffer memory(*backend, 2 * kCount * sizeof(float), Memory::bare);
  const View all{memory.data(), DType::f32, 2, kCount, kCount};
  const View posted = all.some_rows(0, 1);
  const View sums = all.some_rows(1, 1);
  backend->zero(sums);

  std::function<void()> replay;
  std::vector<float> values(kCount);
  std::vector<float> expected(kCount);
  for (int turn = 0; turn < kReplays; ++turn) {
    for (int i = 0; i < kCount; ++i) expected[i] += values[i] = static_cast<float>(turn * turn + i);
    backend->post([&] {
      backend->upload(values.data(), posted.data, 1029 * sizeof(float));
      backend->upload(&values[1029], posted.row() + 1029, (kCount - 1029) * sizeof(float));
    });
    if (turn % 50 == 0) replay = backend->capture([&] { backend->elementwise().add(posted, sums, sums); });
    replay();
  }
  backend->download(sums.data, values.data(), sums.bytes());
  EXPECT_EQ(values, expected);
  EXPECT_THAT(replay, ThrowsMessage<Error>(HasSubstr("the same addresses and sizes")));
}

TEST_F(CudaBackend, RefusesATensorBeyondItsIndices) {
  const Buffer memory(*backend, kAlignment, Memory::bare);
  const View huge{memory.data(), DType::f32, 1 << 21, 1024, 1024};
  EXPECT_THAT([&] { backend->elementwise().add(huge, huge, huge); }, ThrowsMessage<Error>(HasSubstr("2097152 x 1024")));
}

TEST_F(CudaBackend, OutOfMemoryNamesTheSizeAndLeavesTheGpuUsable) {
  EXPECT_THAT([&] { backend->allocate(int64_t{1} << 44); },
              ThrowsMessage<Error>(AllOf(HasSubstr("out of memory"), HasSubstr("16777216 MiB"))));
  check(add(matrix(3, 5)));
}

TEST_F(CudaBackend, NamesAGpuThatIsNotThere) {
  EXPECT_THAT([] { make_cuda_backend(999); }, ThrowsMessage<Error>(HasSubstr("no GPU 999")));
}

TEST_F(CudaBackend, TwoBackEndsCanTakeTurns) {
  const std::shared_ptr<Backend> other = make_cuda_backend(static_cast<int>(find_gpus().gpus.size()) - 1);
  const Case test = add(matrix(3, 5));
  const Contents start = starting_contents(test);
  const StagedCase first(*backend, test, start, Memory::guarded);
  const StagedCase second(*other, test, start, Memory::guarded);
  first.call();
  second.call();
  const Contents expected = run(*make_reference_backend(), test, start);
  EXPECT_EQ(difference(test, expected, first.contents()), "");
  EXPECT_EQ(difference(test, expected, second.contents()), "");
}

}  // namespace
}  // namespace ringlet::cases
