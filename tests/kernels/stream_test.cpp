// Element-wise kernels, dropout, reductions, the loss and the optimizers.
#include <cmath>

#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

constexpr auto kModes = {Write::overwrite, Write::accumulate};
constexpr auto kShapes = {matrix(1, 1),   matrix(37, 1),  matrix(13, 3),   matrix(9, 4),    matrix(7, 10),
                          matrix(67, 30), matrix(32, 64), matrix(11, 110), matrix(3, 1030), matrix(700, 5)};
constexpr auto kCounts = {1, 3, 64, 1003, 1032};
constexpr StepState kState{.seed = 0x123456789ABCDEF, .step = 5, .first_sample = 3};

// Squares of quarters sum exactly, so even one element in a million shows if it is lost.
Case exact_sum_squares(View shape) {
  Case test = refilled(sum_squares(shape), "x", quarters());
  test.operand("sum").tolerance = 0;
  return test;
}

Case relu_backward_and_sums(View shape, Write mode) {
  Case test = column_sums(shape, mode);
  test.kernel = "relu_backward_and_sums";
  for (const Operand& operand : relu_backward(shape).operands) {
    if (operand.name != "dy") test.operands.push_back(operand);
  }
  test.call = [](Backend& backend, const Arguments& args) {
    backend.reduce().relu_backward_and_sums(args["y"], args["x"], args["dx"], args.slot("sums"), args.workspace);
  };
  return test;
}

// What dropout multiplies `samples` samples of 5 x 30 elements by.
std::vector<double> dropout_factors(Backend& backend, const Dropout& descriptor, const StepState& state) {
  const View shape = matrix(5 * descriptor.samples, 30);
  const Case test = refilled(dropout(shape, descriptor, state), "x", integers(1, 1));
  const Bytes y = run(backend, test, starting_contents(test)).at("y");
  std::vector<double> factors;
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (int64_t col = 0; col < shape.cols; ++col) factors.push_back(element(y, shape.type, row * shape.pitch + col));
  }
  return factors;
}

double share_dropped_by_both(const std::vector<double>& one, const std::vector<double>& other) {
  double both = 0;
  for (size_t i = 0; i < one.size(); ++i) both += one[i] == 0 && other[i] == 0 ? 1 : 0;
  return both / static_cast<double>(one.size());
}

TEST_P(Kernels, CopyAndZeroMatch) {
  for (const View& shape : kShapes) {
    check(copy(shape));
    check(zero(shape));
  }
}

TEST_P(Kernels, ConvertMatchesBothWays) {
  if (GetParam().device == Device::cpu) GTEST_SKIP() << "The CPU back end has no bf16";
  for (const DType to : {DType::bf16, DType::f32}) {
    for (const View& shape : kShapes) check(convert(shape, to));
    for (const int count : kCounts) check(convert(flat(count), to));
  }
}

TEST_P(Kernels, AddMatchesAlsoInPlace) {
  for (const View& shape : kShapes) {
    check(add(shape));
    check(in_place(add(shape), dice.one_of({"a", "b"}), "sum"));
  }
  for (const int count : kCounts) check(in_place(add(flat(count)), "a", "sum"));
}

TEST_P(Kernels, AddAndSumSquaresTakeF32WhateverTheStorageType) {
  for (Case test : {add(flat(1000)), sum_squares(flat(1000))}) {
    for (Operand& operand : test.operands) operand.stays_f32 = true;
    check(test);
  }
}

TEST_P(Kernels, AddMatchesOnARangeThatStartsAnywhere) {
  for (const int first : {1, 2, 4}) {
    Case test = in_place(add(flat(80)), "a", "sum");
    test.call = [=](Backend& backend, const Arguments& args) {
      backend.elementwise().add(args["a"].range(first, 64), args["b"].range(0, 64), args["sum"].range(first, 64));
    };
    check(test);
  }
}

TEST_P(Kernels, BiasActMatchesAlsoInPlace) {
  for (const View& shape : kShapes) {
    for (const bool bias : {false, true}) {
      for (const Act act : {Act::none, Act::relu}) check(bias_act(shape, bias, act));
    }
    check(in_place(bias_act(shape, true, Act::relu), "x", "y"));
  }
}

TEST_P(Kernels, ReluBackwardMatchesAlsoInPlace) {
  for (const View& shape : kShapes) {
    for (const Write mode : kModes) check(relu_backward(shape, mode));
    check(in_place(relu_backward(shape), dice.one_of({"y", "dy"}), "dx"));
  }
}

TEST_P(Kernels, ReluFollowsTheRulesForNanAndInfinity) {
  for (const View& shape : {matrix(41, 3), matrix(9, 30)}) {
    check(with_special_values(bias_act(shape, true, Act::relu), "x"));
    check(with_special_values(relu_backward(shape), "y"));
    check(with_special_values(relu_backward(shape), "dy"));
  }
}

TEST_P(Kernels, DropoutMatchesAlsoInPlace) {
  for (uint32_t op = 0; op < 24; ++op) {
    const Dropout descriptor{dice.one_of({0.0F, 0.1F, 0.4F, 0.9F}), op, dice.between(1, 5)};
    const View shape = matrix(descriptor.samples * dice.one_of({1, 1, 7, 36}), any_channels());
    check(dropout(shape, descriptor, kState, any_mode()));
    check(in_place(dropout(shape, descriptor, kState), "x", "y"));
  }
}

TEST_P(KnownAnswers, DropoutDropsItsShareAndScalesTheRest) {
  for_each_backend([](Backend& backend) {
    const std::vector<double> factors = dropout_factors(backend, {.rate = 0.4F, .samples = 200}, kState);
    for (const double factor : factors) ASSERT_TRUE(factor == 0 || std::abs(factor - 1 / 0.6) < 1e-6) << factor;
    EXPECT_NEAR(share_dropped_by_both(factors, factors), 0.4, 0.012);  // Four standard deviations.
  });
}

TEST_P(KnownAnswers, DropoutMasksOfOtherSeedsStepsOpsAndSamplesAreIndependent) {
  for_each_backend([](Backend& backend) {
    const auto mask = [&](uint32_t op, const StepState& state) {
      return dropout_factors(backend, {.rate = 0.5F, .op = op, .samples = 100}, state);
    };
    const std::vector<double> base = mask(0, {});
    for (const auto& other : {mask(1, {}), mask(0, {.seed = 1}), mask(0, {.seed = uint64_t{1} << 32}),
                              mask(0, {.step = 2}), mask(0, {.first_sample = 1})}) {
      EXPECT_NEAR(share_dropped_by_both(base, other), 0.25, 0.015);  // Four standard deviations.
    }
  });
}

TEST_P(KnownAnswers, DropoutDoesNotDependOnHowTheBatchIsSplit) {
  for_each_backend([](Backend& backend) {
    std::vector<double> joined = dropout_factors(backend, {.rate = 0.5F, .samples = 3}, {.first_sample = 0});
    const std::vector<double> rest = dropout_factors(backend, {.rate = 0.5F, .samples = 4}, {.first_sample = 3});
    joined.insert(joined.end(), rest.begin(), rest.end());
    EXPECT_EQ(joined, dropout_factors(backend, {.rate = 0.5F, .samples = 7}, {}));
  });
}

TEST_P(Kernels, ReductionsMatch) {
  for (const Write mode : kModes) {
    for (const View& shape : kShapes) {
      check(column_sums(shape, mode));
      check(relu_backward_and_sums(shape, mode));
      check(sum_squares(shape, mode));
    }
    for (const int count : kCounts) check(sum_squares(flat(count), mode));
  }
}

TEST_P(Kernels, ReductionsMatchWhenSeveralBlocksShareASum) {
  for (const View& shape : {matrix(2003, 30), matrix(300, 130), matrix(6001, 3)}) check(column_sums(shape, any_mode()));
  for (const int count : {40'003, 70'008}) check(exact_sum_squares(flat(count)));
}

TEST_P(Kernels, ConvBiasGradientMatchesWhenSeveralBlocksShareASum) {
  for (const Images& z : {Images{3, 9, 11, 70}, Images{4, 27, 27, 3}}) {
    for (const Window& pool : {Window{}, Window{3, 2}}) {
      const Conv conv{{z.n, z.h, z.w, 1}, z.c, {1}, Act::relu, pool};
      check(conv_backward(conv, {.dx = Write::skip, .dw = Write::skip, .dbias = any_mode()}));
    }
  }
}

TEST_P(Kernels, CrossEntropyMatchesWithMaskedRowsAndLargeLogits) {
  for (const View& logits : {matrix(1, 1), matrix(1, 10), matrix(37, 2), matrix(33, 3), matrix(32, 5), matrix(128, 10),
                             matrix(9, 33), matrix(5, 1000), matrix(1100, 10)}) {
    for (const float spread : {4.0F, 200.0F}) {
      const LossOptions options{spread, dice.coin(), any_mode()};
      check(cross_entropy_forward(logits, options));
      check(cross_entropy_backward(logits, options));
    }
  }
}

TEST_P(Kernels, CrossEntropyMatchesWithSmoothedLabels) {
  for (const View& logits : {matrix(37, 2), matrix(70, 10), matrix(9, 33), matrix(5, 1000)}) {
    const LossOptions options{.masked = true, .mode = any_mode(), .smoothing = 0.2F};
    check(cross_entropy_forward(logits, options));
    check(cross_entropy_backward(logits, options));
  }
}

TEST_P(Kernels, CrossEntropyCountsOnlyTheFirstOfTiedLogitsAsCorrect) {
  for (const View& logits : {matrix(200, 3), matrix(200, 10), matrix(300, 70)}) {
    check(refilled(cross_entropy_forward(logits), "logits", quarters()));
  }
}

TEST_P(Kernels, CrossEntropyOfABatchWithoutLabelsMatches) {
  check(refilled(cross_entropy_forward(matrix(4, 10)), "labels", integers(kNoLabel, kNoLabel)));
  check(refilled(cross_entropy_backward(matrix(4, 10)), "labels", integers(kNoLabel, kNoLabel)));
}

TEST_P(Kernels, MseMatchesWithMaskedRows) {
  for (const int64_t rows : {1, 37, 256, 1100}) {
    for (const bool masked : {false, true}) {
      check(mse_forward(rows, masked));
      check(mse_backward(rows, masked, any_mode()));
    }
  }
}

TEST_P(Kernels, MseNotesTheStepAtWhichAnOutputIsInfinite) {
  check(refilled(mse_forward(3), "outputs", listed({1, INFINITY, 2})));
}

TEST_P(Kernels, OptimizersMatchWithDecayAndClipping) {
  for (const int count : kCounts) {
    for (const float decay : {0.0F, 0.1F}) {
      for (const float max_norm : {0.0F, 1.5F, 5.0F}) {  // None, below the norm of 3, and above it.
        const UpdateOptions options{.step = dice.one_of({1, 2, 30, 100'000}),
                                    .squared_norm = 9,
                                    .max_norm = max_norm,
                                    .working = GetParam().options.precision == Precision::bf16};
        check(sgd(count, {0, decay}, options));
        check(sgd(count, {0.9F, decay}, options));
        check(sgd(count, {0.9F, decay, true}, options));
        check(adam(count, {.weight_decay = decay}, options));
        check(adam(count, {0.8, 0.95, 0.01F, decay, true}, options));
      }
    }
  }
}

TEST_P(LargeKernels, StreamingKernelsMatchOnSeveralMegabytes) {
  for (const View& shape : {matrix(20'011, 30), matrix(200'003, 3), matrix(131, 4099)}) {
    check(add(shape));
    check(bias_act(shape, true, Act::relu));
    check(relu_backward(shape, any_mode()));
    check(dropout(shape, {.rate = 0.5F, .samples = shape.rows}, kState, any_mode()));
    check(column_sums(shape, any_mode()));
    check(sum_squares(shape, any_mode()));
  }
  check(cross_entropy_forward(matrix(10'007, 10), {.masked = true}));
  check(cross_entropy_backward(matrix(10'007, 10), {.masked = true}));

  constexpr int64_t kCount = 1'000'003;
  check(copy(flat(kCount)));
  check(zero(flat(kCount)));
  check(exact_sum_squares(flat(kCount)));
  check(sgd(kCount, {0.9F, 0.1F}));
  check(adam(kCount, {}));
}

}  // namespace
}  // namespace ringlet::cases
