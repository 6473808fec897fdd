// A user's layer with a running mean, on the public header alone, for test_own_layer.py. It is one file for the CPU and
// the GPU, so that nvcc compiles that header too.
#include <ringlet/ringlet.h>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

namespace ringlet {
namespace {

constexpr float kMomentum = 0.25F;

#ifdef __CUDACC__
template <class Formula>
__global__ void each_column(Formula formula) {
  formula(threadIdx.x);
}
#endif

// Padding included, which the formulas take from zero to zero.
template <class Formula>
void for_each_column([[maybe_unused]] void* stream, View view, Formula formula) {
#ifdef __CUDACC__
  if (stream != nullptr) return each_column<<<1, view.pitch, 0, static_cast<cudaStream_t>(stream)>>>(formula);
#endif
  for (int64_t col = 0; col < view.pitch; ++col) formula(col);
}

ON_BOTH float& at(View view, int64_t row, int64_t col) {
  return static_cast<float*>(view.data)[row * view.pitch + col];
}

// This rank's part of the batch's mean.
struct PartOfMean {
  View x;
  View mean;
  const StepState* step;

  ON_BOTH void operator()(int64_t col) const {
    float sum = 0;
    for (int64_t row = 0; row < x.rows && row < step->rows; ++row) sum += at(x, row, col);
    at(mean, 0, col) = sum / static_cast<float>(step->samples);
  }
};

// y = x - mean, and zero in the rows that pad.
struct Subtract {
  View x;
  View mean;
  View y;
  const StepState* step;
  bool accumulate = false;

  ON_BOTH void operator()(int64_t col) const {
    for (int64_t row = 0; row < x.rows; ++row)
      at(y, row, col) =
          (accumulate ? at(y, row, col) : 0) + (row < step->rows ? at(x, row, col) - at(mean, 0, col) : 0);
  }
};

struct Follow {
  View mean;
  View running;

  ON_BOTH void operator()(int64_t col) const {
    at(running, 0, col) += kMomentum * (at(mean, 0, col) - at(running, 0, col));
  }
};

// Takes the batch's mean from each column, or in evaluation the running mean. So backward does the same to dy.
Tensor centre(Context& cx, const Tensor& x, const Tensor& running) {
  Op op(cx, "centre", {x, running});
  op.expect(x, "the input", "NC", DType::f32);
  op.export_as([](OnnxGraph& graph, const std::vector<std::string>& inputs) { return graph.apply("Sub", inputs); });

  const StepState* step = cx.step();
  const Tensor y = cx.empty(x.shape());
  if (!cx.training()) {
    for_each_column(cx.stream(), y.view(), Subtract{x.view(), running.view(), y.view(), step});
    return op.finish(y);
  }
  const Tensor mean = cx.empty(running.shape());
  for_each_column(cx.stream(), y.view(), PartOfMean{x.view(), mean.view(), step});
  cx.sum_over_ranks(mean.view());
  for_each_column(cx.stream(), y.view(), Subtract{x.view(), mean.view(), y.view(), step});
  for_each_column(cx.stream(), y.view(), Follow{mean.view(), running.view()});

  return op.finish(y, [mean, step](const Backward& grad) {
    const Slot dx = grad.input(0);
    for_each_column(grad.stream(), dx.view, PartOfMean{grad.output(), mean.view(), step});
    grad.sum_over_ranks(mean.view());
    for_each_column(grad.stream(), dx.view, Subtract{grad.output(), mean.view(), dx.view, step, dx.accumulates()});
  });
}

struct Centred : Module {
  explicit Centred(const Problem& /*problem*/) { conv.freeze(); }

  Conv2d conv{this, "conv", {.in = 1, .out = 4, .kernel = 7, .stride = 7, .bias = false}};
  Linear hidden{this, "hidden", {.in = {4, 4, 4}, .out = 6, .bias = false}};
  Parameter shift{this, "shift", {.shape = {6}, .centre = 1, .trained = false}};  // Or rows that pad would add nothing.
  Parameter running_mean{this, "running_mean", {.shape = {6}, .statistic = true}};
  Linear logits{this, "logits", {.in = {6}, .out = 10}};

  Tensor forward(Context& cx, Tensor x) override {
    x = add_bias(cx, hidden(cx, conv(cx, x)), shift.value);
    return logits(cx, centre(cx, x, running_mean.value));
  }
};

}  // namespace
}  // namespace ringlet

int main(int argc, char** argv) {
  const ringlet::Model model{.name = "centred", .build = ringlet::build<ringlet::Centred>};
  return ringlet::ringlet_main("own_layer", {model}, {argv + 1, argv + argc});
}
