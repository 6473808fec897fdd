#pragma once

#include <memory>

#include "kernels/cuda/runtime/gpu_backend.h"

namespace ringlet::cuda {

// The GPU with this index, still without a stream. Checks the options, and chooses the tier if they leave it open.
Device describe_device(int index, const CudaOptions& options);

// make_cuda_backend(), with launches planned as if the GPU had this many multiprocessors. With few, small problems
// take the tiles and the loops that only large ones take on a whole GPU. It skips the wgmma tier's start-up check.
std::shared_ptr<Backend> make_backend(int index, int multiprocessors, const CudaOptions& options = {});

}  // namespace ringlet::cuda
