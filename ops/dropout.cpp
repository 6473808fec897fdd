#include <cmath>

#include "engine/trace.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {

Tensor dropout(Context& cx, const Tensor& x, float rate) {
  Op op(cx, "dropout", {x});
  op.expect(x, "the input");
  if (x.shape().size() < 2) throw op.error("the input must be [N, ...], not {}", to_string(x.shape()));
  rate = cx.dropout_rate.value_or(rate);
  if (std::isnan(rate) || rate < 0 || rate >= 1)
    throw op.error("the rate must be at least 0 and below 1, not {}", rate);
  op.trace_as(traced::Dropout{rate});
  if (!cx.training() || rate == 0) return op.pass(x);

  const Dropout mask{.rate = rate, .op = cx.next_random_op(), .samples = x.size(0)};
  const StepState* step = cx.step();
  const Tensor y = cx.empty(x.shape());
  cx.backend().elementwise().dropout(mask, step, x.view(), overwrite(y.view()));

  // The mask is not stored: the same key draws it again.
  return op.finish(y, [mask, step](const Backward& grad) {
    grad.backend().elementwise().dropout(mask, step, grad.output(), grad.input(0));
  });
}

}  // namespace ringlet
