// Sums across threads. The order of the additions depends only on the launch's shape, so results repeat bit for bit.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/quad.cuh"

namespace ringlet::cuda {

constexpr int kBlockWarps = kBlockThreads / kWarpSize;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

// A thread waits for a load only when it uses the value, so a loop that sums starts this many before it adds any.
constexpr int kLoadsInFlight = 4;

// A butterfly: five exchanges between registers, after which every lane has the sum.
template <class T>
__device__ T warp_sum(T value) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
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

// The shape of a block that sums columns: x counts quads of columns, and the threads along y share the rows. It is
// tall for many rows, but if the matrix allows it, at least a cache line wide.
inline dim3 column_sum_block(int64_t rows, int64_t pitch) {
  constexpr uint64_t kMinRowsPerThread = 8;
  constexpr uint64_t kMaxDown = kBlockThreads / (128 / sizeof(Quad));
  const uint64_t down = std::min(std::bit_ceil(rows / kMinRowsPerThread), kMaxDown);
  const unsigned across = std::min(kBlockThreads / down, std::bit_ceil<uint64_t>(ceil_div(pitch, kQuad)));
  return {across, kBlockThreads / across};
}

// The first of this thread's four columns in such a block.
__device__ inline int column_of_thread() { return (blockIdx.x * blockDim.x + threadIdx.x) * kQuad; }

// Sums those columns over rows [begin, end). The whole block calls this, and the threads with y = 0 get the sums.
__device__ inline Quad sum_columns(const Matrix& x, int begin, int end) {
  const int col = column_of_thread();
  Quad sum{};
  for (int first = begin + threadIdx.y; first < end && col < x.pitch; first += kLoadsInFlight * blockDim.y) {
    Quad quads[kLoadsInFlight] = {};
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (const int row = first + i * blockDim.y; row < end) quads[i] = x.load(row, col);
    }
    for (const Quad& quad : quads) sum += quad;
  }

  // A tree: in each round the upper half of the remaining threads hand their sums to the lower half.
  __shared__ Quad handed[kBlockThreads];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = kBlockThreads / 2; half >= blockDim.x; half /= 2) {
    if (half <= thread && thread < 2 * half) handed[thread] = sum;
    __syncthreads();
    if (thread < half) sum += Quad(handed[thread + half]);
  }
  return sum;
}

}  // namespace ringlet::cuda
