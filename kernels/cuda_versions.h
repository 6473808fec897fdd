#pragma once

namespace ringlet {

// Each is 1000 major + 10 minor, as CUDA packs them.
struct CudaVersions {
  int runtime = 0;  // 0 in a build without CUDA.
  int driver = 0;   // The newest runtime that the driver supports; 0 if there is no driver.
};

CudaVersions cuda_versions();

}  // namespace ringlet
