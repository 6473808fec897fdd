// The formulas of swish, for the CPU and the GPU.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

ON_BOTH inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

// y = x sigmoid(x)
struct SwishForward {
  const float* x;
  float* y;

  ON_BOTH void operator()(int64_t i) const { y[i] = x[i] * sigmoid(x[i]); }
};

// dx = dy s (1 + x (1 - s)), where s = sigmoid(x)
struct SwishBackward {
  const float* x;
  const float* dy;
  float* dx;
  bool accumulate;  // Another branch has already put its share of the gradient in dx.

  ON_BOTH void operator()(int64_t i) const {
    const float s = sigmoid(x[i]);
    dx[i] = (accumulate ? dx[i] : 0) + dy[i] * s * (1 + x[i] * (1 - s));
  }
};

// Enqueues formula(i) for each i below `count` on a cudaStream_t.
template <class Formula>
void launch(void* stream, int64_t count, Formula formula);
