#include <stdexcept>

#include "swish.h"

constexpr int kThreads = 256;

// One thread for each element. Bound by memory traffic.
template <class Formula>
__global__ void each_element(int64_t count, Formula formula) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < count) formula(i);
}

template <class Formula>
void launch(void* stream, int64_t count, Formula formula) {
  const auto blocks = static_cast<unsigned>((count + kThreads - 1) / kThreads);
  each_element<<<blocks, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(count, formula);
  if (const cudaError_t error = cudaGetLastError()) throw std::runtime_error(cudaGetErrorString(error));
}

template void launch(void*, int64_t, SwishForward);
template void launch(void*, int64_t, SwishBackward);
