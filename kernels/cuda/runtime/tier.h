// Which kernels compute matmul and convolution. The rule looks at the GPU and the precision, and never times anything.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace ringlet::cuda {

// The tier to use, never `automatic`. Throws if the options do not go together, or with this GPU.
Tier choose_tier(const CudaOptions& options, const Gpu& gpu);

// Such as "bf16, mma".
std::string to_string(const CudaOptions& options);

int newest_built_architecture(int capability);  // See Gpu::built_for. 0 if there is none.

}  // namespace ringlet::cuda
