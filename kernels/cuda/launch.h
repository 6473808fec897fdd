// The GPU's families of kernels, and what their launches know.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/devices.h"
#include "kernels/error.h"
#include "kernels/family.h"

namespace ringlet::cuda {

constexpr int kCounters = 4096;

// Where kernels go, and what the launch rules know of the hardware.
struct Device {
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  int capability = 0;            // 75 for sm_75.
  CudaOptions options;           // The tier is never `automatic` here.
  unsigned* counters = nullptr;  // kCounters of them for this stream, zero between kernels. See arrival.cuh.

  DType storage() const { return options.precision == Precision::bf16 ? DType::bf16 : DType::f32; }
};

template <class Kernels>
struct OnDevice : Kernels {
  explicit OnDevice(const Device& device) : device_(device) {}

 protected:
  Device device_;
};

std::unique_ptr<MatmulKernels> matmul_kernels(const Device& device);
std::unique_ptr<ConvKernels> conv_kernels(const Device& device);
std::unique_ptr<PoolKernels> pool_kernels(const Device& device);
std::unique_ptr<NormKernels> norm_kernels(const Device& device);
std::unique_ptr<ElementwiseKernels> elementwise_kernels(const Device& device);
std::unique_ptr<ReduceKernels> reduce_kernels(const Device& device);
std::unique_ptr<LossKernels> loss_kernels(const Device& device);
std::unique_ptr<OptimizerKernels> optimizer_kernels(const Device& device);
std::unique_ptr<BatchKernels> batch_kernels(const Device& device);

}  // namespace ringlet::cuda
