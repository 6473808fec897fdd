// The differentiable operations. Each has a file with its checks, its forward pass and its backward pass.
// Images are [N, H, W, C]. A bias may be an empty Tensor.
#pragma once

#include "engine/model.h"

namespace ringlet {

// A square or rectangular pooling window. With no stride given, windows lie side by side.
struct Pooling {
  Extent window = 0;
  Extent stride = 0;
  Extent pad = 0;
};

struct ConvOptions {
  Extent stride = 1;
  Extent pad = 0;
  Act act = Act::none;
  Pooling pool;  // A max-pool after the activation, if it has a window.
};

// The weight is [filters, height, width, C].
Tensor conv2d(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options = {});

// Takes [N, ...] and a weight [outputs, ...] with the same trailing sizes to [N, outputs]: images need no flattening.
Tensor linear(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, Act act = Act::none);

struct NormOptions {
  Act act = Act::none;
  float epsilon = 1e-5F;
  float momentum = 0.1F;  // How far the running statistics move in a step.
  bool frozen = false;    // Uses them in training mode too, and leaves them as they are.
};

// act(batch_norm(x) + residual), along the last dimension; the residual may be empty. In training mode the statistics
// are those of the global batch's valid rows, so every rank must call it. The running ones are f32.
Tensor batch_norm(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_variance, const Tensor& residual = {}, const NormOptions& options = {});

Tensor max_pool(Context& cx, const Tensor& x, const Pooling& pooling);
Tensor avg_pool(Context& cx, const Tensor& x, const Pooling& pooling);
Tensor adaptive_avg_pool(Context& cx, const Tensor& x, Extent size);

Tensor add(Context& cx, const Tensor& a, const Tensor& b);
Tensor add_bias(Context& cx, const Tensor& x, const Tensor& bias);  // Along the last dimension.
Tensor relu(Context& cx, const Tensor& x);
Tensor dropout(Context& cx, const Tensor& x, float rate);  // The identity in evaluation mode.

// The softmax cross-entropy of logits [N, classes], summed over the rows and divided by the step's global sample
// count. Labels are i32 [N, 1], each below `classes` or kNoLabel. Also adds to the context's metrics.
// The share `smoothing` of each label is spread evenly over all classes.
Tensor cross_entropy(Context& cx, const Tensor& logits, const Tensor& labels, float smoothing = 0);

// The squared errors of outputs [N, 1], summed over the rows and divided by the step's global sample count. Targets are
// f32 [N, 1], each a number or kNoTarget. Also adds to the context's metrics.
Tensor mse(Context& cx, const Tensor& outputs, const Tensor& targets);

// u8 images to floats from 0 to 1, resized to `size`. With `picks`, i32 [N, 1], only the images with those numbers.
// An augmentation needs a step. Has no gradient.
Tensor prepare_batch(Context& cx, const Tensor& bytes, Extent size, const Tensor& picks = {},
                     const Augmentation& augmentation = {});

// (x - mean) / deviation, for grey or colour images. Has no gradient.
Tensor normalize(Context& cx, const Tensor& x, const Normalization& normalization);

}  // namespace ringlet
