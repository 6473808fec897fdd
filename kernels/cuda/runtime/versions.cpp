#include <cuda_runtime_api.h>

#include "kernels/cuda_versions.h"

namespace ringlet {

CudaVersions cuda_versions() {
  CudaVersions versions{.runtime = CUDART_VERSION};
  cudaDriverGetVersion(&versions.driver);
  return versions;
}

}  // namespace ringlet
