// Updates of the weights.
#pragma once

#include "kernels/family.h"
#include "kernels/step.h"

namespace ringlet {

// PyTorch's SGD: g += decay w;  velocity = momentum velocity + g;  w -= rate velocity.
// Nesterov's looks ahead: w -= rate (g + momentum velocity).
struct Sgd {
  float momentum = 0;
  float weight_decay = 0;
  bool nesterov = false;
};

// PyTorch's Adam: g += decay w;  m = b1 m + (1 - b1) g;  v = b2 v + (1 - b2) g^2;
// w -= rate / (1 - b1^t) m / (sqrt(v / (1 - b2^t)) + epsilon). Decoupled (AdamW): w *= 1 - rate decay instead of g +=.
struct Adam {
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  bool decoupled = false;
};

// What every optimizer kernel works on: ranges of equal length in the flat buffers.
struct Update {
  View weights;
  View gradients;
  const StepState* state = nullptr;
  // If set, gradients are first scaled by min(1, max_norm / (sqrt(*squared_norm) + 1e-6)). In device memory.
  const float* squared_norm = nullptr;
  float max_norm = 0;
  View working;  // If set, also gets the new weights, rounded to bf16.
  float rate_scale = 1;

  constexpr float rate() const { return rate_scale * state->learning_rate; }
};

struct OptimizerKernels : Family {
  // Moments start at zero. Without momentum there is no velocity.
  virtual void sgd(const Sgd& sgd, const Update& update, View velocity) = 0;
  virtual void adam(const Adam& adam, const Update& update, View m, View v) = 0;
};

}  // namespace ringlet
