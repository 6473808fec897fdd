// Four neighbouring elements, at any alignment and up to a ragged edge: what the matrix products load and store.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/common/index.h"
#include "kernels/cuda/common/packet.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/check.h"

namespace ringlet::cuda {

constexpr int kQuad = 4;

template <class T>
using QuadOf = Packet<T, kQuad>;

using Quad = QuadOf<float>;

template <class T>
__host__ __device__ bool is_quad_aligned(const T* address) {
  return reinterpret_cast<uintptr_t>(address) % sizeof(QuadOf<T>) == 0;
}

// The first `count` elements at `from`, then zeros. One instruction if all four are wanted and aligned.
template <class T>
__device__ QuadOf<T> load_quad(const T* from, int count) {
  if (count >= kQuad && is_quad_aligned(from)) return *reinterpret_cast<const QuadOf<T>*>(from);
  QuadOf<T> quad{};
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) quad[i] = from[i];
  }
  return quad;
}

template <class T>
__device__ void store_quad(T* to, int count, QuadOf<T> quad) {
  if (count >= kQuad && is_quad_aligned(to)) {
    *reinterpret_cast<QuadOf<T>*>(to) = quad;
    return;
  }
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) to[i] = quad[i];
  }
}

}  // namespace ringlet::cuda
