#include "train/run/network.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/errors.h"

namespace ringlet {
namespace {

std::vector<Shape> parameter_shapes(const Model& model, const Problem& problem) {
  const std::unique_ptr<Module> network = model.build(problem);  // Its parameters have no memory yet.
  std::vector<Shape> shapes;
  for (const Parameter* parameter : network->parameters()) shapes.push_back(parameter->spec.shape);
  return shapes;
}

}  // namespace

int64_t parameter_count(const Module& network) {
  int64_t count = 0;
  for (const Parameter* parameter : network.parameters())
    count += parameter->role() == Parameter::Role::trained ? element_count(parameter->spec.shape) : 0;
  return count;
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
    if (parameter_shapes(model, wider) != parameter_shapes(model, problem)) continue;
    throw bad_input("--hidden {} is not for --model {}, which takes {} from it", fmt::join(problem.hidden, ","),
                    model.name, i == 0 ? "no width" : fmt::format("only the first {}", i));
  }
}

}  // namespace ringlet
