#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {

Tensor conv2d(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  Op op(cx, "conv2d", {x, weight, bias});
  op.expect(x, "the input", "NHWC");
  op.expect(weight, "the weight", "FHWC");
  if (x.size(3) != weight.size(3)) {
    throw op.error("input {} has {} channels, but weight \"{}\" expects {}", to_string(x.shape()), x.size(3),
                   weight.name, weight.size(3));
  }
  check_optional_bias(op, bias, weight.size(0));

  Conv conv{.in = x.images(), .filters = weight.size(0), .act = options.act};
  conv.window = checked_window(op, {{weight.size(1), weight.size(2)}, options.stride, options.pad}, conv.in);
  if (options.pool.window != Extent()) conv.pool = checked_max_pooling(op, options.pool, conv.unpooled());
  op.trace_as(traced::Conv2d{conv.window});
  trace_activation(op, conv.act, shape_of(conv.unpooled()));
  if (conv.pools()) op.trace_then("max_pool", traced::MaxPool{conv.pool}, shape_of(conv.unpooled()));
  op.note_multiply_adds(conv.unpooled().pixels() * element_count(weight.shape()));

  const ConvBytes bytes = cx.backend().conv().bytes(conv);
  const Tensor y = cx.empty(shape_of(conv.out()));
  const std::shared_ptr<void> saved = cx.pool().take(bytes.saved);
  cx.backend().conv().forward(conv, {x.view(), weight.view(), bias.view(), y.view(), saved.get()},
                              cx.pool().workspace(bytes.workspace));

  return op.finish(y, [=](const Backward& grad) {
    grad.backend().conv().backward(
        conv, {x.view(), weight.view(), bias.view(), y.view(), saved.get()},
        {.dy = grad.output(), .dx = grad.input(0), .dw = grad.f32_input(1), .dbias = grad.f32_input(2)},
        grad.pool().workspace(bytes.workspace));
  });
}

}  // namespace ringlet
