#include "kernels/cuda/runtime/check.h"

#include <fmt/format.h>

#include "kernels/error.h"

namespace ringlet::cuda {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or the next launch would be blamed for it too.
  throw Error(fmt::format("{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status)),
              status == cudaErrorMemoryAllocation ? Error::Cause::out_of_memory : Error::Cause::failure);
}

void check_launch(const char* kernel) {
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) check(status, fmt::format("launching {}", kernel).c_str());
}

}  // namespace ringlet::cuda
