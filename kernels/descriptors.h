// Plain data that says what a kernel is to compute, with the geometry that all back ends share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/shapes.h"
#include "kernels/step.h"
#include "kernels/view.h"

namespace ringlet {

// Positions [begin, end) along one axis.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool contains(int64_t position) const { return begin <= position && position < end; }
};

// Those of the `size` positions from `first` on that lie in [0, limit).
constexpr Span clip(int64_t first, int64_t size, int64_t limit) {
  return {std::max<int64_t>(first, 0), std::min(first + size, limit)};
}

// Along one axis, those of `count` sliding windows that lie over an input position.
constexpr Span windows_covering(int64_t position, int64_t size, int64_t stride, int64_t pad, int64_t count) {
  return {ceil_div(std::max<int64_t>(position + pad - size + 1, 0), stride),
          std::min((position + pad) / stride + 1, count)};
}

// A window that slides over zero-padded images.
struct Window {
  Extent size;
  Extent stride = 1;
  Extent pad = 0;

  constexpr Images slide_over(const Images& in) const {
    return {in.n, (in.h + 2 * pad.h - size.h) / stride.h + 1, (in.w + 2 * pad.w - size.w) / stride.w + 1, in.c};
  }
};

// c = act(op(a) op(b) + bias), where c is m x n and the products sum over k. The views may have any pitch.
struct Matmul {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transpose_a = false;  // a is stored k x m.
  bool transpose_b = false;  // b is stored n x k.
  Act act = Act::none;
};

// The maximum of each window, ignoring padding, which is at most half a window. As in PyTorch, the first of equal
// values in row-major order wins, and NaN beats numbers (the last NaN wins).
// A winner is a byte, `row * window.size.w + column` within its window, so a window has at most 255 elements.
struct MaxPool {
  Images in;
  Window window;

  static constexpr int64_t kMaxArea = 255;

  constexpr Images out() const { return window.slide_over(in); }
};

// The mean of each window; padding counts as zeros. With `adaptive` set, the output has that size instead, and
// output i covers inputs floor(i in / out) up to ceil((i + 1) in / out).
struct AvgPool {
  Images in;
  Window window;
  Extent adaptive;

  constexpr bool is_adaptive() const { return adaptive.area() > 0; }
  constexpr Images out() const {
    return is_adaptive() ? Images{in.n, adaptive.h, adaptive.w, in.c} : window.slide_over(in);
  }

  // The input rows and columns under an output pixel, and what their sum is divided by.
  constexpr Span rows(int64_t y) const {
    return is_adaptive() ? share(y, in.h, adaptive.h) : clip(y * window.stride.h - window.pad.h, window.size.h, in.h);
  }
  constexpr Span cols(int64_t x) const {
    return is_adaptive() ? share(x, in.w, adaptive.w) : clip(x * window.stride.w - window.pad.w, window.size.w, in.w);
  }
  constexpr int64_t divisor(int64_t y, int64_t x) const {
    return is_adaptive() ? rows(y).size() * cols(x).size() : window.size.area();
  }

  static constexpr Span share(int64_t i, int64_t from, int64_t to) {
    return {i * from / to, ceil_div((i + 1) * from, to)};
  }
};

// y = max_pool(act(x * w + bias)), where * is cross-correlation. The weights are [filters, size.h, size.w, in.c],
// viewed as a batch of small images. A back end fuses as much of the three steps as it likes.
struct Conv {
  Images in;
  int64_t filters = 0;
  Window window;
  Act act = Act::none;
  Window pool;  // Size 0: no pooling.

  constexpr bool pools() const { return pool.size.area() > 0; }
  constexpr Images weights() const { return {filters, window.size.h, window.size.w, in.c}; }
  constexpr Images unpooled() const {
    const Images positions = window.slide_over(in);
    return {in.n, positions.h, positions.w, filters};
  }
  constexpr MaxPool max_pool() const { return {unpooled(), pool}; }
  constexpr Images out() const { return pools() ? max_pool().out() : unpooled(); }
};

// The memory of one convolution, the same in both directions. Backward reads x, w, y and `saved`.
struct ConvViews {
  View x;
  View w;
  View bias;  // Optional.
  View y;
  void* saved = nullptr;  // What forward leaves for backward, in a form of the back end's choosing.
};

struct ConvGradients {
  View dy;
  Slot dx;
  Slot dw;
  Slot dbias;
};

struct ConvBytes {
  int64_t workspace = 0;  // Enough for either direction.
  int64_t saved = 0;
};

// Zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate). See dropout_bits().
struct Dropout {
  float rate = 0;
  uint32_t op = 0;      // Tells the random ops of one step apart.
  int64_t samples = 0;  // The view's rows divide evenly among this many samples.
};

// Bytes to floats from 0 to 1, resized to `size`. See resize.h.
struct PrepareBatch {
  Images in;
  Extent size;
  // If set, the bytes are a whole data set, and image i of the batch is its image picks[i]. In device memory.
  const int32_t* picks = nullptr;

  constexpr int64_t source(int64_t image) const { return picks != nullptr ? picks[image] : image; }
  constexpr Images out() const { return {in.n, size.h, size.w, in.c}; }
};

// PyTorch's SGD: g += decay w;  velocity = momentum velocity + g;  w -= rate velocity.
struct Sgd {
  float momentum = 0;
  float weight_decay = 0;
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
};

// loss = sum over labelled rows of -log softmax(logits)[label], divided by state->samples.
// A row is correct if its label is the first of its largest logits.
struct CrossEntropy {
  View logits;
  View labels;  // i32, rows x 1.
  const StepState* state = nullptr;
};

// loss = sum over rows with a target of (output - target)^2, divided by state->samples. No row counts as correct.
struct Mse {
  View outputs;  // rows x 1.
  View targets;  // f32, rows x 1.
  const StepState* state = nullptr;
};

}  // namespace ringlet
