// What only the CUDA back end has: tiles, split sums, 32-bit indices and a GPU that can run out of memory.
#include <gmock/gmock.h>

#include <climits>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/gemm_plan.h"
#include "kernels/cuda/index.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::cases {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kH100Multiprocessors = 132;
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
  const cuda::GemmPlan plan = cuda::plan_gemm({4096, 4096, 4096}, {kFlatTile, kLargeTile}, kH100Multiprocessors);
  EXPECT_EQ(plan.choice, 1);
  EXPECT_EQ(plan.splits, 1);
}

TEST(GemmPlan, ADenseLayerAtBatch32IsSplitOverEveryMultiprocessor) {
  const cuda::GemmPlan plan = cuda::plan_gemm({32, 4096, 9216}, {kFlatTile, kLargeTile}, kH100Multiprocessors);
  EXPECT_EQ(plan.choice, 0);
  EXPECT_GE(plan.splits * 4096 / kFlatTile.cols, kH100Multiprocessors);
}

TEST(GemmPlan, SplitsAreWholeTilesThatCoverTheSumAndNoneIsEmpty) {
  Dice dice;
  for (int round = 0; round < 1000; ++round) {
    const cuda::GemmSize size{dice.between(1, 300), dice.between(1, 300), dice.between(1, 100'000)};
    const cuda::GemmPlan plan = cuda::plan_gemm(size, {kFlatTile, kLargeTile}, static_cast<int>(dice.between(1, 200)));
    ASSERT_EQ(plan.splits, ceil_div(size.k, plan.split_depth));
    ASSERT_TRUE(plan.splits == 1 || plan.split_depth % plan.tile.depth == 0);
  }
}

// Plans for a single multiprocessor, where the tile that fits a product best wins however small the product is.
class CudaBackend : public testing::Test {
 protected:
  void SetUp() override {
    const GpuSearch search = find_gpus();
    if (search.gpus.empty()) GTEST_SKIP() << "No CUDA device: " << search.why_none;
    backend = cuda::make_backend(0, 1);
  }

  void check(const Case& test) const {
    const Contents start = starting_contents(test);
    const Contents expected = run(*make_reference_backend(), test, start);
    EXPECT_EQ(difference(test, expected, run(*backend, test, start)), "");
  }

  std::shared_ptr<Backend> backend;
};

// Only the last is deep enough to be split.
TEST_F(CudaBackend, MatmulMatchesOnEveryTile) {
  for (const Matmul& sizes : {Matmul{251, 245, 21}, {61, 189, 21}, {30, 250, 21}, {125, 126, 270}}) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        check(matmul({sizes.m, sizes.n, sizes.k, transpose_a, transpose_b, Act::relu}, {true, Write::accumulate}));
      }
    }
  }
}

TEST_F(CudaBackend, SplitSumsClearAllOfAWidePadding) {
  check(matmul({.m = 5, .n = 6, .k = 270, .act = Act::relu}, {.bias = true, .padding = 70}));
}

TEST_F(CudaBackend, ConvMatchesOnEveryTile) {
  for (const int64_t channels : {125, 60, 30}) {
    const Conv conv{{5, 5, 6, channels}, channels, {2}};
    check(conv_forward(conv));
    check(conv_backward(conv));
  }
}

TEST_F(CudaBackend, StridedDataGradientMatchesWhenItsSumsAreSplit) {
  check(conv_backward({{2, 7, 6, 10}, 70, {{4, 5}, 2, 1}}, {.dx = Write::accumulate}));
}

TEST_F(CudaBackend, ReductionsMatchWhenEachBlockTakesManyRounds) {
  check(sum_squares(flat(100'003)));
  check(column_sums(matrix(2500, 30), Write::accumulate));
}

TEST_F(CudaBackend, RefusesATensorBeyondItsIndices) {
  const Buffer memory(*backend, kAlignment, Memory::bare);
  const View huge{memory.data(), DType::f32, 1 << 21, 1024, 1024};
  EXPECT_THAT([&] { backend->add(huge, huge, huge); }, ThrowsMessage<Error>(HasSubstr("2097152 x 1024")));
}

TEST_F(CudaBackend, RefusesBf16) {
  const Buffer memory(*backend, kAlignment, Memory::bare);
  const View half{memory.data(), DType::bf16, 1, 8, 8};
  EXPECT_THAT([&] { backend->add(half, half, half); }, ThrowsMessage<Error>(HasSubstr("bf16")));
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
