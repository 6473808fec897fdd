#pragma once

#include <string>
#include <vector>

#include "engine/context.h"

namespace ringlet {

struct Parameter;

// A network or a layer. Members register with their parent as they are constructed:
//
//   struct Net : Module {
//     Linear fc{this, "fc", {.in = {28, 28, 1}, .out = 10}};
//     Tensor forward(Context& cx, Tensor x) override { return fc(cx, x); }
//   };
class Module {
 public:
  Module() = default;
  Module(Module* parent, const std::string& name) : parent_(parent), prefix_(parent->prefix_ + name + ".") {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  virtual Tensor forward(Context& cx, Tensor x) = 0;
  Tensor operator()(Context& cx, Tensor x) { return forward(cx, std::move(x)); }

  // Its own and its members', in order of declaration.
  const std::vector<Parameter*>& parameters() const { return parameters_; }

 private:
  friend struct Parameter;

  Module* parent_ = nullptr;
  std::string prefix_;
  std::vector<Parameter*> parameters_;
};

// A named tensor that is saved with its module. It has no memory until training or loading gives it some.
struct Parameter {
  struct Spec {
    Shape shape;
    Shape file_shape;  // PyTorch's, if that differs. A stored [O, H, W, C] is saved in O, C, H, W order.
    float centre = 0;  // It starts uniformly within `spread` of `centre`.
    float spread = 0;
    std::vector<float> values;  // If given, it starts as these instead, in row-major order.
    bool trained = true;        // False for state such as a running mean, which the optimizer leaves alone.
  };

  Parameter(Module* owner, const std::string& local_name, Spec options);
  Parameter(const Parameter&) = delete;
  Parameter& operator=(const Parameter&) = delete;

  std::string name;  // "conv1.weight"
  Spec spec;
  Tensor value;  // What ops read.

  // For Ringlet's own use. What is loaded and saved: `value` itself, except in bf16 training. There it is f32, and
  // borrows the gradient's memory between steps, so that no rank needs room for all the master weights. Once training
  // has begun it is empty, until ShardedOptimizer::gather_exact().
  Tensor exact;
};

}  // namespace ringlet
