// What conv_test.cpp leaves open about the CPU's algorithms: the seams where each cuts a batch, and what is left over.
#include <cmath>

#include "kernels/cpu/families.h"
#include "kernels/cpu/winograd/winograd.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

void check_by(const cpu::ConvAlgorithm& algorithm, const Case& test) {
  for_each_cpu_backend([&](Backend& backend) { expect_as_reference(backend, test); }, &algorithm);
}

void check_backward_by(const cpu::ConvAlgorithm& algorithm, const Conv& conv) {
  ASSERT_TRUE(algorithm.handles(conv, cpu::Pass::weight_gradient));
  for (const Write mode : {Write::overwrite, Write::accumulate})
    check_by(algorithm, conv_backward(conv, {true, mode, mode, mode}));
}

TEST(NarrowConv, PoolsAcrossBands) {
  for (const Window& pool : {kPool2, kPool3, Window{3, 2, 1}, Window{2, 3}}) {
    check_by(cpu::kNarrow, conv_forward({{1, 101, 83, 1}, 5, kSame3, Act::relu, pool}));
  }
}

TEST(NarrowConv, MatchesOnEveryRemainderOfPixelsAndFilters) {
  for (int64_t width = 1; width <= 13; ++width) {
    const Conv conv{{2, 3, width, 1 + width % 4}, 4 + 3 * width, kSame3, Act::relu};
    check_by(cpu::kNarrow, conv_forward(conv));
    check_backward_by(cpu::kNarrow, conv);
  }
}

TEST(NarrowConv, LetsNanThroughReluAndPoolButNotIntoPadding) {
  for (const Window& pool : {Window{}, kPool2, kPool3}) {
    check_by(cpu::kNarrow, with_special_values(conv_forward({{2, 9, 9, 1}, 5, {1}, Act::relu, pool}), "x"));
  }
}

TEST(SparseConv, MatchesWherePiecesOfAnImageMeet) {
  check_backward_by(cpu::kSparse, {{1, 31, 61, 5}, 6, kSame3, Act::relu, kPool2});
  check_backward_by(cpu::kSparse, {{1, 31, 62, 5}, 6, kSame3, Act::none, {3, 2, 1}});
  check_backward_by(cpu::kSparse, {{1, 45, 181, 5}, 6, {1, 2}, Act::relu, {2, 3}});  // With gaps between the pieces.
  check_backward_by(cpu::kSparse, {{1, 71, 125, 3}, 6, {3, 2, 1}, Act::relu, kPool2});
}

TEST(SparseConv, MatchesWithSeveralImagesInAPiece) {
  check_backward_by(cpu::kSparse, {{11, 10, 10, 5}, 6, kSame3, Act::relu, kPool3});
}

TEST(SparseConv, MatchesAcrossBlocksOfChannelsAndGroupsOfFilters) {
  check_backward_by(cpu::kSparse, {{1, 4, 4, 70}, 100, kSame3, Act::relu, kPool2});
}

TEST(SparseConv, MatchesWhereReluLetsNothingThrough) {
  const Case test = conv_backward({{2, 6, 6, 5}, 6, kSame3, Act::relu, kPool2});
  check_by(cpu::kSparse, refilled(test, "bias", integers(-100, -100)));
}

TEST(ImplicitGemm, MatchesAcrossBlocksOfPixelsTapsAndFilters) {
  for (const Conv& conv : {Conv{{3, 7, 7, 35}, 300, {3, 2, 1}}, Conv{{3, 57, 55, 5}, 6, {3, 2, 1}, Act::relu}}) {
    check_by(cpu::kImplicitGemm, conv_forward(conv));
    check_backward_by(cpu::kImplicitGemm, conv);
  }
}

// Both passes by the algorithm under test. Random values make a tie, or a sum next to zero, too rare to meet here.
Case own_forward_then_backward(const Conv& conv, const ConvBackwardOptions& options = {}) {
  Case forward = conv_forward(conv, options.bias);
  Case test = conv_backward(conv, options);
  for (const Operand& operand : forward.operands) test.operand(operand.name) = operand;
  test.prepare = forward.call;
  return test;
}

// Random values in one pixel of ten, and zeros in the others.
Bytes specks(const View& shape, Dice& dice) {
  Bytes bytes = uniform()(shape, dice);
  const int64_t pixel = shape.bytes() / shape.rows;
  for (int64_t row = 0; row < shape.rows; ++row) {
    if (dice.between(0, 9) > 0) std::fill_n(bytes.begin() + row * pixel, pixel, std::byte{});
  }
  return bytes;
}

class Winograd : public testing::TestWithParam<const cpu::ConvAlgorithm*> {
 protected:
  static int64_t window() { return GetParam() == &cpu::kWinograd4x5 ? 5 : 3; }
  static Window same() { return {window(), 1, window() / 2}; }

  static void check(const Case& test) {
    ASSERT_TRUE(GetParam()->handles(std::get<Conv>(test.descriptor), cpu::Pass::forward));
    check_by(*GetParam(), test);
  }
};

TEST_P(Winograd, MatchesOnAnySizePaddingAndPool) {
  Dice dice;
  const auto any_mode = [&] { return dice.one_of({Write::skip, Write::overwrite, Write::accumulate}); };
  for (int round = 0; round < 30; ++round) {
    const Images in{dice.between(1, 3), window() + dice.between(2, 9), window() + dice.between(2, 9),
                    dice.one_of({5, 8, 17})};
    const Window padded{window(), 1, {dice.between(0, window()), dice.between(0, window())}};
    const Conv conv{in, dice.one_of({5, 16, 19}), padded, dice.one_of({Act::none, Act::relu}),
                    dice.one_of({Window{}, kPool2})};
    const bool bias = dice.coin();
    check(own_forward_then_backward(conv, {bias, any_mode(), any_mode(), bias ? any_mode() : Write::skip}));
  }
}

TEST_P(Winograd, MatchesAcrossBlocksChunksAndSlices) {
  for (const Window& pool : {Window{}, kPool2, kPool3}) {
    const Conv conv{{11, 31, 33, 5}, 6, same(), Act::relu, pool};
    check(conv_forward(conv));
    check(conv_backward(conv));
  }
}

TEST_P(Winograd, KeepsReluShutOnABlackBackgroundWithoutBias) {
  const Case test = own_forward_then_backward({{2, 12, 13, 9}, 10, same(), Act::relu});
  check(refilled(refilled(test, "x", specks), "bias", integers(0, 0)));
}

TEST_P(Winograd, LetsNanThroughButNotIntoPaddingOrOtherImages) {
  for (const Window& pool : {Window{}, kPool2, kPool3}) {
    const Conv conv{{2, 6, 6, 5}, 6, same(), Act::relu, pool};
    std::vector<double> x(conv.in.pixels() * conv.in.c, 1);
    x.front() = std::nan("");
    const Case test = refilled(conv_forward(conv), "x", listed(x));
    const View shape = matrix(conv.out());
    const auto expect = [&](Backend& backend) {
      const Bytes y = run(backend, test, starting_contents(test)).at("y");
      for (int64_t c = 0; c < shape.pitch; ++c) EXPECT_EQ(std::isnan(element(y, DType::f32, c)), c < shape.cols);
      for (int64_t i = shape.stored() / 2; i < shape.stored(); ++i) EXPECT_GE(element(y, DType::f32, i), 0);
    };
    for_each_cpu_backend(expect, GetParam());
  }
}

INSTANTIATE_TEST_SUITE_P(, Winograd,
                         testing::Values(&cpu::kWinograd2x3, &cpu::kWinograd4x3, &cpu::kWinograd5x3,
                                         &cpu::kWinograd4x5),
                         [](const auto& param) { return param.param->name; });

TEST(CpuConv, EveryAlgorithmGivesTheSameBitsOnAnyNumberOfThreads) {
  for (const Conv& conv :
       {Conv{{13, 30, 30, 20}, 36, kSame3, Act::relu, kPool2}, Conv{{13, 30, 30, 20}, 36, kSame5, Act::relu, kPool3},
        Conv{{13, 30, 30, 3}, 36, kSame5, Act::relu, kPool2}, Conv{{1, 40, 40, 40}, 20, kSame3}}) {
    const Case test = own_forward_then_backward(conv);
    const Contents start = starting_contents(test);
    for (const cpu::ConvAlgorithm* algorithm : cpu::conv_algorithms()) {
      const auto run_on = [&](int threads) {
        return run(*cpu::make_backend(threads, algorithm), test, start, Memory::bare);
      };
      const Contents alone = run_on(1);
      for (const int threads : {2, 5}) EXPECT_EQ(bit_difference(test, alone, run_on(threads)), "") << algorithm->name;
    }
  }
}

TEST(CpuConv, TheRulePicksTheTileThatWastesLeast) {
  const auto pick = [](int64_t side, Window window) { return cpu::winograd_for({{32, side, side, 128}, 128, window}); };
  EXPECT_EQ(pick(2, kSame3), &cpu::kWinograd2x3);
  EXPECT_EQ(pick(7, kSame3), &cpu::kWinograd4x3);
  EXPECT_EQ(pick(13, kSame3), &cpu::kWinograd5x3);
  EXPECT_EQ(pick(13, kSame5), &cpu::kWinograd4x5);
  EXPECT_EQ(pick(1, kSame5), nullptr);
  EXPECT_EQ(pick(13, {3, 2, 1}), nullptr);
}

}  // namespace
}  // namespace ringlet::cases
