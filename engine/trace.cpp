#include "engine/trace.h"

namespace ringlet {
namespace {

std::vector<double> numbers_of(Extent extent) { return {static_cast<double>(extent.h), static_cast<double>(extent.w)}; }

}  // namespace

Trace trace_of(const Context& cx, Module& network, const Problem& problem) {
  Trace trace{.input = {"input", problem.input(1)}};
  Context probe = cx.for_inference();
  probe.trace = &trace.ops;
  probe.rank_sum = {};
  probe.begin_step({.samples = 1});
  Tensor input = probe.zeros(trace.input.shape);
  input.name = trace.input.name;
  const Tensor output = network(probe, input);
  trace.output = {output.name, output.shape()};
  return trace;
}

Attributes attributes_of(const traced::Primitive& primitive) {
  const auto settings = [](const auto& op) -> Attributes {
    if constexpr (requires { op.window; }) {
      const auto& [size, stride, pad] = op.window;
      return {{"window", numbers_of(size)}, {"stride", numbers_of(stride)}, {"pad", numbers_of(pad)}};
    }
    if constexpr (requires { op.rate; }) return {{"rate", {op.rate}}};
    if constexpr (requires { op.epsilon; }) return {{"epsilon", {op.epsilon}}};
    if constexpr (requires { op.normalization; }) {
      const auto& [mean, deviation] = op.normalization;
      return {{"mean", {mean.begin(), mean.end()}}, {"deviation", {deviation.begin(), deviation.end()}}};
    }
    return {};
  };
  return std::visit(settings, primitive);
}

}  // namespace ringlet
