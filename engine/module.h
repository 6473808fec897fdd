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
  Module(Module* parent, const std::string& name);  // An empty name adds nothing to those of its parameters.
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  virtual Tensor forward(Context& cx, Tensor x) = 0;
  Tensor operator()(Context& cx, Tensor x);

  // In order of declaration.
  const std::vector<Module*>& children() const { return children_; }
  const std::vector<Parameter*>& parameters() const { return parameters_; }  // Its own and all its descendants'.

  // Keeps training from changing any of those. Call it before they have memory, as in a constructor.
  void freeze();

  // Rewrites loaded weights so that inference takes fewer passes. They cannot be trained afterwards.
  virtual void fold();

  Mode mode = Mode::training;  // In evaluation mode, it and all that it calls run so, whatever the context's mode.

 protected:
  bool is_held_in_evaluation() const;  // By its own mode, or by one of its parents'.
  void adopt(Module& network);         // As a child, whose parameters keep their names.

 private:
  friend struct Parameter;

  Module* parent_ = nullptr;
  std::string prefix_;
  std::vector<Module*> children_;
  std::vector<Parameter*> parameters_;
};

// A named tensor that is saved with its module. It has no memory until training or loading gives it some.
struct Parameter {
  // Only a trained parameter has a gradient and moments. A statistic, such as a running mean, is written by ops, and is
  // f32 in any precision.
  enum class Role { trained, frozen, statistic };

  struct Spec {
    Shape shape;
    Shape file_shape;  // PyTorch's, if that differs. A stored [O, H, W, C] is saved in O, C, H, W order.
    float centre = 0;  // It starts uniformly within `spread` of `centre`.
    float spread = 0;
    std::vector<float> values;          // If given, it starts as these instead, in row-major order.
    bool trained = true;                // Else frozen.
    bool statistic = false;             // Neither.
    float rate_scale = 1;               // Multiplies the learning rate.
    std::optional<float> weight_decay;  // Replaces the optimizer's.
  };

  // With no owner it is left out, as a layer's bias may be, and `value` stays empty.
  Parameter(Module* owner, const std::string& local_name, Spec options);
  Parameter(const Parameter&) = delete;
  Parameter& operator=(const Parameter&) = delete;

  Role role() const { return spec.statistic ? Role::statistic : spec.trained ? Role::trained : Role::frozen; }

  std::string name;  // "conv1.weight"
  Spec spec;
  Tensor value;  // What ops read.

  // For Ringlet's own use. What is loaded: `value` itself, or the f32 values that it is rounded from. Empty once an
  // optimizer has divided those among the ranks.
  Tensor exact;
};

}  // namespace ringlet
