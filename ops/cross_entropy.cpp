#include "engine/op.h"
#include "ops/ops.h"

namespace ringlet {

Tensor cross_entropy(Context& cx, const Tensor& logits, const Tensor& labels) {
  Op op(cx, "cross_entropy", {logits, labels});
  op.expect(logits, "the logits", "NC");
  op.expect(labels, "the labels", "N1", DType::i32);
  if (labels.shape() != Shape{logits.size(0), 1}) {
    throw op.error("logits {} need labels [{}, 1], not {}", to_string(logits.shape()), logits.size(0),
                   to_string(labels.shape()));
  }

  const StepState* step = cx.step();
  const Tensor loss = cx.empty({1}, DType::f32);
  cx.backend().cross_entropy_forward({logits.view(), labels.view(), step}, loss.view(), cx.metrics(),
                                     cx.pool().workspace(cx.backend().reduction_bytes(logits.view())));

  return op.finish(loss, [logits, labels, step](const Backward& grad) {
    grad.backend().cross_entropy_backward({logits.view(), labels.view(), step}, grad.output(), grad.input(0));
  });
}

}  // namespace ringlet
