// Element by element, on views of one shape and pitch. An output may be one of the inputs.
#pragma once

#include "kernels/family.h"
#include "kernels/step.h"

namespace ringlet {

// Zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate). See dropout_bits().
struct Dropout {
  float rate = 0;
  uint32_t op = 0;      // Tells the random ops of one step apart.
  int64_t samples = 0;  // The view's rows divide evenly among this many samples.
};

struct ElementwiseKernels : Family {
  virtual void convert(View x, View y) = 0;  // From f32 to bf16, rounding to nearest even, or back.
  virtual void add(View a, View b, View sum) = 0;
  virtual void bias_act(View x, View bias, Act act, View y) = 0;  // The bias is optional. ReLU lets NaN through.
  virtual void relu_backward(View y, View dy, Slot dx) = 0;       // dx = y <= 0 ? 0 : dy
  virtual void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) = 0;  // Its own backward.
};

}  // namespace ringlet
