// Losses. Each forward pass also adds to the running metrics.
#pragma once

#include "kernels/family.h"
#include "kernels/step.h"

namespace ringlet {

// loss = sum over labelled rows of -log softmax(logits)[label], divided by state->samples.
// With smoothing, that share of the label is spread evenly over all classes. A row is correct if its label is the first
// of its largest logits.
struct CrossEntropy {
  View logits;
  View labels;  // i32, rows x 1.
  const StepState* state = nullptr;
  float smoothing = 0;

  constexpr float spread() const { return smoothing / static_cast<float>(logits.cols); }  // What every class gets.
};

// loss = sum over rows with a target of (output - target)^2, divided by state->samples. No row counts as correct.
struct Mse {
  View outputs;  // rows x 1.
  View targets;  // f32, rows x 1.
  const StepState* state = nullptr;
};

struct LossKernels : Family {
  virtual int64_t workspace_bytes(View logits) const = 0;
  virtual void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) = 0;
  virtual void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) = 0;
  virtual void mse_forward(const Mse& batch, View loss, Metrics* metrics) = 0;
  virtual void mse_backward(const Mse& batch, View dloss, Slot doutputs) = 0;
};

}  // namespace ringlet
