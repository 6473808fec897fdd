// To export an op of your own, write its rule here and list it in onnx_rule_for().
#include "io/model/onnx/rules.h"
#include "kernels/pool.h"

#include "engine/errors.h"
#include "io/model/torch_layout.h"

namespace ringlet {
namespace {

using Names = std::vector<std::string>;

OnnxGraph::Settings window_of(const TracedOp& op, const std::string& prefix = "") {
  const auto sizes = [&](const char* name) {
    const std::vector<double>& numbers = op.attributes.at(prefix + name);
    return Shape(numbers.begin(), numbers.end());
  };
  const Shape pad = sizes("pad");
  return {
      {"kernel_shape", sizes("window")}, {"strides", sizes("stride")}, {"pads", Shape{pad[0], pad[1], pad[0], pad[1]}}};
}

Names with_bias(Names inputs, const std::string& bias) {
  if (!bias.empty()) inputs.push_back(bias);
  return inputs;
}

std::string activated(OnnxGraph& graph, const TracedOp& op, const std::string& x) {
  return op.attributes.contains("relu") ? graph.apply("Relu", {x}) : x;
}

std::string conv2d(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  const std::string weight = graph.reshape(inputs[1], channels_first(op.inputs[1].shape));
  const std::string sums = graph.apply("Conv", with_bias({inputs[0], weight}, inputs[2]), window_of(op));
  const std::string y = activated(graph, op, sums);
  return op.attributes.contains("pool_window") ? graph.apply("MaxPool", {y}, window_of(op, "pool_")) : y;
}

std::string linear(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  const Shape& shape = op.inputs[1].shape;
  const std::string x = shape.size() > 2 ? graph.apply("Flatten", {inputs[0]}) : inputs[0];
  const std::string weight = graph.reshape(inputs[1], {shape[0], element_count(shape) / shape[0]});
  return activated(graph, op, graph.apply("Gemm", with_bias({x, weight}, inputs[2]), {{"transB", 1}}));
}

std::string max_pool(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  return graph.apply("MaxPool", inputs, window_of(op));
}

std::string avg_pool(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  OnnxGraph::Settings settings = window_of(op);
  settings["count_include_pad"] = 1;
  return graph.apply("AveragePool", inputs, settings);
}

// A matrix [to, from] whose row i takes the mean of output i's share of the inputs.
std::string averaging_matrix(OnnxGraph& graph, int64_t from, int64_t to) {
  std::vector<float> weights(to * from);
  for (int64_t i = 0; i < to; ++i) {
    const Span share = AvgPool::share(i, from, to);
    std::fill_n(&weights[i * from + share.begin], share.size(), 1 / static_cast<float>(share.size()));
  }
  return graph.constant({to, from}, weights);
}

// ONNX has no adaptive pooling. Where the windows are uneven or overlap, each channel x becomes rows * x * columns'.
std::string adaptive_avg_pool(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  const Extent from{op.inputs[0].shape[1], op.inputs[0].shape[2]};
  const Extent to{op.output.shape[1], op.output.shape[2]};
  if (to == from) return inputs[0];
  if (to == Extent(1)) return graph.apply("GlobalAveragePool", inputs);

  const std::string rows = averaging_matrix(graph, from.h, to.h);
  const std::string columns = graph.apply("Transpose", {averaging_matrix(graph, from.w, to.w)});
  return graph.apply("MatMul", {graph.apply("MatMul", {rows, inputs[0]}), columns});
}

std::string add(OnnxGraph& graph, const TracedOp& /*op*/, const Names& inputs) { return graph.apply("Add", inputs); }

std::string add_bias(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  const Shape& shape = op.output.shape;
  return graph.apply("Add", {inputs[0], shape.size() == 4 ? graph.reshape(inputs[1], {shape[3], 1, 1}) : inputs[1]});
}

std::string relu(OnnxGraph& graph, const TracedOp& /*op*/, const Names& inputs) { return graph.apply("Relu", inputs); }

std::string dropout(OnnxGraph& /*graph*/, const TracedOp& /*op*/, const Names& inputs) { return inputs[0]; }

}  // namespace

OnnxRule onnx_rule_for(const std::string& op) {
  static const std::map<std::string, OnnxRule> rules{{"adaptive_avg_pool", adaptive_avg_pool},
                                                     {"add", add},
                                                     {"add_bias", add_bias},
                                                     {"avg_pool", avg_pool},
                                                     {"conv2d", conv2d},
                                                     {"dropout", dropout},
                                                     {"linear", linear},
                                                     {"max_pool", max_pool},
                                                     {"relu", relu}};
  if (!rules.contains(op)) throw bad_input("the op \"{}\" has no ONNX rule; add one to io/model/onnx/rules.cpp", op);
  return rules.at(op);
}

}  // namespace ringlet
