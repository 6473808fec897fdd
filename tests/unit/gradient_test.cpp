// Every op's backward pass against finite differences of its forward pass.
#include "tests/unit/support.h"

namespace ringlet {
namespace {

using Inputs = const std::vector<Tensor>&;

struct GradientCase {
  std::string name;
  std::vector<Shape> shapes;
  std::function<Tensor(Context&, Inputs)> op;
};

std::ostream& operator<<(std::ostream& out, const GradientCase& test) { return out << test.name; }

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

// Makes a loss of any tensor. It is also an op written outside the library.
Tensor weighted_sum(Context& cx, const Tensor& x, const Tensor& weights) {
  Op op(cx, "weighted_sum", {x});
  const Tensor sum = cx.empty({1});
  sum.upload<float>({static_cast<float>(dot(x.download(), weights.download()))});
  return op.finish(sum, [weights](const Backward& grad) { grad.backend().copy(weights.view(), grad.input(0).view); });
}

void check_gradients(const GradientCase& test, const std::shared_ptr<Backend>& backend) {
  constexpr float kStep = 1e-3F;
  Context cx(backend);
  std::vector<Tensor> inputs(test.shapes.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = random_tensor(cx, test.shapes[i], i + 1);
  const auto forward = [&] {
    cx.begin_step({.seed = 7, .samples = 5});
    return test.op(cx, inputs);
  };
  const Tensor weights = random_tensor(cx, forward().shape(), 99);

  for (Tensor& input : inputs) require_gradient(input);
  cx.backward(weighted_sum(cx, forward(), weights));
  std::vector<std::vector<float>> gradients(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    gradients[i] = std::exchange(inputs[i].gradient, nullptr)->value.download();

  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<float> values = inputs[i].download();
    EXPECT_GT(dot(gradients[i], gradients[i]), 0) << "input " << i;
    for (size_t j = 0; j < values.size(); ++j) {
      const auto loss_at = [&](float shift) {
        std::vector<float> shifted = values;
        shifted[j] += shift;
        inputs[i].upload(shifted);
        return dot(forward().download(), weights.download());
      };
      const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      ASSERT_NEAR(gradients[i][j], slope, 2e-3 * (1 + std::abs(slope))) << "input " << i << ", element " << j;
    }
    inputs[i].upload(values);
  }
}

const std::vector<GradientCase> kCases{
    {"conv2d",
     {{2, 5, 6, 3}, {5, 3, 2, 3}, {5}},
     [](Context& cx, Inputs in) { return conv2d(cx, in[0], in[1], in[2], {.pad = 1}); }},
    {"strided_conv2d_without_bias",
     {{1, 8, 7, 5}, {2, 3, 3, 5}},
     [](Context& cx, Inputs in) { return conv2d(cx, in[0], in[1], {}, {.stride = {3, 2}, .pad = {0, 2}}); }},
    {"conv2d_relu_pool",
     {{2, 5, 5, 1}, {6, 3, 3, 1}, {6}},
     [](Context& cx, Inputs in) {
       return conv2d(cx, in[0], in[1], in[2], {.pad = 1, .act = Act::relu, .pool = {3, 2}});
     }},
    {"linear", {{3, 11}, {6, 11}, {6}}, [](Context& cx, Inputs in) { return linear(cx, in[0], in[1], in[2]); }},
    {"linear_relu_on_images",
     {{3, 2, 3, 5}, {7, 2, 3, 5}, {7}},
     [](Context& cx, Inputs in) { return linear(cx, in[0], in[1], in[2], Act::relu); }},
    {"linear_of_a_tensor_with_itself", {{3, 5}}, [](Context& cx, Inputs in) { return linear(cx, in[0], in[0], {}); }},
    {"max_pool", {{1, 5, 4, 5}}, [](Context& cx, Inputs in) { return max_pool(cx, in[0], {3, 2, 1}); }},
    {"avg_pool", {{2, 5, 4, 5}}, [](Context& cx, Inputs in) { return avg_pool(cx, in[0], {3, 2, 1}); }},
    {"adaptive_avg_pool", {{2, 5, 2, 5}}, [](Context& cx, Inputs in) { return adaptive_avg_pool(cx, in[0], 3); }},
    {"add", {{3, 5}, {3, 5}}, [](Context& cx, Inputs in) { return add(cx, in[0], in[1]); }},
    {"add_bias", {{2, 2, 2, 5}, {5}}, [](Context& cx, Inputs in) { return add_bias(cx, in[0], in[1]); }},
    {"relu", {{3, 10}}, [](Context& cx, Inputs in) { return relu(cx, in[0]); }},
    {"dropout", {{3, 2, 2, 5}}, [](Context& cx, Inputs in) { return dropout(cx, in[0], 0.4F); }},
    {"cross_entropy",
     {{4, 10}},
     [](Context& cx, Inputs in) { return cross_entropy(cx, in[0], labels_of(cx, {9, 0, kNoLabel, 3})); }},
    {"mse",
     {{4, 1}},
     [](Context& cx, Inputs in) {
       const Tensor targets = cx.empty({4, 1});
       targets.upload<float>({0.5F, -1, kNoTarget, 2});
       return mse(cx, in[0], targets);
     }},
    {"branches_and_shared_weights",
     {{2, 6}, {6, 6}},
     [](Context& cx, Inputs in) {
       const Tensor h = linear(cx, in[0], in[1], {});
       return add(cx, add(cx, h, h), add(cx, linear(cx, relu(cx, h), in[1], {}), in[0]));
     }},
};

class Backprop : public testing::TestWithParam<GradientCase> {};

TEST_P(Backprop, MatchesFiniteDifferencesOnTheReference) { check_gradients(GetParam(), make_reference_backend()); }
TEST_P(Backprop, MatchesFiniteDifferencesOnTheCpu) { check_gradients(GetParam(), make_cpu_backend(1)); }

INSTANTIATE_TEST_SUITE_P(Ops, Backprop, testing::ValuesIn(kCases), testing::PrintToStringParamName());

}  // namespace
}  // namespace ringlet
