// The sum of two arrays on a GPU, with nothing but the CUDA runtime. A call that fails throws std::runtime_error.
#pragma once

#include <cuda_runtime_api.h>

#include <vector>

// Starts sum[i] = a[i] + b[i] on arrays in the GPU's memory, in blocks of `threads`. `sum` may be `a` or `b`.
void launch_add(const float* a, const float* b, float* sum, int count, int threads, cudaStream_t stream);

// The same for arrays of one size in the host's memory.
std::vector<float> add_on_gpu(const std::vector<float>& a, const std::vector<float>& b, int threads);
