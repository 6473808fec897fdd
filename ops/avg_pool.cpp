#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {
namespace {

Tensor average(Context& cx, Op& op, const Tensor& x, const AvgPool& pool) {
  const Tensor y = cx.empty(shape_of(pool.out()));
  cx.backend().pooling().avg_forward(pool, x.view(), y.view());

  return op.finish(
      y, [pool](const Backward& grad) { grad.backend().pooling().avg_backward(pool, grad.output(), grad.input(0)); });
}

}  // namespace

Tensor avg_pool(Context& cx, const Tensor& x, const Pooling& pooling) {
  Op op(cx, "avg_pool", {x});
  op.expect(x, "the input", "NHWC");
  const Window window = checked_pooling(op, pooling, x.images());
  op.trace_as(traced::AvgPool{window});
  return average(cx, op, x, {.in = x.images(), .window = window});
}

Tensor adaptive_avg_pool(Context& cx, const Tensor& x, Extent size) {
  Op op(cx, "adaptive_avg_pool", {x});
  op.expect(x, "the input", "NHWC");
  if (size.h < 1 || size.w < 1) throw op.error("the output cannot be {}x{}", size.h, size.w);
  op.trace_as(traced::AdaptiveAvgPool{});
  if (size == Extent(x.size(1), x.size(2))) return op.pass(x);
  return average(cx, op, x, {.in = x.images(), .adaptive = size});
}

}  // namespace ringlet
