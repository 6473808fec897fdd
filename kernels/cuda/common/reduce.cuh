// Sums across threads. The order of the additions depends only on the launch's shape, so results repeat bit for bit.
#pragma once

#include "kernels/cuda/common/streaming.cuh"

namespace ringlet::cuda {

constexpr int kBlockWarps = kBlockThreads / kWarpSize;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

// A thread waits for a load only when it uses the value, so a loop that sums starts this many before it adds any.
constexpr int kLoadsInFlight = 4;

// lab: reduce
// A butterfly of exchanges between registers, after which each of `lanes` neighbours, a power of two, has their sum.
template <class T>
__device__ T warp_sum(T value, int lanes = kWarpSize) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

// Every thread of a one-dimensional block calls this, and gets the sum.
template <class T>
__device__ T block_sum(T value) {
  __shared__ T of_warp[kBlockWarps];
  const unsigned lane = threadIdx.x % kWarpSize;
  value = warp_sum(value);
  if (lane == 0) of_warp[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = warp_sum(lane < kBlockWarps ? of_warp[lane] : T{0});
  __syncthreads();  // The next call reuses of_warp.
  return value;
}

// A tree: in each round the upper half of the remaining threads hand their sums to the lower half, until those with
// y = 0 have it all. A Sum is made of floats, and has +=.
template <class Sum>
__device__ Sum sum_along_y(Sum sum) {
  constexpr int kSize = Sum::kSize;
  __shared__ float handed[kSize][kBlockThreads];  // Neighbouring threads use neighbouring banks.
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned half = kBlockThreads / 2; half >= blockDim.x; half /= 2) {
    if (half <= thread && thread < 2 * half) {
      for (int i = 0; i < kSize; ++i) handed[i][thread] = sum[i];
    }
    __syncthreads();
    if (thread < half) {
      Sum other;
      for (int i = 0; i < kSize; ++i) other[i] = handed[i][thread + half];
      sum += other;
    }
  }
  return sum;
}
// end of lab

}  // namespace ringlet::cuda
