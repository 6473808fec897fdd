// A forward pass as plain data, for whatever needs to know a network's structure.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "engine/model.h"
#include "engine/op.h"
#include "kernels/geometry.h"

namespace ringlet {

// What a trace is made of. A fused op appears as its parts, so no reader has to know a fusion.
namespace traced {

struct Own {  // An op that is none of the others.
  OnnxRule onnx_rule;
};
struct Conv2d {
  Window window;
};
struct MaxPool {
  Window window;
};
struct AvgPool {
  Window window;
};
struct Dropout {
  float rate = 0;
};
struct BatchNorm {  // With its running statistics.
  float epsilon = 0;
};
struct Normalize {
  Normalization normalization;
};
struct AdaptiveAvgPool {};
struct Linear {};
struct Add {};
struct AddBias {};
struct Relu {};

struct Primitive : std::variant<Own, Conv2d, MaxPool, AvgPool, Dropout, BatchNorm, Normalize, AdaptiveAvgPool, Linear,
                                Add, AddBias, Relu> {
  using variant::variant;
};

}  // namespace traced

// A parameter goes by its own name, and an op's output by the op and its place in the trace: "conv2d_0".
struct TracedValue {
  std::string name;
  Shape shape;  // Empty where an optional input was left out.
};

using Attributes = std::map<std::string, std::vector<double>>;

struct TracedOp {
  std::string op;
  traced::Primitive primitive;
  std::vector<TracedValue> inputs;
  TracedValue output;
  Attributes attributes;  // The primitive's settings, or what Op::note was told. To show and compare, not to decode.
};

struct Trace {
  TracedValue input;
  std::vector<TracedOp> ops;
  TracedValue output;
};

// Of one blank sample in evaluation mode, on this rank alone.
Trace trace_of(const Context& cx, Module& network, const Problem& problem);

Attributes attributes_of(const traced::Primitive& primitive);

}  // namespace ringlet
