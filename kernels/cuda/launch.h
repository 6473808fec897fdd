// The GPU's families of kernels, and what their launches know.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "kernels/devices.h"
#include "kernels/error.h"
#include "kernels/family.h"

namespace ringlet::cuda {

constexpr int kCounters = 4096;

// In bytes, as the GPU reports them.
struct SharedMemory {
  int64_t per_block = 0;  // The most that a kernel can ask for.
  int64_t per_multiprocessor = 0;
  int64_t reserved = 0;  // For each block, besides its own.

  // How many blocks run on a multiprocessor at once, if it has the registers for so many.
  constexpr int resident_blocks(int64_t bytes_each, int by_registers) const {
    return static_cast<int>(std::min<int64_t>(per_multiprocessor / (bytes_each + reserved), by_registers));
  }
};

// Where kernels go, and what the launch rules know of the hardware.
struct Device {
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;  // That kernels may count on.
  SharedMemory shared;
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
