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
  const int capability = 10 * gpu.major + gpu.minor;
  return {.multiprocessors = gpu.multiProcessorCount,
          .capability = capability,
          .options = {options.precision, choose_tier(options, {.name = gpu.name, .capability = capability})}};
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
