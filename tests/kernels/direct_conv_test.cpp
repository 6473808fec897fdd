// The seams of the CPU's narrow, sparse and implicit-GEMM convolutions: where they cut a batch, and what is left over.
#include "kernels/cpu/direct/direct.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

constexpr Window kSame3{3, 1, 1};
constexpr Window kPool2{2, 2};
constexpr Window kPool3{3, 2};

void check(const cpu::ConvAlgorithm& algorithm, const Case& test) {
  for_each_cpu_backend([&](Backend& backend) { expect_as_reference(backend, test); }, &algorithm);
}

void check_backward(const cpu::ConvAlgorithm& algorithm, const Conv& conv) {
  ASSERT_TRUE(algorithm.handles(conv, cpu::Pass::weight_gradient));
  for (const Write mode : {Write::overwrite, Write::accumulate})
    check(algorithm, conv_backward(conv, {true, mode, mode, mode}));
}

TEST(NarrowConv, PoolsAcrossBands) {
  for (const Window& pool : {kPool2, kPool3, Window{3, 2, 1}, Window{2, 3}}) {
    check(cpu::kNarrow, conv_forward({{1, 101, 83, 1}, 5, kSame3, Act::relu, pool}));
  }
}

TEST(NarrowConv, MatchesOnEveryRemainderOfPixelsAndFilters) {
  for (int64_t width = 1; width <= 13; ++width) {
    const Conv conv{{2, 3, width, 1 + width % 4}, 4 + 3 * width, kSame3, Act::relu};
    check(cpu::kNarrow, conv_forward(conv));
    check_backward(cpu::kNarrow, conv);
  }
}

TEST(NarrowConv, LetsNanThroughReluAndPoolButNotIntoPadding) {
  for (const Window& pool : {Window{}, kPool2, kPool3}) {
    check(cpu::kNarrow, with_special_values(conv_forward({{2, 9, 9, 1}, 5, {1}, Act::relu, pool}), "x"));
  }
}

TEST(SparseConv, MatchesWherePiecesOfAnImageMeet) {
  check_backward(cpu::kSparse, {{1, 31, 61, 5}, 6, kSame3, Act::relu, kPool2});
  check_backward(cpu::kSparse, {{1, 31, 62, 5}, 6, kSame3, Act::none, {3, 2, 1}});
  check_backward(cpu::kSparse, {{1, 45, 181, 5}, 6, {1, 2}, Act::relu, {2, 3}});  // With gaps between the pieces.
  check_backward(cpu::kSparse, {{1, 71, 125, 3}, 6, {3, 2, 1}, Act::relu, kPool2});
}

TEST(SparseConv, MatchesWithSeveralImagesInAPiece) {
  check_backward(cpu::kSparse, {{11, 10, 10, 5}, 6, kSame3, Act::relu, kPool3});
}

TEST(SparseConv, MatchesAcrossBlocksOfChannelsAndGroupsOfFilters) {
  check_backward(cpu::kSparse, {{1, 4, 4, 70}, 100, kSame3, Act::relu, kPool2});
}

TEST(SparseConv, MatchesWhereReluLetsNothingThrough) {
  const Case test = conv_backward({{2, 6, 6, 5}, 6, kSame3, Act::relu, kPool2});
  check(cpu::kSparse, refilled(test, "bias", integers(-100, -100)));
}

TEST(ImplicitGemm, MatchesAcrossBlocksOfPixelsTapsAndFilters) {
  for (const Conv& conv : {Conv{{3, 7, 7, 35}, 300, {3, 2, 1}}, Conv{{3, 57, 55, 5}, 6, {3, 2, 1}, Act::relu}}) {
    check(cpu::kImplicitGemm, conv_forward(conv));
    check_backward(cpu::kImplicitGemm, conv);
  }
}

}  // namespace
}  // namespace ringlet::cases
