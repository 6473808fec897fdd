#include "train/run/network.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "engine/errors.h"
#include "io/cells.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

class Normalized final : public Module {
 public:
  Normalized(const Model& model, Problem problem) : normalization_(std::exchange(problem.normalization, {})) {
    problem.channels = std::ssize(normalization_.mean);
    network_ = model.build(problem);
    adopt(*network_);
  }

  Tensor forward(Context& cx, Tensor x) override { return (*network_)(cx, normalize(cx, x, normalization_)); }

 private:
  Normalization normalization_;
  std::unique_ptr<Module> network_;
};

// A whole name if there is one, such as "layer1". Else a start that splits no number: "conv" for conv1 and conv2, but
// never "features.1" for features.10.
std::vector<Parameter*> parameters_named(const Module& network, const std::string& layer) {
  std::vector<Parameter*> whole;
  std::vector<Parameter*> begun;
  for (Parameter* parameter : network.parameters()) {
    if (layer.empty() || !parameter->name.starts_with(layer)) continue;
    const char next = parameter->name.c_str()[layer.size()];
    if (next == '.' || next == '\0') whole.push_back(parameter);
    if (!absl::ascii_isdigit(next) || !absl::ascii_isdigit(layer.back())) begun.push_back(parameter);
  }
  return whole.empty() ? begun : whole;
}

std::string layer_of(const Parameter& parameter) { return parameter.name.substr(0, parameter.name.rfind('.')); }

}  // namespace

std::unique_ptr<Module> build_network(const Model& model, const Problem& problem) {
  return problem.normalization.mean.empty() ? model.build(problem) : std::make_unique<Normalized>(model, problem);
}

std::unique_ptr<Module> with_frozen(std::unique_ptr<Module> network, const std::vector<std::string>& layers) {
  for (const std::string& layer : layers) {
    const std::vector<Parameter*> named = parameters_named(*network, layer);
    for (Parameter* parameter : named) parameter->spec.trained = false;
    if (!named.empty()) continue;
    std::vector<std::string> known;
    for (const Parameter* parameter : network->parameters()) known.push_back(layer_of(*parameter));
    known.erase(std::unique(known.begin(), known.end()), known.end());
    throw bad_input("--freeze: no layer's name starts with {}; there are {}", in_quotes(layer), first_few(known));
  }
  return network;
}

int64_t parameter_count(const Module& network, Parameter::Role role) {
  int64_t count = 0;
  for (const Parameter* parameter : network.parameters())
    count += parameter->role() == role ? element_count(parameter->spec.shape) : 0;
  return count;
}

std::vector<Shape> file_shapes(const Model& model, const Problem& problem) {
  const std::unique_ptr<Module> network = build_network(model, problem);  // Its parameters have no memory yet.
  std::vector<Shape> shapes;
  for (const Parameter* parameter : network->parameters()) shapes.push_back(parameter->spec.file_shape);
  return shapes;
}

std::vector<std::string> op_lines(const Trace& trace) {
  std::vector<std::string> lines;
  for (const TracedOp& op : trace.ops) {
    std::vector<std::string> parts;
    for (const auto& [name, shape] : op.inputs) {
      if (!shape.empty()) parts.push_back(fmt::format("{} {}", name.empty() ? "input" : name, fmt::join(shape, "x")));
    }
    for (const auto& [name, numbers] : op.attributes) {
      if (!std::holds_alternative<traced::Dropout>(op.primitive))
        parts.push_back(fmt::format("{}={}", name, fmt::join(numbers, "x")));
    }
    lines.push_back(fmt::format("{}({})", op.op, fmt::join(parts, ", ")));
  }
  return lines;
}

std::vector<float> dropout_rates(const Trace& trace) {
  std::vector<float> rates;
  for (const TracedOp& op : trace.ops) {
    if (const auto* dropout = std::get_if<traced::Dropout>(&op.primitive)) rates.push_back(dropout->rate);
  }
  return rates;
}

void require_same_ops(const std::string& file, const std::vector<std::string>& saved,
                      const std::vector<std::string>& ops, std::string_view advice) {
  if (saved.empty() || saved == ops) return;
  const auto [theirs, ours] = std::ranges::mismatch(saved, ops);
  throw bad_input("{} is of another network: it has {} where this one has {}; {}", file,
                  theirs == saved.end() ? "no more ops" : *theirs, ours == ops.end() ? "no more ops" : *ours, advice);
}

void require_use_of_hidden(const Model& model, const Problem& problem) {
  for (size_t i = 0; i < problem.hidden.size(); ++i) {
    Problem wider = problem;
    wider.hidden[i] *= 2;
    if (file_shapes(model, wider) != file_shapes(model, problem)) continue;
    throw bad_input("--hidden {} is not for --model {}, which takes {} from it", fmt::join(problem.hidden, ","),
                    model.name, i == 0 ? "no width" : fmt::format("only the first {}", i));
  }
}

void require_divisible_batch(const Module& network) {
  if (const auto* norm = dynamic_cast<const BatchNorm*>(&network); norm != nullptr && norm->learns()) {
    throw bad_input(
        "--accumulate would change the result: the batch norm {} needs the whole batch at once for its statistics; "
        "take "
        "a smaller --batch-size or more ranks, or --freeze every batch norm",
        layer_of(norm->weight));
  }
  for (const Module* child : network.children()) require_divisible_batch(*child);
}

}  // namespace ringlet
