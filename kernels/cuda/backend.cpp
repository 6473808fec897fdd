// Makes a back end for one of the GPUs.
#include "kernels/cuda/backend.h"

#include <fmt/format.h>

#include "kernels/cuda/hopper/startup_check.h"
#include "kernels/cuda/runtime/check.h"
#include "kernels/cuda/runtime/tier.h"
#include "kernels/cuda/vendor/backend.h"

namespace ringlet {
namespace cuda {
namespace {

// A block of NCCL's shares its multiprocessor with nothing. A kernel that counted on that one would need a second wave.
// NCCL gives a link up to 16 channels, a block each, and fewer where the link is as slow as those of small GPUs.
constexpr int kMostLinkChannels = 16;
constexpr int kLinkShare = 8;

cudaDeviceProp properties_of(int index) {
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) throw Error(search.why_none);
  if (index < 0 || index >= std::ssize(search.gpus)) {
    throw Error(fmt::format("there is no GPU {}: this process sees {}", index, search.gpus.size()));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  return properties;
}

std::shared_ptr<Backend> backend_for(int index, const Device& device) {
  if (device.options.tier == Tier::vendor) return vendor::make_backend(index, device);
  return std::make_shared<GpuBackend>(index, device);
}

}  // namespace

Device describe_device(int index, const CudaOptions& options) {
  const cudaDeviceProp gpu = properties_of(index);
  const auto bytes = [](size_t count) { return static_cast<int64_t>(count); };
  const int for_nccl = options.links * std::min(kMostLinkChannels, gpu.multiProcessorCount / kLinkShare);
  return {.multiprocessors = gpu.multiProcessorCount - for_nccl,
          .shared = {bytes(gpu.sharedMemPerBlockOptin), bytes(gpu.sharedMemPerMultiprocessor),
                     bytes(gpu.reservedSharedMemPerBlock)},
          .options = {options.precision, choose_tier(options, find_gpus().gpus[index])}};
}

std::shared_ptr<Backend> make_backend(int index, int multiprocessors, const CudaOptions& options) {
  Device device = describe_device(index, options);
  device.multiprocessors = multiprocessors;
  return backend_for(index, device);
}

}  // namespace cuda

std::shared_ptr<Backend> make_cuda_backend(int index, const CudaOptions& options) {
  const cuda::Device device = cuda::describe_device(index, options);
  if (device.options.tier == Tier::wgmma) cuda::hopper::check_once(index);
  return cuda::backend_for(index, device);
}

}  // namespace ringlet
