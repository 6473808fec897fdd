#pragma once

#include <string>
#include <vector>

#include "engine/trace.h"
#include "io/model/onnx/graph.h"

namespace ringlet {

// What an OnnxRule does, for any op of a trace. Refuses one that is no primitive and has no rule of its own.
std::string add_to_onnx(OnnxGraph& graph, const TracedOp& op, const std::vector<std::string>& inputs);

}  // namespace ringlet
