// Convolution layers.
#pragma once

#include "kernels/pool.h"

namespace ringlet {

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

struct ConvKernels : Family {
  virtual ConvBytes bytes(const Conv& conv) const = 0;
  virtual void forward(const Conv& conv, const ConvViews& views, void* workspace) = 0;
  virtual void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) = 0;
};

}  // namespace ringlet
