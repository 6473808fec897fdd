#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {
namespace {

// One row for each index of the first dimension. An image's padding becomes columns; they are zero in input and weight
// alike, so they add nothing.
View flattened(View view, int64_t rows) {
  if (view.rows == rows) return view;
  return {view.data, view.type, rows, view.stored() / rows, view.stored() / rows};
}

Slot flattened(Slot slot, int64_t rows) { return {flattened(slot.view, rows), slot.mode}; }

void multiply(Pool& pool, const Matmul& matmul, View a, View b, View bias, Slot c) {
  if (c.wanted())
    pool.backend().matmul().multiply(matmul, a, b, bias, c,
                                     pool.workspace(pool.backend().matmul().workspace_bytes(matmul)));
}

}  // namespace

// y = act(x w' + bias)
Tensor linear(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, Act act) {
  Op op(cx, "linear", {x, weight, bias});
  op.expect(x, "the input");
  op.expect(weight, "the weight");
  const Shape features(x.shape().begin() + 1, x.shape().end());
  const Shape expected(weight.shape().begin() + 1, weight.shape().end());
  if (features.empty() || features != expected) {
    throw op.error("input {} has samples of {}, but weight \"{}\" expects {}", to_string(x.shape()),
                   to_string(features), weight.name, to_string(expected));
  }
  check_optional_bias(op, bias, weight.size(0));
  op.trace_as(traced::Linear{});
  trace_activation(op, act, {x.size(0), weight.size(0)});
  op.note_multiply_adds(x.size(0) * element_count(weight.shape()));

  const int64_t batch = x.size(0);
  const int64_t outputs = weight.size(0);
  const int64_t inputs = flattened(x.view(), batch).cols;
  const Tensor y = cx.empty({batch, outputs});
  multiply(cx.pool(), {.m = batch, .n = outputs, .k = inputs, .transpose_b = true, .act = act},
           flattened(x.view(), batch), flattened(weight.view(), outputs), bias.view(), overwrite(y.view()));

  // With dz the gradient before the activation: dx = dz w, dw = dz' x, and dbias sums the rows of dz.
  return op.finish(y, [=](const Backward& grad) {
    Pool& pool = grad.pool();
    const Tensor gated = is_relu(act) ? Tensor(pool, y.shape(), y.type()) : Tensor();
    const View dz = gated ? gated.view() : grad.output();
    const Slot dbias = grad.f32_input(2);
    void* const workspace = pool.workspace(grad.backend().reduce().workspace_bytes(dz));
    if (gated) {
      grad.backend().reduce().relu_backward_and_sums(y.view(), grad.output(), dz, dbias, workspace);
    } else if (dbias.wanted()) {
      grad.backend().reduce().column_sums(dz, dbias, workspace);
    }

    multiply(pool, {.m = batch, .n = inputs, .k = outputs}, dz, flattened(weight.view(), outputs), {},
             flattened(grad.input(0), batch));
    multiply(pool, {.m = outputs, .n = inputs, .k = batch, .transpose_a = true}, dz, flattened(x.view(), batch), {},
             flattened(grad.f32_input(1), outputs));
  });
}

}  // namespace ringlet
