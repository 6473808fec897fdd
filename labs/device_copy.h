#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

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

}  // namespace ringlet::lab
