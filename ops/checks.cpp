#include "ops/checks.h"
#include "kernels/pool.h"

#include <algorithm>

namespace ringlet {

Window checked_window(const Op& op, const Window& window, const Images& input) {
  const auto [size, stride, pad] = window;
  if (std::min({size.h, size.w, stride.h, stride.w}) < 1 || std::min(pad.h, pad.w) < 0) {
    throw op.error("window {}x{} and stride {}x{} must be positive, and padding {}x{} not negative", size.h, size.w,
                   stride.h, stride.w, pad.h, pad.w);
  }
  if (size.h > input.h + 2 * pad.h || size.w > input.w + 2 * pad.w) {
    throw op.error("a {}x{} window does not fit in {} with padding {}x{}", size.h, size.w, to_string(shape_of(input)),
                   pad.h, pad.w);
  }
  return window;
}

Window checked_pooling(const Op& op, const Pooling& pooling, const Images& input) {
  const auto [size, stride, pad] = pooling;
  if (2 * pad.h > size.h || 2 * pad.w > size.w) {
    throw op.error("padding {}x{} is more than half of the {}x{} pooling window", pad.h, pad.w, size.h, size.w);
  }
  return checked_window(op, {size, stride == Extent() ? size : stride, pad}, input);
}

Window checked_max_pooling(const Op& op, const Pooling& pooling, const Images& input) {
  if (pooling.window.area() > MaxPool::kMaxArea) {
    throw op.error("a max-pool window has at most {} elements, not {}x{}", MaxPool::kMaxArea, pooling.window.h,
                   pooling.window.w);
  }
  return checked_pooling(op, pooling, input);
}

void check_optional_bias(const Op& op, const Tensor& bias, int64_t outputs) {
  if (!bias) return;
  op.expect(bias, "the bias");
  if (bias.shape() != Shape{outputs}) {
    throw op.error("bias \"{}\" must be [{}], not {}", bias.name, outputs, to_string(bias.shape()));
  }
}

void trace_activation(Op& op, Act act, const Shape& shape) {
  switch (act) {
    case Act::none: return;
    case Act::relu: return op.trace_then("relu", traced::Relu{}, shape);
  }
}

}  // namespace ringlet
