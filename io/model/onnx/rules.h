#pragma once

#include <string>
#include <vector>

#include "engine/trace.h"
#include "io/model/onnx/graph.h"

namespace ringlet {

// Says one of our ops in ONNX's operators, and returns its output. `inputs` are the graph's names for op.inputs, empty
// where an optional one was left out.
using OnnxRule = std::string (*)(OnnxGraph& graph, const TracedOp& op, const std::vector<std::string>& inputs);

// Refuses an op that has none.
OnnxRule onnx_rule_for(const std::string& op);

}  // namespace ringlet
