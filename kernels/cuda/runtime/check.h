#pragma once

#include <cuda_runtime_api.h>

namespace ringlet::cuda {

// Throws an Error that names `call` unless `status` is success.
void check(cudaError_t status, const char* call);

// Follows every <<<...>>>. A fault inside the kernel shows later, in the next call that waits for it.
void check_launch(const char* kernel);

}  // namespace ringlet::cuda
