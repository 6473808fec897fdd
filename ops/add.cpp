#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {
namespace {

// A sum hands its gradient to each term unchanged. Each gets a copy, since another branch may add to it.
void pass_on(const Backward& grad, size_t input) {
  const Slot slot = grad.output().type == DType::f32 ? grad.f32_input(input) : grad.input(input);
  if (slot.mode == Write::overwrite) grad.backend().copy(grad.output(), slot.view);
  if (slot.mode == Write::accumulate) grad.backend().elementwise().add(slot.view, grad.output(), slot.view);
}

}  // namespace

Tensor add(Context& cx, const Tensor& a, const Tensor& b) {
  Op op(cx, "add", {a, b});
  const DType type = a.type() == DType::f32 ? DType::f32 : cx.backend().storage();  // Losses are f32 in any precision.
  op.expect(a, "the first term", "", type);
  op.expect(b, "the second term", "", type);
  if (a.shape() != b.shape()) throw op.error("the shapes {} and {} differ", to_string(a.shape()), to_string(b.shape()));
  op.trace_as(traced::Add{});

  const Tensor y = cx.empty(a.shape(), type);
  cx.backend().elementwise().add(a.view(), b.view(), y.view());

  return op.finish(y, [](const Backward& grad) {
    pass_on(grad, 0);
    pass_on(grad, 1);
  });
}

Tensor add_bias(Context& cx, const Tensor& x, const Tensor& bias) {
  Op op(cx, "add_bias", {x, bias});
  op.expect(x, "the input");
  op.expect(bias, "the bias");
  check_optional_bias(op, bias, x.shape().back());
  op.trace_as(traced::AddBias{});

  const Tensor y = cx.empty(x.shape());
  cx.backend().elementwise().bias_act(x.view(), bias.view(), Act::none, y.view());

  return op.finish(y, [](const Backward& grad) {
    pass_on(grad, 0);
    if (const Slot dbias = grad.f32_input(1); dbias.wanted()) {
      grad.backend().reduce().column_sums(
          grad.output(), dbias, grad.pool().workspace(grad.backend().reduce().workspace_bytes(grad.output())));
    }
  });
}

}  // namespace ringlet
