#include "engine/op.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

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
  std::vector<TracedOp> parts;
};

Op::Op(Context& cx, std::string name, std::vector<Tensor> inputs)
    : cx_(cx),
      name_(std::move(name)),
      inputs_(std::move(inputs)),
      notes_(
          new Notes{ProfilerRange(name_.c_str()), {cx.profile, with_layer(name_, inputs_), {}, "forward"}, {{name_}}}) {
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
  notes_->parts.back().attributes[attribute] = std::move(values);
}

void Op::export_as(OnnxRule rule) { notes_->parts.back().primitive = traced::Own{std::move(rule)}; }

void Op::trace_as(const traced::Primitive& primitive) { notes_->parts.back().primitive = primitive; }

void Op::trace_then(const std::string& name, const traced::Primitive& primitive, const Shape& input,
                    bool takes_last_input) {
  notes_->parts.back().output.shape = input;
  notes_->parts.push_back({name, primitive});
  if (takes_last_input) notes_->parts.back().inputs = {{inputs_.back().name, inputs_.back().shape()}};
}

// Returns the output's name.
std::string Op::add_to_trace(const Shape& output) const {
  std::vector<TracedValue> values;
  values.reserve(inputs_.size());
  for (const Tensor& input : inputs_) values.push_back({input.name, input.shape()});
  for (const TracedOp& part : notes_->parts) values.resize(values.size() - part.inputs.size());
  notes_->parts.back().output.shape = output;
  for (TracedOp& part : notes_->parts) {
    part.output.name = fmt::format("{}_{}", part.op, cx_.trace->size());
    part.inputs.insert(part.inputs.begin(), values.begin(), values.end());
    values = {part.output};
    part.attributes.merge(attributes_of(part.primitive));
    cx_.trace->push_back(part);
  }
  return values.front().name;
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

// Slots that are not wanted still have no rows, but they point at memory, which must stay as it is.
Tape::Closure Op::guarded(Tape::Closure backward) const {
  int64_t largest = 1;
  for (const Tensor& input : inputs_) largest = std::max(largest, input.view().stored());
  return [name = name_, largest, backward = std::move(backward)](Backward grad) {
    const std::vector<float> marks(largest, 7);
    const Tensor decoy(grad.pool(), {largest}, DType::f32);
    decoy.upload(marks);
    grad.unwanted_.view.data = decoy.view().data;
    backward(grad);
    if (decoy.download() != marks) throw failure("check_gradient: {} writes to a slot that is not wanted()", name);
  };
}

Tensor Op::finish(Tensor output, Tape::Closure backward) {
  if (cx_.profile != nullptr) cx_.backend().synchronize();  // A GPU's error is thrown here, not from the destructor.
  if (cx_.trace != nullptr) output.name = add_to_trace(output.shape());
  if (!cx_.has_tape() || !backward) return output;

  if (cx_.profile != nullptr) backward = profiled(output, std::move(backward));
  if (cx_.guards_slots) backward = guarded(std::move(backward));
  cx_.tape_->record(inputs_, output, [sum = cx_.rank_sum, backward = std::move(backward)](Backward grad) {
    grad.rank_sum_ = sum;
    backward(grad);
  });
  return output;
}

}  // namespace ringlet
