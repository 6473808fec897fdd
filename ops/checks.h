// What several ops share.
#pragma once

#include "engine/trace.h"
#include "ops/ops.h"

namespace ringlet {

Window checked_window(const Op& op, const Window& window, const Images& input);
Window checked_pooling(const Op& op, const Pooling& pooling, const Images& input);
Window checked_max_pooling(const Op& op, const Pooling& pooling, const Images& input);

void check_optional_bias(const Op& op, const Tensor& bias, int64_t outputs);

void trace_activation(Op& op, Act act, const Shape& shape);  // As the next part of a fused op.

}  // namespace ringlet
