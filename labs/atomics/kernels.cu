#include "kernels/cuda/common/arrival.cuh"
#include "labs/atomics/kernels.h"

namespace ringlet::lab {
namespace {

__global__ void arrivals_kernel(unsigned* counter, float* parts, float* answers) {
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned threads = blockDim.x * blockDim.y;
  if (parts != nullptr && thread == threads - 1) parts[blockIdx.x] = blockIdx.x + 1;
  const bool last = cuda::arrives_last(counter, gridDim.x);
  float answer = last && parts == nullptr ? 1 : 0;
  for (unsigned block = 0; last && parts != nullptr && block < gridDim.x; ++block) answer += __ldcg(parts + block);
  answers[blockIdx.x * threads + thread] = answer;
}

}  // namespace

void launch_arrivals(int blocks, unsigned* counter, float* parts, float* answers) {
  arrivals_kernel<<<blocks, dim3(32, 2)>>>(counter, parts, answers);
}

}  // namespace ringlet::lab
