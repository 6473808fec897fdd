#include "engine/op.h"

#include <fmt/ranges.h>

#include <array>

namespace ringlet {

Op::Op(Context& cx, std::string name, std::vector<Tensor> inputs)
    : cx_(cx), name_(std::move(name)), inputs_(std::move(inputs)) {
  for (const Tensor& input : inputs_) {
    if (input.gradient && input.gradient->on_weights_needed) input.gradient->on_weights_needed();
  }
}

void Op::expect(const Tensor& tensor, std::string_view role, std::string_view layout, std::optional<DType> type) const {
  constexpr std::array kTypeNames{"f32", "bf16", "i32", "u8"};
  if (!tensor) throw error("{} is an empty Tensor; a module's weights get their memory from Parameters", role);
  if (const DType expected = type.value_or(cx_.backend().storage()); tensor.type() != expected) {
    throw error("{} must be {}, not {}", role, kTypeNames[static_cast<int>(expected)],
                kTypeNames[static_cast<int>(tensor.type())]);
  }
  if (!layout.empty() && tensor.shape().size() != layout.size()) {
    throw error("{} must be [{}], not {}", role, fmt::join(layout, ", "), to_string(tensor.shape()));
  }
}

void Op::note(const std::string& attribute, std::vector<double> values) { attributes_[attribute] = std::move(values); }

Tensor Op::finish(Tensor output, Tape::Closure backward) {
  if (cx_.trace != nullptr) {
    output.name = fmt::format("{}_{}", name_, cx_.trace->size());
    TracedOp traced{.op = name_, .output = {output.name, output.shape()}, .attributes = attributes_};
    for (const Tensor& input : inputs_) traced.inputs.push_back({input.name, input.shape()});
    cx_.trace->push_back(std::move(traced));
  }
  if (cx_.training() && backward) cx_.tape_->record(inputs_, output, std::move(backward));
  return output;
}

}  // namespace ringlet
