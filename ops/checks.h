// Checks that several ops share. Those of windows also note them in the trace.
#pragma once

#include "engine/op.h"
#include "kernels/geometry.h"
#include "ops/ops.h"

namespace ringlet {

// `prefix` starts the names of the attributes.
Window checked_window(Op& op, const Window& window, const Images& input, const std::string& prefix = "");
Window checked_pooling(Op& op, const Pooling& pooling, const Images& input, const std::string& prefix = "");
Window checked_max_pooling(Op& op, const Pooling& pooling, const Images& input, const std::string& prefix = "");

void check_optional_bias(const Op& op, const Tensor& bias, int64_t outputs);

}  // namespace ringlet
