#include "engine/trace.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {

Tensor relu(Context& cx, const Tensor& x) {
  Op op(cx, "relu", {x});
  op.expect(x, "the input");
  op.trace_as(traced::Relu{});

  const Tensor y = cx.empty(x.shape());
  cx.backend().elementwise().bias_act(x.view(), {}, Act::relu, y.view());

  return op.finish(y, [y](const Backward& grad) {
    grad.backend().elementwise().relu_backward(y.view(), grad.output(), grad.input(0));
  });
}

}  // namespace ringlet
