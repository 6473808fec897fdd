// Every op's backward pass against finite differences of its forward pass.
#include "engine/gradient_check.h"
#include "kernels/backend.h"
#include "tests/unit/support.h"

namespace ringlet {
namespace {

using Inputs = const std::vector<Tensor>&;

struct GradientCase {
  std::string name;
  std::vector<Shape> shapes;
  Differentiable op;
};

std::ostream& operator<<(std::ostream& out, const GradientCase& test) { return out << test.name; }

Tensor norm_with(Context& cx, Inputs in, const NormOptions& options) {
  const Tensor mean = random_tensor(cx, in[1].shape(), 1);
  const Tensor variance = cx.empty(in[1].shape());
  variance.upload(std::vector(in[1].size(0), 0.7F));
  return batch_norm(cx, in[0], in[1], in[2], mean, variance, in.size() > 3 ? in[3] : Tensor(), options);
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
    {"batch_norm", {{7, 5}, {5}, {5}}, [](Context& cx, Inputs in) { return norm_with(cx, in, {}); }},
    {"batch_norm_add_relu",
     {{2, 2, 3, 3}, {3}, {3}, {2, 2, 3, 3}},
     [](Context& cx, Inputs in) { return norm_with(cx, in, {.act = Act::relu}); }},
    {"frozen_batch_norm_relu",
     {{2, 2, 2, 5}, {5}, {5}},
     [](Context& cx, Inputs in) { return norm_with(cx, in, {.act = Act::relu, .frozen = true}); }},
    {"smoothed_cross_entropy",
     {{3, 10}},
     [](Context& cx, Inputs in) { return cross_entropy(cx, in[0], labels_of(cx, {9, kNoLabel, 3}), 0.3F); }},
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

TEST_P(Backprop, MatchesFiniteDifferencesOnTheReference) {
  EXPECT_NO_THROW(check_gradient(make_reference_backend(), GetParam().shapes, GetParam().op));
}

TEST_P(Backprop, MatchesFiniteDifferencesOnTheCpu) {
  EXPECT_NO_THROW(check_gradient(make_cpu_backend(1), GetParam().shapes, GetParam().op));
}

INSTANTIATE_TEST_SUITE_P(Ops, Backprop, testing::ValuesIn(kCases), testing::PrintToStringParamName());

// The check of y = x + x, with this for its backward pass.
auto check_of_doubling(const Tape::Closure& backward) {
  return [backward] {
    check_gradient(make_reference_backend(), {{2, 3}}, [&](Context& cx, Inputs in) {
      Op op(cx, "doubling", {in[0]});
      const Tensor y = cx.empty(in[0].shape());
      cx.backend().elementwise().add(in[0].view(), in[0].view(), y.view());
      return op.finish(y, backward);
    });
  };
}

TEST(GradientCheck, NamesAWrongElement) {
  const auto halved = [](const Backward& grad) { grad.backend().copy(grad.output(), grad.input(0).view); };
  EXPECT_THAT(check_of_doubling(halved), fails_with("input 0, element 0: backward gives"));
}

TEST(GradientCheck, DoesNotLetNanPass) {
  const auto nan = [](const Backward& grad) { std::fill_n(grad.input(0).view.row(), 6, NAN); };
  EXPECT_THAT(check_of_doubling(nan), fails_with("backward gives nan"));
}

TEST(GradientCheck, CatchesABackwardThatNeverAccumulates) {
  const auto overwrites = [](const Backward& grad) {
    grad.backend().elementwise().add(grad.output(), grad.output(), grad.input(0).view);
  };
  EXPECT_THAT(check_of_doubling(overwrites), fails_with("must add to what is there"));
}

TEST(GradientCheck, CatchesAMissingGradient) {
  EXPECT_THAT(check_of_doubling([](const Backward&) {}), fails_with("gave input 0 no gradient"));
  EXPECT_THAT(check_of_doubling(nullptr), fails_with("give Op::finish a closure"));
}

TEST(GradientCheck, CatchesPaddingThatIsNotWritten) {
  const auto copy_columns = [](Context& cx, Inputs in) {
    const Tensor y = cx.empty(in[0].shape());
    std::copy_n(in[0].view().row(), 10, y.view().row());
    return y;
  };
  EXPECT_THAT([&] { check_gradient(make_reference_backend(), {{1, 10}}, copy_columns); },
              fails_with("the output has nan in its padding"));
}

TEST(GradientCheck, NamesAnOpThatWritesToASlotThatIsNotWanted) {
  const auto careless_add = [](Context& cx, Inputs in) {
    const Tensor y = cx.empty(in[0].shape());
    cx.backend().elementwise().add(in[0].view(), in[1].view(), y.view());
    return Op(cx, "careless_add", in).finish(y, [](const Backward& grad) {
      for (const Slot& slot : {grad.input(0), grad.input(1)}) {
        float* dx = slot.view.row();
        for (int i = 0; i < 6; ++i) dx[i] = (slot.accumulates() ? dx[i] : 0) + grad.output().row()[i];
      }
    });
  };
  EXPECT_THAT([&] { check_gradient(make_reference_backend(), {{2, 3}, {2, 3}}, careless_add); },
              fails_with("careless_add writes to a slot that is not wanted()"));
}

TEST(GradientCheck, AcceptsEitherSlopeAtAKink) {
  const auto rectified = [](Context& cx, Inputs in) { return conv2d(cx, in[0], in[1], in[2], {.act = Act::relu}); };
  EXPECT_NO_THROW(check_gradient(make_cpu_backend(1), {{2, 8, 8, 3}, {4, 3, 3, 3}, {4}}, rectified));
}

TEST(GradientCheck, RefusesAnInputThatIsNotUsed) {
  const auto first = [](Context& cx, Inputs in) { return relu(cx, in[0]); };
  EXPECT_THAT([&] { check_gradient(make_reference_backend(), {{2, 3}, {2}}, first); },
              fails_with("not depend on input 1"));
}

}  // namespace
}  // namespace ringlet
