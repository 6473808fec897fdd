#include <memory>
#include <stdexcept>
#include <string>

#include "examples/first_kernel/add.h"

namespace {

// A DeviceFloats frees its memory however the function that holds it ends.
struct Free {
  void operator()(float* memory) const { cudaFree(memory); }
};
using DeviceFloats = std::unique_ptr<float, Free>;

// lab: first_kernel
// Throws unless `status` is success. The message has `what` was tried, and CUDA's own words for the error.
void check(cudaError_t status, const std::string& what) {
  if (status != cudaSuccess) throw std::runtime_error(what + " failed: " + cudaGetErrorString(status));
}

// A copy of `values` in the GPU's memory.
DeviceFloats to_device(const std::vector<float>& values) {
  float* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(float)), "cudaMalloc");
  DeviceFloats copy(memory);
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice), "the upload");
  return copy;
}

__global__ void add_kernel(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}
// end of lab

}  // namespace

// lab: first_kernel
void launch_add(const float* a, const float* b, float* sum, int count, int threads, cudaStream_t stream) {
  if (count == 0) return;  // A grid may not be empty.
  const int blocks = (count - 1) / threads + 1;
  add_kernel<<<blocks, threads, 0, stream>>>(a, b, sum, count);
  check(cudaGetLastError(), "the launch");
}

std::vector<float> add_on_gpu(const std::vector<float>& a, const std::vector<float>& b, int threads) {
  const DeviceFloats device_a = to_device(a);
  const DeviceFloats device_b = to_device(b);
  launch_add(device_a.get(), device_b.get(), device_a.get(), static_cast<int>(a.size()), threads, nullptr);
  std::vector<float> sum(a.size());
  check(cudaMemcpy(sum.data(), device_a.get(), sum.size() * sizeof(float), cudaMemcpyDeviceToHost), "the download");
  return sum;
}
// end of lab
