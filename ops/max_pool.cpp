#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {

Tensor max_pool(Context& cx, const Tensor& x, const Pooling& pooling) {
  Op op(cx, "max_pool", {x});
  op.expect(x, "the input", "NHWC");
  const MaxPool pool{x.images(), checked_max_pooling(op, pooling, x.images())};
  op.trace_as(traced::MaxPool{pool.window});

  const Tensor y = cx.empty(shape_of(pool.out()));
  const Tensor winners = cx.empty(y.shape(), DType::u8);
  cx.backend().pooling().max_forward(pool, x.view(), y.view(), winners.view());

  return op.finish(y, [pool, winners](const Backward& grad) {
    grad.backend().pooling().max_backward(pool, grad.output(), winners.view(), grad.input(0));
  });
}

}  // namespace ringlet
