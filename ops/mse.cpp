#include "engine/op.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {

Tensor mse(Context& cx, const Tensor& outputs, const Tensor& targets) {
  Op op(cx, "mse", {outputs, targets});
  op.expect(outputs, "the outputs", "N1");
  op.expect(targets, "the targets", "N1", DType::f32);
  if (outputs.size(1) != 1 || targets.shape() != outputs.shape()) {
    throw op.error("outputs and targets must both be [N, 1], not {} and {}", to_string(outputs.shape()),
                   to_string(targets.shape()));
  }

  const StepState* step = cx.step();
  const Tensor loss = cx.empty({1}, DType::f32);
  cx.backend().loss().mse_forward({outputs.view(), targets.view(), step}, loss.view(), cx.metrics());

  return op.finish(loss, [outputs, targets, step](const Backward& grad) {
    grad.backend().loss().mse_backward({outputs.view(), targets.view(), step}, grad.output(), grad.input(0));
  });
}

}  // namespace ringlet
