// How a network is trained.
#pragma once

#include <cstdint>

#include "kernels/shapes.h"

namespace ringlet {

enum class Rule { sgd, adam, adamw };
enum class Decay { constant, cosine };

// The learning rate is not here: it changes from step to step, and comes with Context::begin_step.
struct OptimizerSettings {
  Rule rule = Rule::adam;
  float momentum = 0;  // For SGD.
  float weight_decay = 0;
  float clip_norm = 0;         // The largest norm of the whole gradient; 0 for no clipping.
  bool nesterov = false;       // For SGD with momentum.
  bool decays_vectors = true;  // Else norms and biases have no weight decay.
};

// Settings that train a network well when no flag says otherwise.
struct Recipe {
  int64_t batch_size = 128;
  int64_t epochs = 1;
  double learning_rate = 1e-3;
  Decay decay = Decay::cosine;
  OptimizerSettings optimizer;
  int64_t least_steps = 0;  // A small data set gets as many more epochs as this takes.
  float label_smoothing = 0;
  Augmentation augmentation;
};

}  // namespace ringlet
