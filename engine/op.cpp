#include "engine/op.h"

#include <fmt/ranges.h>

#include "engine/profile.h"
#include "engine/trace.h"
#include "kernels/backend.h"
#include "kernels/profiler_range.h"

namespace ringlet {
namespace {

// "conv2d conv1", for an op that reads the parameter "conv1.weight".
std::string with_layer(const std::string& op, const std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    if (!input.name.empty()) return op + " " + input.name.substr(0, input.name.rfind('.'));
  }
  return op;
}

double bytes_of(const Tensor& tensor) { return static_cast<double>(tensor.view().bytes()); }

}  // namespace

// For those who watch the op: Nsight, the profile and the trace.
struct Op::Notes {
  ProfilerRange range;
  Profile::Scope scope;
  Attributes attributes;
};

Op::Op(Context& cx, std::string name, std::vector<Tensor> inputs)
    : cx_(cx),
      name_(std::move(name)),
      inputs_(std::move(inputs)),
      notes_(new Notes{ProfilerRange(name_.c_str()), {cx.profile, with_layer(name_, inputs_), {}, "forward"}}) {
  for (const Tensor& input : inputs_) {
    if (!input.gradient || !input.gradient->on_weights_needed) continue;
    const Profile::Scope wait(cx.profile, Profile::kCommunication);
    input.gradient->on_weights_needed();
  }
}

Op::~Op() = default;

void Op::expect(const Tensor& tensor, std::string_view role, std::string_view layout, std::optional<DType> type) const {
  if (!tensor) throw error("{} is an empty Tensor; give each layer its parent, and the network its Weights", role);
  if (const DType expected = type.value_or(cx_.backend().storage()); tensor.type() != expected) {
    throw error("{} must be {}, not {}", role, to_string(expected), to_string(tensor.type()));
  }
  if (!layout.empty() && tensor.shape().size() != layout.size()) {
    throw error("{} must be [{}], not {}", role, fmt::join(layout, ", "), to_string(tensor.shape()));
  }
}

void Op::note(const std::string& attribute, std::vector<double> values) {
  notes_->attributes[attribute] = std::move(values);
}

// Counts the work of the forward pass, and returns a closure that times the backward pass.
Tape::Closure Op::profiled(const Tensor& output, Tape::Closure backward) const {
  Work forward{.flops = flops_, .bytes = bytes_of(output)};
  Work reverse{.bytes = bytes_of(output)};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    forward.bytes += bytes_of(inputs_[i]);
    if (!inputs_[i].gradient) continue;
    reverse.bytes += bytes_of(inputs_[i]);
    if (flops_ == 0 || i > 1) continue;
    reverse.flops += flops_;
    reverse.bytes += bytes_of(inputs_.at(1 - i));  // A factor's gradient reads the other factor.
  }
  notes_->scope.add(forward);

  return [profile = cx_.profile, name = with_layer(name_, inputs_), reverse,
          backward = std::move(backward)](const Backward& grad) {
    const Profile::Scope scope(profile, name, reverse, "backward");
    backward(grad);
  };
}

Tensor Op::finish(Tensor output, Tape::Closure backward) {
  if (cx_.profile != nullptr) cx_.backend().synchronize();  // A GPU's error is thrown here, not from the destructor.
  if (cx_.profile != nullptr && backward) backward = profiled(output, std::move(backward));
  if (cx_.trace != nullptr) {
    output.name = fmt::format("{}_{}", name_, cx_.trace->size());
    TracedOp traced{.op = name_, .output = {output.name, output.shape()}, .attributes = notes_->attributes};
    for (const Tensor& input : inputs_) traced.inputs.push_back({input.name, input.shape()});
    cx_.trace->push_back(std::move(traced));
  }
  if (cx_.training() && backward) cx_.tape_->record(inputs_, output, std::move(backward));
  return output;
}

}  // namespace ringlet
