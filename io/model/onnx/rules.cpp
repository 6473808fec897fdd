#include "io/model/onnx/rules.h"

#include "engine/errors.h"
#include "io/model/torch_layout.h"
#include "kernels/pool.h"

namespace ringlet {
namespace {

using Names = std::vector<std::string>;

OnnxGraph::Settings settings_of(const Window& window, OnnxGraph::Settings more = {}) {
  const auto& [size, stride, pad] = window;
  more.insert({{"kernel_shape", Shape{size.h, size.w}},
               {"strides", Shape{stride.h, stride.w}},
               {"pads", Shape{pad.h, pad.w, pad.h, pad.w}}});
  return more;
}

Names with_bias(Names inputs, const std::string& bias) {
  if (!bias.empty()) inputs.push_back(bias);
  return inputs;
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

// A rule for each primitive. A missing one does not compile.
struct OnnxRules {
  OnnxGraph& graph;
  const TracedOp& op;
  const Names& inputs;

  std::string operator()(const traced::Own& own) const {
    if (!own.onnx_rule) throw bad_input("the op \"{}\" has no ONNX rule; give it one with Op::export_as", op.op);
    return own.onnx_rule(graph, inputs);
  }

  std::string operator()(const traced::Conv2d& conv) const {
    const std::string weight = graph.reshape(inputs[1], channels_first(op.inputs[1].shape));
    return graph.apply("Conv", with_bias({inputs[0], weight}, inputs[2]), settings_of(conv.window));
  }

  std::string operator()(traced::Linear /*unused*/) const {
    const Shape& shape = op.inputs[1].shape;
    const std::string x = shape.size() > 2 ? graph.apply("Flatten", {inputs[0]}) : inputs[0];
    const std::string weight = graph.reshape(inputs[1], {shape[0], element_count(shape) / shape[0]});
    return graph.apply("Gemm", with_bias({x, weight}, inputs[2]), {{"transB", 1}});
  }

  std::string operator()(const traced::MaxPool& pool) const {
    return graph.apply("MaxPool", inputs, settings_of(pool.window));
  }

  std::string operator()(const traced::AvgPool& pool) const {
    return graph.apply("AveragePool", inputs, settings_of(pool.window, {{"count_include_pad", 1}}));
  }

  // ONNX has no adaptive pooling. Where the windows are uneven or overlap, each channel x becomes rows * x * columns'.
  std::string operator()(traced::AdaptiveAvgPool /*unused*/) const {
    const Extent from{op.inputs[0].shape[1], op.inputs[0].shape[2]};
    const Extent to{op.output.shape[1], op.output.shape[2]};
    if (to == from) return inputs[0];
    if (to == Extent(1)) return graph.apply("GlobalAveragePool", inputs);

    const std::string rows = averaging_matrix(graph, from.h, to.h);
    const std::string columns = graph.apply("Transpose", {averaging_matrix(graph, from.w, to.w)});
    return graph.apply("MatMul", {graph.apply("MatMul", {rows, inputs[0]}), columns});
  }

  std::string operator()(const traced::BatchNorm& norm) const {
    return graph.apply("BatchNormalization", {inputs.begin(), inputs.begin() + 5}, {{"epsilon", double{norm.epsilon}}});
  }

  // Broadcasting makes a grey image a colour one.
  std::string operator()(const traced::Normalize& normalize) const {
    const auto& [mean, deviation] = normalize.normalization;
    const Shape shape{std::ssize(mean), 1, 1};
    const std::string centred = graph.apply("Sub", {inputs[0], graph.constant(shape, mean)});
    return graph.apply("Div", {centred, graph.constant(shape, deviation)});
  }

  std::string operator()(traced::AddBias /*unused*/) const {
    const Shape& shape = op.output.shape;
    return graph.apply("Add", {inputs[0], shape.size() == 4 ? graph.reshape(inputs[1], {shape[3], 1, 1}) : inputs[1]});
  }

  std::string operator()(traced::Add /*unused*/) const { return graph.apply("Add", inputs); }
  std::string operator()(traced::Relu /*unused*/) const { return graph.apply("Relu", inputs); }
  std::string operator()(traced::Dropout /*unused*/) const { return inputs[0]; }
};

}  // namespace

std::string add_to_onnx(OnnxGraph& graph, const TracedOp& op, const Names& inputs) {
  return std::visit(OnnxRules{graph, op, inputs}, op.primitive);
}

}  // namespace ringlet
