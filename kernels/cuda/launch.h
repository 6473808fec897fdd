// The host's side of every kernel: each function enqueues the Backend method of the same name.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/backend.h"

namespace ringlet::cuda {

constexpr int kCounters = 4096;

// Where kernels go, and what the launch rules know of the hardware.
struct Device {
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  int capability = 0;            // 75 for sm_75.
  CudaOptions options;           // The tier is never `automatic` here.
  unsigned* counters = nullptr;  // kCounters of them for this stream, zero between kernels. See arrival.cuh.

  DType storage() const { return options.precision == Precision::bf16 ? DType::bf16 : DType::f32; }
};

// matmul.cu
int64_t matmul_bytes(const Device& device, const Matmul& matmul);
void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace);

// conv.cpp puts a layer together from the three passes and the pooling kernels.
ConvBytes conv_bytes(const Device& device, const Conv& conv);
void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, void* workspace);
void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                   void* workspace);

// conv_passes.cu. z is the convolution's output before pooling, and dz the gradient before the activation.
// If fuses_pool(), convolve() takes `winners` and writes the pooled output; if not, it takes none and writes z.
constexpr bool pools_squares(const Conv& conv) {
  return conv.pool.size == 2 && conv.pool.stride == 2 && conv.pool.pad == 0;
}
bool fuses_pool(const Device& device, const Conv& conv);
int64_t conv_pass_bytes(const Device& device, const Conv& conv);
void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View out, View winners,
              void* workspace);
void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace);
void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace);

// conv_output_gradient.cu, for a layer with a ReLU or a pool: dz and, if wanted, dbias. Its workspace is
// column_sums_bytes() of dz.
void conv_output_gradient(const Device& device, const Conv& conv, View y, View winners, View dy, View dz, Slot dbias,
                          void* workspace);

// pool.cu
void max_pool_forward(const Device& device, const MaxPool& pool, View x, View y, View winners);
void max_pool_backward(const Device& device, const MaxPool& pool, View dy, View winners, Slot dx);
void avg_pool_forward(const Device& device, const AvgPool& pool, View x, View y);
void avg_pool_backward(const Device& device, const AvgPool& pool, View dy, Slot dx);

// elementwise.cu
void convert(const Device& device, View x, View y);
void add(const Device& device, View a, View b, View sum);
void bias_act(const Device& device, View x, View bias, Act act, View y);
void relu_backward(const Device& device, View y, View dy, Slot dx);
void dropout(const Device& device, const Dropout& dropout, const StepState* state, View x, Slot y);

// prepare_batch.cu
void prepare_batch(const Device& device, const PrepareBatch& batch, View bytes, View images);

// reduce.cu
int64_t column_sums_bytes(const Device& device, View x);
void column_sums(const Device& device, View x, Slot sums, void* workspace);
void relu_backward_and_sums(const Device& device, View y, View dy, View dz, Slot sums, void* workspace);
int64_t sum_squares_bytes(const Device& device, View x);
void sum_squares(const Device& device, View x, Slot sum, void* workspace);

// loss.cu
int64_t cross_entropy_bytes(View logits);
void cross_entropy_forward(const Device& device, const CrossEntropy& batch, View loss, Metrics* metrics,
                           void* workspace);
void cross_entropy_backward(const Device& device, const CrossEntropy& batch, View dloss, Slot dlogits);

// mse.cu
void mse_forward(const Device& device, const Mse& batch, View loss, Metrics* metrics);
void mse_backward(const Device& device, const Mse& batch, View dloss, Slot doutputs);

// optimizer.cu
void sgd(const Device& device, const Sgd& sgd, const Update& update, View velocity);
void adam(const Device& device, const Adam& adam, const Update& update, View m, View v);

}  // namespace ringlet::cuda
