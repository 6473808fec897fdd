// A forward pass as plain data, for whatever needs to know a network's structure.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/tensor.h"

namespace ringlet {

// A parameter goes by its own name, and an op's output by the op and its place in the trace: "conv2d_0".
struct TracedValue {
  std::string name;
  Shape shape;  // Empty where an optional input was left out.
};

using Attributes = std::map<std::string, std::vector<double>>;

struct TracedOp {
  std::string op;
  std::vector<TracedValue> inputs;
  TracedValue output;
  Attributes attributes;
};

using Trace = std::vector<TracedOp>;

}  // namespace ringlet
