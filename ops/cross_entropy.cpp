#include "engine/op.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {
namespace {

// On a GPU this would mean waiting for the labels, so there it is left to the caller.
void check_host_labels(const Op& op, View labels, int64_t classes) {
  for (const int32_t label : std::span(labels.row<int32_t>(), labels.rows)) {
    if (label != kNoLabel && (label < 0 || label >= classes))
      throw op.error("there is a label {}, but the logits have {} classes, counted from 0", label, classes);
  }
}

}  // namespace

Tensor cross_entropy(Context& cx, const Tensor& logits, const Tensor& labels, float smoothing) {
  Op op(cx, "cross_entropy", {logits, labels});
  op.expect(logits, "the logits", "NC");
  op.expect(labels, "the labels", "N1", DType::i32);
  if (labels.shape() != Shape{logits.size(0), 1}) {
    throw op.error("logits {} need labels [{}, 1], not {}", to_string(logits.shape()), logits.size(0),
                   to_string(labels.shape()));
  }
  const bool is_share = smoothing >= 0 && smoothing <= 1;
  if (!is_share) throw op.error("the smoothing must be from 0 to 1, not {}", smoothing);
  if (cx.backend().stream() == nullptr) check_host_labels(op, labels.view(), logits.size(1));

  const StepState* step = cx.step();
  const Tensor loss = cx.empty({1}, DType::f32);
  cx.backend().loss().cross_entropy_forward({logits.view(), labels.view(), step, smoothing}, loss.view(), cx.metrics(),
                                            cx.pool().workspace(cx.backend().loss().workspace_bytes(logits.view())));

  return op.finish(loss, [=](const Backward& grad) {
    grad.backend().loss().cross_entropy_backward({logits.view(), labels.view(), step, smoothing}, grad.output(),
                                                 grad.input(0));
  });
}

}  // namespace ringlet
