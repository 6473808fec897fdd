#include <cmath>
#include <limits>
#include <numbers>

#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Case making_nan(Case test) {
  test.makes_nan = true;
  return test;
}

TEST_P(KnownAnswers, MatmulReadsTransposedOperands) {
  const Values product = {{"c", {22, 28, 49, 64}}};
  check(matmul({2, 2, 3}), {{"a", {1, 2, 3, 4, 5, 6}}, {"b", {1, 2, 3, 4, 5, 6}}}, product);
  check(matmul({2, 2, 3, true, true}), {{"a", {1, 4, 2, 5, 3, 6}}, {"b", {1, 3, 5, 2, 4, 6}}}, product);
}

TEST_P(KnownAnswers, MatmulAddsTheBiasAndTheOldValueBeforeRelu) {
  check(matmul({.m = 1, .n = 2, .k = 1, .act = Act::relu}, {true, Write::accumulate}),
        {{"a", {2}}, {"b", {-3, 1}}, {"bias", {1, 1}}, {"c", {9, -4}}}, {{"c", {4, 0}}});
}

// Between 256 and 512, bf16 has only the even numbers.
TEST_P(KnownAnswers, ProductsRoundOnceAndToNearestEven) {
  const std::vector<double> sums = GetParam().options.precision == Precision::bf16
                                       ? std::vector<double>{256, 260, 258, 258}
                                       : std::vector<double>{257, 259, 257.5, 258};
  Case product = matmul({1, 4, 2}, {.bias = true});
  product.operand("c").tolerance = 0;
  check(product, {{"a", {256, 1}}, {"b", {1, 1, 1, 1, 1, 3, 1.5, 1}}, {"bias", {0, 0, 0, 1}}}, {{"c", sums}});
  Case conv = conv_forward({{1, 1, 1, 2}, 4, {1}});
  conv.operand("y").tolerance = 0;
  check(conv, {{"x", {256, 1}}, {"w", {1, 1, 1, 3, 1, 1.5, 1, 1}}, {"bias", {0, 0, 0, 1}}}, {{"y", sums}});
}

TEST_P(KnownAnswers, ConvertRoundsToNearestEvenAndKeepsNanAndInfinity) {
  if (GetParam().device == Device::cpu) GTEST_SKIP() << "The CPU back end has no bf16";
  check(making_nan(convert(flat(7), DType::bf16)), {{"x", {257, 259, 257.5, -256.5, 3.4e38, -kInf, kNan}}},
        {{"y", {256, 260, 258, -256, kInf, -kInf, kNan}}});
}

TEST_P(KnownAnswers, ConvCorrelatesWithoutFlippingTheFilter) {
  check(conv_backward({{1, 2, 3, 1}, 1, {2}}),
        {{"x", {1, 2, 3, 4, 5, 6}}, {"w", {1, 0, -1, 2}}, {"bias", {10}}, {"dy", {1, 3}}},
        {{"y", {17, 19}}, {"dx", {1, 3, 0, -1, -1, 6}}, {"dw", {7, 11, 19, 23}}, {"dbias", {4}}});
}

TEST_P(KnownAnswers, ConvPadsWithZerosAndKeepsChannelsInnermost) {
  // Two pixels of two channels between two of padding; the window covers two pixels and moves by two.
  check(conv_forward({{1, 1, 2, 2}, 1, {{1, 2}, {1, 2}, {0, 1}}}, false), {{"x", {1, 2, 3, 4}}, {"w", {1, 2, 4, 8}}},
        {{"y", {20, 11}}});
}

TEST_P(KnownAnswers, FusedConvSendsTheGradientToTheFirstPositiveWinner) {
  check(conv_backward({{1, 1, 6, 1}, 1, {1}, Act::relu, {{1, 2}, {1, 2}}}),
        {{"x", {1, 3, 2, 2, -1, 0}}, {"w", {2}}, {"bias", {0}}, {"dy", {1, 4, 16}}},
        {{"y", {6, 4, 0}}, {"dx", {0, 2, 8, 0, 0, 0}}, {"dw", {11}}, {"dbias", {5}}});
}

TEST_P(KnownAnswers, FusedReluLetsNanThrough) {
  check(making_nan(matmul({.m = 1, .n = 2, .k = 1, .act = Act::relu})), {{"a", {1}}, {"b", {kNan, -1}}},
        {{"c", {kNan, 0}}});
  check(making_nan(conv_forward({{1, 2, 4, 1}, 1, {1}, Act::relu, {2, 2}}, false)),
        {{"x", {1, kNan, -1, -2, 3, 2, -3, -4}}, {"w", {1}}}, {{"y", {kNan, 0}}});
}

TEST_P(KnownAnswers, ReluLetsNanThroughAndHasNoGradientAtZero) {
  check(making_nan(bias_act(matrix(1, 4), false, Act::relu)), {{"x", {-kInf, 0, 2, kNan}}}, {{"y", {0, 0, 2, kNan}}});
  check(relu_backward(matrix(1, 3)), {{"y", {0, 2, kNan}}, {"dy", {1, 2, 3}}}, {{"dx", {0, 2, 3}}});
}

TEST_P(KnownAnswers, MaxPoolPrefersTheFirstTieAndTheLastNan) {
  check(making_nan(max_pool_backward({{3, 2, 2, 1}, {2, 2}})),
        {{"x", {1, 5, 5, 2, kNan, kInf, kNan, 1, -kInf, -kInf, -kInf, -kInf}}, {"dy", {1, 2, 3}}},
        {{"y", {5, kNan, -kInf}}, {"winners", {1, 2, 0}}, {"dx", {0, 1, 0, 0, 0, 0, 2, 0, 3, 0, 0, 0}}});
}

TEST_P(KnownAnswers, MaxPoolNeverPicksPadding) {
  check(max_pool_backward({{2, 1, 1, 1}, {3, 1, 1}}), {{"x", {-2, -kInf}}, {"dy", {1, 2}}},
        {{"y", {-2, -kInf}}, {"winners", {4, 4}}, {"dx", {1, 2}}});
}

TEST_P(KnownAnswers, AvgPoolCountsPaddingAndAdaptiveWindowsOverlap) {
  check(avg_pool_forward({{1, 1, 2, 1}, {{1, 2}, 1, {0, 1}}}), {{"x", {2, 6}}}, {{"y", {1, 4, 3}}});
  const AvgPool three_to_two{.in = {1, 1, 3, 1}, .adaptive = {1, 2}};
  check(avg_pool_forward(three_to_two), {{"x", {2, 4, 8}}}, {{"y", {3, 6}}});
  check(avg_pool_backward(three_to_two), {{"dy", {2, 6}}}, {{"dx", {1, 4, 3}}});
}

TEST_P(KnownAnswers, PrepareBatchInterpolatesBetweenPixelCentresAndWidensWhenShrinking) {
  check(prepare_batch({{1, 1, 2, 1}, {1, 4}}), {{"bytes", {0, 255}}}, {{"images", {0, 0.25, 0.75, 1}}});
  check(prepare_batch({{1, 1, 4, 1}, {1, 2}}), {{"bytes", {0, 0, 255, 0}}}, {{"images", {1.0 / 7, 3.0 / 7}}});
}

TEST_P(KnownAnswers, PrepareBatchTakesThePickedImagesOfADataSet) {
  check(prepare_batch({{3, 1, 1, 1}, 1}, 4), {{"bytes", {0, 51, 102, 255}}, {"picks", {3, 1, 3}}},
        {{"images", {1, 0.2, 1}}});
}

TEST_P(KnownAnswers, ReductionsAddToWhatIsThere) {
  check(column_sums(matrix(2, 2), Write::accumulate), {{"x", {1, 2, 3, 4}}, {"sums", {10, 20}}}, {{"sums", {14, 26}}});
  check(sum_squares(matrix(2, 2), Write::accumulate), {{"x", {1, -2, 3, 4}}, {"sum", {10}}}, {{"sum", {40}}});
}

// Softmax gives (1 - p, p) and (1/2, 1/2); the third row is masked. The global batch has 3 + 3 samples.
constexpr double kP = std::numbers::e / (1 + std::numbers::e);
const Values kLossInputs = {{"logits", {0, 1, 1000, 1000, 5, -5}}, {"labels", {1, 1, kNoLabel}}};

TEST_P(KnownAnswers, CrossEntropyDividesByTheGlobalBatch) {
  check(cross_entropy_forward(matrix(3, 2)), kLossInputs, {{"loss", {std::log(2 / kP) / 6}}});
  check(refilled(cross_entropy_backward(matrix(3, 2)), "dloss", listed({12})), kLossInputs,
        {{"dlogits", {2 * (1 - kP), 2 * (kP - 1), 1, -1, 0, 0}}});
}

TEST_P(KnownAnswers, MseDividesByTheGlobalBatchAndSkipsRowsWithoutATarget) {
  const Values inputs = {{"outputs", {1, 5, 2}}, {"targets", {4, kNoTarget, 1}}};
  check(mse_forward(3), inputs, {{"loss", {(9.0 + 1) / 6}}});
  check(refilled(mse_backward(3), "dloss", listed({3})), inputs, {{"doutputs", {-3, 0, 1}}});
}

Metrics metrics_after(Backend& backend, const Metrics& before, const std::vector<double>& logits) {
  Case test = refilled(cross_entropy_forward(matrix(3, 2)), "metrics", holding(before));
  test.operand("logits").fill = listed(logits);
  test.operand("labels").fill = listed(kLossInputs.at("labels"));
  if (backend.storage() == DType::bf16) test = at_precision(test, Precision::bf16);
  return *reinterpret_cast<const Metrics*>(run(backend, test, starting_contents(test)).at("metrics").data());
}

TEST_P(KnownAnswers, MetricsSumOverLabelledRows) {
  for_each_backend([](Backend& backend) {
    const Metrics metrics = metrics_after(backend, {.loss = 1, .correct = 10, .count = 20}, kLossInputs.at("logits"));
    EXPECT_NEAR(metrics.loss, 1 + std::log(2 / kP), 1e-6);
    EXPECT_EQ(metrics.correct, 11);
    EXPECT_EQ(metrics.count, 22);
    EXPECT_EQ(metrics.diverged_at, 0);
  });
}

TEST_P(KnownAnswers, MetricsKeepTheFirstStepWhoseLossWasNotFinite) {
  for_each_backend([](Backend& backend) {
    for (const double logit : {kNan, kInf, -kInf}) {
      EXPECT_EQ(metrics_after(backend, {}, {0, logit, 0, 0, 0, 0}).diverged_at, 7) << logit;  // The case's step.
    }
    EXPECT_EQ(metrics_after(backend, {}, {kNan, 0, 0, 0, 0, 0}).diverged_at, 7);
    EXPECT_EQ(metrics_after(backend, {.diverged_at = 2}, {0, kNan, 0, 0, 0, 0}).diverged_at, 2);
  });
}

TEST_P(KnownAnswers, SgdClipsThenDecaysThenAddsMomentum) {
  // g = 1 / 4 + 0.5 * 1;  velocity = 0.5 * 0.5 + g.
  check(sgd(1, {0.5F, 0.5F}, {.learning_rate = 0.25F, .squared_norm = 16, .max_norm = 1}),
        {{"weights", {1}}, {"gradients", {1}}, {"velocity", {0.5}}}, {{"velocity", {1}}, {"weights", {0.75}}});
}

TEST_P(KnownAnswers, AdamsFirstStepIsTheLearningRateWhateverTheGradient) {
  const Values start = {{"weights", {1, 1, 1}}, {"gradients", {2, -0.01, 0}}, {"m", {0, 0, 0}}, {"v", {0, 0, 0}}};
  const UpdateOptions first{.step = 1, .learning_rate = 0.1F};
  check(adam(3, {}, first), start, {{"weights", {0.9, 1.1, 1}}, {"m", {0.2, -0.001, 0}}, {"v", {0.004, 1e-7, 0}}});
  check(adam(3, {.weight_decay = 0.5F}, first), start, {{"weights", {0.9, 0.9, 0.9}}});
  check(adam(3, {.weight_decay = 0.5F, .decoupled = true}, first), start, {{"weights", {0.85, 1.05, 0.95}}});
}

}  // namespace
}  // namespace ringlet::cases
