// What conv_test.cpp leaves open about the CPU's algorithms.
#include <cmath>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/winograd/winograd.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

constexpr Window kSame3{3, 1, 1};
constexpr Window kSame5{5, 1, 2};
constexpr Window kPool2{2, 2};
constexpr Window kPool3{3, 2};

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
    for_each_cpu_backend([&](Backend& backend) { expect_as_reference(backend, test); }, GetParam());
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
        CpuBackend backend(threads, algorithm);
        return run(backend, test, start, Memory::bare);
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
