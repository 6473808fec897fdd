#pragma once

#include <cuda_runtime_api.h>
#include <cudnn.h>

#include "bench/harness.h"

namespace ringlet::bench {

// All work in true fp32, without tensor cores, on the back end's stream.
Library cublas(Backend& backend);
Library cudnn(Backend& backend, cudnnTensorFormat_t format);

// How long the GPU takes over a task, by events on the back end's stream.
double gpu_seconds(Backend& backend, const Task& task);

}  // namespace ringlet::bench
