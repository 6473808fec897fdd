// Max-pools and average pools.
#pragma once

#include "kernels/family.h"

namespace ringlet {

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

struct PoolKernels : Family {
  // `winners` is u8 in the shape of y. Its padding is unspecified.
  virtual void max_forward(const MaxPool& pool, View x, View y, View winners) = 0;
  virtual void max_backward(const MaxPool& pool, View dy, View winners, Slot dx) = 0;
  virtual void avg_forward(const AvgPool& pool, View x, View y) = 0;
  virtual void avg_backward(const AvgPool& pool, View dy, Slot dx) = 0;
};

}  // namespace ringlet
