// A new op, written outside the library, and its gradient check on each device. See docs/adding-an-op.md.
//
//   build/examples/new_op
#include <ringlet/ringlet.h>

#include "swish.h"

using namespace ringlet;

// Applies a formula to all that a view stores. Its padding stays zero, since swish takes zero to zero.
template <class Formula>
void for_each_element([[maybe_unused]] void* stream, View view, Formula formula) {
#ifdef WITH_CUDA
  if (stream != nullptr) return launch(stream, view.stored(), formula);
#endif
  for (int64_t i = 0; i < view.stored(); ++i) formula(i);
}

Tensor swish(Context& cx, const Tensor& x) {
  Op op(cx, "swish", {x});
  op.expect(x, "the input", "", DType::f32);
  op.export_as([](OnnxGraph& graph, const std::vector<std::string>& inputs) {
    return graph.apply("Mul", {inputs[0], graph.apply("Sigmoid", inputs)});
  });

  const Tensor y = cx.empty(x.shape());
  for_each_element(cx.stream(), y.view(), SwishForward{x.view().row(), y.view().row()});

  return op.finish(y, [x](const Backward& grad) {
    const Slot dx = grad.input(0);
    for_each_element(grad.stream(), dx.view,
                     SwishBackward{x.view().row(), grad.output().row(), dx.view.row(), dx.accumulates()});
  });
}

void check_on(const std::string& device, const std::shared_ptr<Backend>& backend) {
  const double difference = check_gradient(
      backend, {{3, 10}}, [](Context& cx, const std::vector<Tensor>& inputs) { return swish(cx, inputs[0]); });
  fmt::print("swish is within {:.0e} of finite differences on {}\n", difference, device);
}

int main() try {
  check_on("the CPU", make_cpu_backend(1));
#ifdef WITH_CUDA
  if (const std::vector<Gpu> gpus = find_gpus().gpus; !gpus.empty()) check_on(gpus[0].name, make_cuda_backend(0));
#endif
} catch (const std::exception& error) {
  std::fprintf(stderr, "new_op: %s\n", error.what());
  return 1;
}
