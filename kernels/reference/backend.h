#pragma once

#include "kernels/host_backend.h"

namespace ringlet {

// Each kernel states one output element as a formula, in double.
class ReferenceBackend : public HostBackend {
 public:
  explicit ReferenceBackend(DType storage) : storage_(storage) {}

  std::string description() const override { return "scalar reference"; }
  DType storage() const override { return storage_; }
  std::shared_ptr<Backend> fork() const override { return make_reference_backend(storage_); }

  int64_t matmul_bytes(const Matmul& matmul) const override;
  void matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override;

  ConvBytes conv_bytes(const Conv& conv) const override;
  void conv_forward(const Conv& conv, const ConvViews& views, void* workspace) override;
  void conv_backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                     void* workspace) override;

  void max_pool_forward(const MaxPool& pool, View x, View y, View winners) override;
  void max_pool_backward(const MaxPool& pool, View dy, View winners, Slot dx) override;
  void avg_pool_forward(const AvgPool& pool, View x, View y) override;
  void avg_pool_backward(const AvgPool& pool, View dy, Slot dx) override;

  void convert(View x, View y) override;
  void add(View a, View b, View sum) override;
  void bias_act(View x, View bias, Act act, View y) override;
  void relu_backward(View y, View dy, Slot dx) override;
  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override;

  int64_t reduction_bytes(View x) const override;
  void column_sums(View x, Slot sums, void* workspace) override;
  void sum_squares(View x, Slot sum, void* workspace) override;
  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) override;
  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override;
  void mse_forward(const Mse& batch, View loss, Metrics* metrics) override;
  void mse_backward(const Mse& batch, View dloss, Slot doutputs) override;

  void prepare_batch(const PrepareBatch& batch, View bytes, View images) override;

  void sgd(const Sgd& sgd, const Update& update, View velocity) override;
  void adam(const Adam& adam, const Update& update, View m, View v) override;

 private:
  DType storage_;
};

}  // namespace ringlet
