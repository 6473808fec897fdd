#include "engine/gradient_check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "engine/op.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

constexpr float kShift = 1e-3F;
constexpr double kTolerance = 2e-3;  // Relative to 1 + |slope|.

Tensor random_tensor(const Context& cx, const Shape& shape, uint32_t seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(generator() >> 8) * 0x1p-23F - 1;
  const Tensor tensor = cx.empty(shape);
  tensor.upload(values);
  return tensor;
}

double dot(const Tensor& a, const Tensor& b) {
  const std::vector<float> left = a.download();
  const std::vector<float> right = b.download();
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0, std::plus<>(), std::multiplies<double>());
}

// Makes a loss of any tensor. With random weights, errors in different elements do not cancel.
Tensor weighted_sum(Context& cx, const Tensor& x, const Tensor& weights) {
  Op op(cx, "weighted_sum", {x});
  const Tensor sum = cx.empty({1});
  sum.upload<float>({static_cast<float>(dot(x, weights))});
  return op.finish(sum, [weights](const Backward& grad) { grad.backend().copy(weights.view(), grad.input(0).view); });
}

// The finite differences at one element. At a kink, such as ReLU's, the gradient is the slope to one side.
struct Slopes {
  double left = 0;
  double right = 0;

  double central() const { return (left + right) / 2; }
  double distance(double value) const {
    return std::min({std::abs(value - central()), std::abs(value - left), std::abs(value - right)});
  }
};

std::vector<Slopes> slopes_of(const Tensor& input, const std::function<double()>& loss) {
  const std::vector<float> values = input.download();
  const double here = loss();
  const auto slope = [&](size_t element, float shift) {
    std::vector<float> shifted = values;
    shifted[element] += shift;
    input.upload(shifted);
    return (loss() - here) / shift;
  };
  std::vector<Slopes> slopes(values.size());
  for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = {slope(i, -kShift), slope(i, kShift)};
  input.upload(values);
  return slopes;
}

// Leaves NaN in the blocks that the pool hands out next for this shape, so that what a kernel fails to write shows.
void spoil_pool(const Context& cx, const Shape& shape) {
  const std::vector<float> nans(stored_count(shape), NAN);
  std::array<Tensor, 4> blocks;
  for (Tensor& block : blocks) {
    block = cx.empty(shape);
    cx.backend().upload(nans.data(), block.view().data, block.view().bytes());
  }
}

void require_zero_padding(const Tensor& tensor, const std::string& role) {
  const View view = tensor.view();
  std::vector<float> stored(view.stored());
  tensor.backend().download(view.data, stored.data(), view.bytes());
  for (int64_t i = 0; i < view.stored(); ++i) {
    if (i % view.pitch >= view.cols && stored[i] != 0) {
      throw failure("check_gradient: {} has {} in its padding; in each row, write 0 from `cols` up to `pitch`", role,
                    stored[i]);
    }
  }
}

// After `passes` backward passes, a gradient is that many times the slope.
double compare(const Gradient& gradient, const std::vector<Slopes>& slopes, int passes, size_t input) {
  if (!gradient.written) throw failure("check_gradient: backward gave input {} no gradient", input);
  require_zero_padding(gradient.value, fmt::format("the gradient of input {}", input));
  const std::vector<float> values = gradient.value.download();
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double difference = slopes[i].distance(values[i] / static_cast<double>(passes));
    const bool close = difference <= kTolerance * (1 + std::abs(slopes[i].central()));
    if (!close) {
      throw failure("check_gradient: input {}, element {}: backward gives {:.5g}, but finite differences {:.5g}{}",
                    input, i, values[i], passes * slopes[i].central(),
                    passes == 1 ? "" : "; if a slot accumulates(), backward must add to what is there");
    }
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace

double check_gradient(std::shared_ptr<Backend> backend, const std::vector<Shape>& shapes,
                      const Differentiable& function) {
  if (backend->storage() != DType::f32) throw bad_input("check_gradient: bf16 is too coarse for finite differences");
  Context cx(std::move(backend));
  cx.guards_slots = true;
  std::vector<Tensor> inputs(shapes.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = random_tensor(cx, shapes[i], i + 1);
  const auto forward = [&] {
    cx.begin_step({.seed = 7, .samples = 5});  // The same step every time, so that dropout drops the same elements.
    return function(cx, inputs);
  };
  const Tensor weights = random_tensor(cx, forward().shape(), 99);
  spoil_pool(cx, weights.shape());
  require_zero_padding(forward(), "the output");

  std::vector<std::vector<Slopes>> slopes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    slopes[i] = slopes_of(inputs[i], [&] { return dot(forward(), weights); });
    if (std::ranges::count(slopes[i], 0.0, &Slopes::central) == std::ssize(slopes[i]))
      throw failure("check_gradient: the output does not depend on input {}, so there is nothing to check", i);
  }

  // The first pass finds the slots empty, and the second must add to them.
  double largest = 0;
  const auto check_two_passes = [&] {
    for (const int passes : {1, 2}) {
      const Tensor output = forward();
      if (!output.gradient) throw failure("check_gradient: the output is not on the tape; give Op::finish a closure");
      for (const Shape& shape : shapes) spoil_pool(cx, shape);
      cx.backward(weighted_sum(cx, output, weights));
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].gradient) largest = std::max(largest, compare(*inputs[i].gradient, slopes[i], passes, i));
      }
    }
  };
  for (Tensor& input : inputs) require_gradient(input);
  check_two_passes();

  // Then each input alone, with the others' slots not wanted.
  for (Tensor& only : inputs) {
    for (Tensor& input : inputs) input.gradient = nullptr;
    require_gradient(only);
    check_two_passes();
  }
  return largest;
}

}  // namespace ringlet
