#include "kernels/cuda/common/reduce.cuh"
#include "labs/reduce/kernels.h"

namespace ringlet::lab {
namespace {

using Pair = cuda::Packet<float, 2>;

__global__ void warp_sum_kernel(const float* in, float* out, int lanes) {
  out[threadIdx.x] = cuda::warp_sum(in[threadIdx.x], lanes);
}

__global__ void block_sum_kernel(const float* in, float* out, int calls) {
  const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
  const float value = in[thread];
#pragma unroll 1
  for (int call = 0; call < calls; ++call) out[thread] = cuda::block_sum(value + call);
}

__global__ void sum_along_y_kernel(const Pair* in, Pair* out) {
  const Pair sum = cuda::sum_along_y(in[threadIdx.y * blockDim.x + threadIdx.x]);
  if (threadIdx.y == 0) out[threadIdx.x] = sum;
}

}  // namespace

void launch_warp_sum(const float* in, float* out, int lanes) { warp_sum_kernel<<<1, kThreads>>>(in, out, lanes); }

void launch_block_sum(const float* in, float* out, int blocks, int calls) {
  block_sum_kernel<<<blocks, kThreads>>>(in, out, calls);
}

void launch_sum_along_y(const float* in, float* out, int across) {
  sum_along_y_kernel<<<1, dim3(across, kThreads / across)>>>(reinterpret_cast<const Pair*>(in),
                                                             reinterpret_cast<Pair*>(out));
}

}  // namespace ringlet::lab
