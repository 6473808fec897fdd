#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "kernels/cuda/runtime/gpu_backend.h"

namespace ringlet::cuda {

// The GPU with this index, still without a stream. Checks the options, and chooses the tier if they leave it open.
Device describe_device(int index, const CudaOptions& options);

// Hands each kernel to its launcher. The vendor tier and the ladder replace matmul and convolution.
class CudaBackend : public GpuBackend {
 public:
  CudaBackend(int index, const Device& device) : GpuBackend(index, device) {}

  std::string description() const override;
  DType storage() const override { return device_.storage(); }
  std::shared_ptr<Backend> fork() const override { return std::make_shared<CudaBackend>(index_, device_); }

  int64_t matmul_bytes(const Matmul& matmul) const override { return cuda::matmul_bytes(device_, matmul); }
  void matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override {
    cuda::matmul(use(), matmul, a, b, bias, c, workspace);
  }

  ConvBytes conv_bytes(const Conv& conv) const override { return cuda::conv_bytes(device_, conv); }
  void conv_forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    cuda::conv_forward(use(), conv, views, workspace);
  }
  void conv_backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                     void* workspace) override {
    cuda::conv_backward(use(), conv, views, gradients, workspace);
  }

  void max_pool_forward(const MaxPool& pool, View x, View y, View winners) override {
    cuda::max_pool_forward(use(), pool, x, y, winners);
  }
  void max_pool_backward(const MaxPool& pool, View dy, View winners, Slot dx) override {
    cuda::max_pool_backward(use(), pool, dy, winners, dx);
  }
  void avg_pool_forward(const AvgPool& pool, View x, View y) override { cuda::avg_pool_forward(use(), pool, x, y); }
  void avg_pool_backward(const AvgPool& pool, View dy, Slot dx) override {
    cuda::avg_pool_backward(use(), pool, dy, dx);
  }

  void convert(View x, View y) override { cuda::convert(use(), x, y); }
  void add(View a, View b, View sum) override { cuda::add(use(), a, b, sum); }
  void bias_act(View x, View bias, Act act, View y) override { cuda::bias_act(use(), x, bias, act, y); }
  void relu_backward(View y, View dy, Slot dx) override { cuda::relu_backward(use(), y, dy, dx); }
  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    cuda::dropout(use(), dropout, state, x, y);
  }

  int64_t reduction_bytes(View x) const override {
    return std::max({column_sums_bytes(device_, x), sum_squares_bytes(device_, x), cross_entropy_bytes(x)});
  }
  void column_sums(View x, Slot sums, void* workspace) override { cuda::column_sums(use(), x, sums, workspace); }
  void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) override {
    cuda::relu_backward_and_sums(use(), y, dy, dz, sums, workspace);
  }
  void sum_squares(View x, Slot sum, void* workspace) override { cuda::sum_squares(use(), x, sum, workspace); }
  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) override {
    cuda::cross_entropy_forward(use(), batch, loss, metrics, workspace);
  }
  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override {
    cuda::cross_entropy_backward(use(), batch, dloss, dlogits);
  }
  void mse_forward(const Mse& batch, View loss, Metrics* metrics) override {
    cuda::mse_forward(use(), batch, loss, metrics);
  }
  void mse_backward(const Mse& batch, View dloss, Slot doutputs) override {
    cuda::mse_backward(use(), batch, dloss, doutputs);
  }

  void prepare_batch(const PrepareBatch& batch, View bytes, View images) override {
    cuda::prepare_batch(use(), batch, bytes, images);
  }

  void sgd(const Sgd& sgd, const Update& update, View velocity) override { cuda::sgd(use(), sgd, update, velocity); }
  void adam(const Adam& adam, const Update& update, View m, View v) override { cuda::adam(use(), adam, update, m, v); }
};

}  // namespace ringlet::cuda
