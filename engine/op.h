#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/context.h"
#include "engine/errors.h"

namespace ringlet {

class OnnxGraph;
namespace traced {
struct Primitive;
}

// Says an op in ONNX's operators, and returns the name of its output. An input that was left out has an empty name.
using OnnxRule = std::function<std::string(OnnxGraph& graph, const std::vector<std::string>& inputs)>;

// One call of an op. Make it first, check the inputs, run the kernels, and return finish(). ops/relu.cpp is the
// shortest example.
class Op {
 public:
  // An optional input that is left out is an empty Tensor.
  Op(Context& cx, std::string name, std::vector<Tensor> inputs);
  ~Op();

  // An error that starts with the op's name.
  template <class... Values>
  Error error(fmt::format_string<Values...> message, Values&&... values) const {
    return bad_input("{}: {}", name_, fmt::format(message, std::forward<Values>(values)...));
  }

  // Throws unless the tensor has as many dimensions as `layout` has letters, if it has any, and this type, or else the
  // back end's storage type.
  void expect(const Tensor& tensor, std::string_view role, std::string_view layout = "",
              std::optional<DType> type = std::nullopt) const;

  // Adds a setting to the trace. A saved model opens only in a network whose ops have the same.
  void note(const std::string& attribute, std::vector<double> values);

  // Without a rule, export refuses the op.
  void export_as(OnnxRule rule);

  // For Ringlet's own ops: what this one is. A fused op goes on with each later part, its name, and its input's shape.
  // A part that `takes_last_input` has the op's last input as its second.
  void trace_as(const traced::Primitive& primitive);
  void trace_then(const std::string& name, const traced::Primitive& primitive, const Shape& input,
                  bool takes_last_input = false);

  // Tells the profile that the op is a product of its first two inputs. The gradient of each takes as much again.
  void note_multiply_adds(int64_t count) { flops_ = 2 * static_cast<double>(count); }

  // Records the op on the tape and in the trace. The closure should capture no more tensors than it reads: they stay
  // in memory until it has run. An op without a closure passes no gradient on.
  Tensor finish(Tensor output, Tape::Closure backward = nullptr);

  // Finishes an op that had nothing to do. It shows in the trace, and its input stands for its output.
  Tensor pass(const Tensor& input) { return finish(input); }

 private:
  struct Notes;

  Tape::Closure profiled(const Tensor& output, Tape::Closure backward) const;
  Tape::Closure guarded(Tape::Closure backward) const;
  std::string add_to_trace(const Shape& output) const;

  Context& cx_;
  std::string name_;
  std::vector<Tensor> inputs_;
  std::unique_ptr<Notes> notes_;
  double flops_ = 0;
};

}  // namespace ringlet
