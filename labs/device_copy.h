#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>

#include "kernels/cuda/runtime/check.h"
#include "kernels/view.h"

namespace ringlet::lab {

// Some of the host's memory, copied to an allocation of exactly its size, so that gpusim sees any overrun.
class DeviceCopy {
 public:
  explicit DeviceCopy(View host) : host_(host), device_(host) {
    cuda::check(cudaMalloc(&device_.data, host.bytes()), "cudaMalloc");
    cuda::check(cudaMemcpy(device_.data, host.data, host.bytes(), cudaMemcpyHostToDevice), "the upload");
  }
  template <class T>
  explicit DeviceCopy(T* object) : DeviceCopy(View{object, DType::u8, 1, sizeof(T), sizeof(T)}) {}
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  ~DeviceCopy() { cudaFree(device_.data); }

  View view() const { return device_; }

  void copy_back() const {
    cuda::check(cudaMemcpy(host_.data, device_.data, host_.bytes(), cudaMemcpyDeviceToHost), "the download");
  }

 private:
  View host_;
  View device_;
};

// A CUDA lab's check named "time" ends with this. grade.py runs it only on a real GPU.
template <class Launch>
void print_time(const Launch& launch) {
  constexpr int kLaunches = 10;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  cuda::check(cudaEventCreate(&start), "cudaEventCreate");
  cuda::check(cudaEventCreate(&stop), "cudaEventCreate");
  launch();  // Loads the kernel.
  cudaEventRecord(start);
  for (int i = 0; i < kLaunches; ++i) launch();
  cudaEventRecord(stop);
  float milliseconds = 0;
  cuda::check(cudaEventSynchronize(stop), "the timed kernel");
  cuda::check(cudaEventElapsedTime(&milliseconds, start, stop), "cudaEventElapsedTime");
  std::printf("microseconds: %g\n", 1000 * milliseconds / kLaunches);
}

}  // namespace ringlet::lab
