// Which GPUs there are, or what the user can do about having none.
#include <fmt/format.h>

#include "kernels/backend.h"
#include "kernels/cuda/runtime/check.h"
#include "kernels/cuda/runtime/tier.h"

namespace ringlet {
namespace {

constexpr int kOldestArchitecture = 75;
constexpr int kOldestCuda = 12;

// CUDA packs a version as 1000 major + 10 minor.
constexpr int major_version(int version) { return version / 1000; }
std::string version_text(int version) { return fmt::format("{}.{}", major_version(version), version % 1000 / 10); }

// As nvidia-smi -L prints it.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (size_t i = 0; i < sizeof(uuid.bytes); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(uuid.bytes[i]));
  }
  return text;
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0 || status == cudaErrorStubLibrary) {
      throw Error("no NVIDIA driver is installed");
    }
    throw Error(
        fmt::format("the NVIDIA driver supports CUDA {}, but this build needs {}; update the driver{}",
                    version_text(driver), major_version(CUDART_VERSION),
                    major_version(driver) >= kOldestCuda ? ", or build with a CUDA Toolkit that it supports" : ""));
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    throw Error("the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  cuda::check(status, "cudaGetDeviceCount");
  return count;
}

Gpu usable_gpu(int index) {
  cudaDeviceProp gpu{};
  cuda::check(cudaGetDeviceProperties(&gpu, index), "cudaGetDeviceProperties");
  const int architecture = 10 * gpu.major + gpu.minor;
  if (architecture < kOldestArchitecture) {
    throw Error(
        fmt::format("GPU {} ({}) is sm_{}, but the kernels need sm_{} or later; if there are newer GPUs, name "
                    "them in CUDA_VISIBLE_DEVICES",
                    index, gpu.name, architecture, kOldestArchitecture));
  }
  const int built_for = cuda::newest_built_architecture(architecture);
  if (built_for == 0) {
    throw Error(fmt::format("this build has no code for GPU {0} ({1}); build with {2} in CMAKE_CUDA_ARCHITECTURES",
                            index, gpu.name, architecture));
  }
  return {gpu.name, uuid_text(gpu.uuid), architecture, built_for,
          fmt::format("{:04x}:{:02x}:{:02x}", gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID)};
}

}  // namespace

GpuSearch find_gpus() {
  try {
    GpuSearch search;
    const int count = count_gpus();
    for (int index = 0; index < count; ++index) search.gpus.push_back(usable_gpu(index));
    return search;
  } catch (const Error& error) {
    return {.why_none = error.what()};
  }
}

}  // namespace ringlet
