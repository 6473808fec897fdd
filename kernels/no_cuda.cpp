// Takes the place of cuda/ in a build without CUDA.
#include "kernels/backend.h"
#include "kernels/cuda_versions.h"
#include "kernels/profiler_range.h"

namespace ringlet {

GpuSearch find_gpus() {
  return {.why_none = "this build has no CUDA; install the CUDA Toolkit and NCCL, and build with -DRINGLET_CUDA=ON"};
}

CudaVersions cuda_versions() { return {}; }

std::shared_ptr<Backend> make_cuda_backend(int /*index*/, const CudaOptions& /*options*/) {
  throw Error(find_gpus().why_none);
}

ProfilerRange::ProfilerRange(const char* /*name*/) {}
ProfilerRange::~ProfilerRange() {}  // NOLINT(performance-trivially-destructible)

}  // namespace ringlet
