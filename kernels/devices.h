// Choosing a device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/view.h"

namespace ringlet {

// Memory and kernels on one device. Programs only hand it to a Context, so its methods are not public: see backend.h.
class Backend;

// A point in the work of a back end, for another to wait for. Null waits for nothing.
using Mark = std::shared_ptr<void>;

// Scalar loops that read like the formulas and sum in double: what the other two are tested against.
std::shared_ptr<Backend> make_reference_backend(DType storage = DType::f32);

// Highway vectors on several threads.
std::shared_ptr<Backend> make_cpu_backend(int threads);

struct Gpu {
  std::string name;
  std::string uuid;            // The same for every process that sees this GPU, whatever its index there.
  int capability = 0;          // 75 for sm_75.
  int built_for = capability;  // The newest architecture up to that one which this build has code for.
  std::string bus;             // Its PCI address, which the MIG slices of one card share.
};

struct GpuSearch {
  std::vector<Gpu> gpus;  // By CUDA device index.
  std::string why_none;   // No driver, no device, or a build without CUDA.
};

GpuSearch find_gpus();

enum class Precision {
  fp32,
  tf32,  // Stored as f32, but products round their factors to 10 bits of fraction. From sm_80 on.
  bf16,  // From sm_80 on.
};

// Who computes matmul and convolution. A shape that a tier has no kernel for goes to the tier below.
enum class Tier {
  automatic,  // The best of ours for the GPU, the precision and the shape.
  simt,       // Multiply-adds in registers: fp32.
  mma,        // Tensor cores through mma.sync: tf32 and bf16.
  wgmma,      // Hopper's warpgroup products, fed by TMA: bf16.
  vendor,     // cuBLASLt and cuDNN, for comparison: any precision.
};

struct CudaOptions {
  Precision precision = Precision::fp32;
  Tier tier = Tier::automatic;
  int links = 0;  // NCCL's sends and receives that run beside the kernels, and need multiprocessors of their own.
};

// CUDA kernels on a stream of their own. Options that do not go together, or with this GPU, are an error.
std::shared_ptr<Backend> make_cuda_backend(int index, const CudaOptions& options = {});

}  // namespace ringlet
