#include "io/model/onnx/export.h"

#include <algorithm>
#include <limits>

#include "engine/errors.h"
#include "engine/trace.h"
#include "io/data/byte_store.h"
#include "io/model/onnx/rules.h"
#include "io/model/torch_layout.h"
#include "io/output_file.h"
#include "onnx.pb.h"

namespace ringlet {
namespace {

namespace pb = proto::onnx;

// Old enough for any runtime in use, and new enough for a Gemm without a bias.
constexpr int64_t kOpset = 13;
constexpr int64_t kIrVersion = 7;

// The graph's names for the values of a trace. A parameter joins the graph when an op first reads it.
class Values {
 public:
  Values(OnnxGraph& graph, const Module& network) : graph_(graph), parameters_(network.parameters()) {}

  void define(const std::string& traced, const std::string& name) { names_[traced] = name; }

  std::string find(const TracedValue& value, const std::string& reader) {
    if (value.shape.empty()) return "";
    if (names_.contains(value.name)) return names_.at(value.name);
    const auto parameter = std::ranges::find(parameters_, value.name, &Parameter::name);
    if (parameter == parameters_.end()) {
      throw bad_input(
          "{} takes a tensor {} that is not the input, a parameter or an op's output, so ONNX cannot name it", reader,
          to_string(value.shape));
    }
    return names_[value.name] = graph_.parameter(**parameter);
  }

 private:
  OnnxGraph& graph_;
  const std::vector<Parameter*>& parameters_;
  std::map<std::string, std::string> names_;
};

// What TableEncoding::value_of() does, as nodes of the graph.
std::string in_target_units(OnnxGraph& graph, const std::string& output, const TableEncoding& table) {
  const auto scalar = [&](double number) { return graph.constant({}, {static_cast<float>(number)}); };
  const std::string scaled = graph.apply("Mul", {output, scalar(table.target.deviation)});
  const std::string value = graph.apply("Add", {scaled, scalar(table.target.mean)});
  return table.log_target ? graph.apply("Exp", {value}) : value;
}

void build_graph(OnnxGraph& graph, const Context& cx, Module& network, const ModelDescription& description) {
  const Problem& problem = description.problem;
  const std::string output_name = problem.is_regression() ? "value" : "logits";
  const auto [input, ops, output] = trace_of(cx, network, problem);

  for (const std::string& taken : {input.name, output_name}) {
    if (std::ranges::count(network.parameters(), taken, &Parameter::name) == 0) continue;
    throw bad_input("a parameter is named \"{}\", which the ONNX graph needs for itself; rename it", taken);
  }

  Values values(graph, network);
  values.define(input.name, graph.input(input.name, channels_first(input.shape)));
  for (const TracedOp& op : ops) {
    std::vector<std::string> inputs;
    inputs.reserve(op.inputs.size());
    for (const TracedValue& value : op.inputs) inputs.push_back(values.find(value, op.op));
    values.define(op.output.name, add_to_onnx(graph, op, inputs));
  }

  std::string result = values.find(output, "the output");
  if (problem.is_regression() && description.table) result = in_target_units(graph, result, *description.table);
  graph.output(result, output_name, channels_first(output.shape));
}

// These fields come first in the file.
pb::Model signed_model() {
  pb::Model model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("Ringlet");
  return model;
}

}  // namespace

bool is_exported_onnx(const std::filesystem::path& path) {
  const std::string signature = signed_model().SerializeAsString();
  return InputFile(path).start(std::ssize(signature)) == signature;
}

void export_onnx(const std::filesystem::path& path, const Context& cx, Module& network,
                 const ModelDescription& description) {
  pb::Model model = signed_model();
  model.add_opset_import()->set_version(kOpset);
  for (const auto& [key, value] : to_metadata(description)) {
    // These are for the model file's readers. The graph normalises by itself.
    if (key == "format" || key == "network" || key == "seen_rows" || key == "normalization") continue;
    pb::Model::Property& property = *model.add_metadata_props();
    property.set_key(key);
    property.set_value(value);
  }
  model.mutable_graph()->set_name(description.model);
  OnnxGraph graph(*model.mutable_graph());
  build_graph(graph, cx, network, description);

  if (model.ByteSizeLong() > std::numeric_limits<int32_t>::max()) {
    throw bad_input("an ONNX file holds at most 2 GiB, and this model takes {} bytes", model.ByteSizeLong());
  }
  AtomicFile file(path);
  file.write(model.SerializeAsString());
  file.commit();
}

}  // namespace ringlet
