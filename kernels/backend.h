#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "kernels/descriptors.h"
#include "kernels/devices.h"
#include "kernels/error.h"
#include "kernels/view.h"

namespace ringlet {

// Memory and kernels on one device, implemented three times: reference/, cpu/ and cuda/.
//
// Calls take effect in order, but a kernel may still be running when its call returns. Kernels never allocate or wait:
// one that needs scratch memory has a *_bytes method, and is handed that much, uninitialised. They trust their
// arguments, which ops/ checks, and no view is empty. The same call on the same machine gives the same bits.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const = 0;

  // f32 or bf16: the type of activations, of their gradients and of the weights and biases that kernels read. Sums are
  // made in f32 or wider either way, and losses, parameters' gradients, master weights and moments are f32.
  virtual DType storage() const = 0;

  // Memory. The host's side of upload and download may be reused as soon as they return.
  virtual void* allocate(int64_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  virtual void upload(const void* host, void* device, int64_t bytes) = 0;
  virtual void download(const void* device, void* host, int64_t bytes) = 0;
  virtual void copy(View from, View to) = 0;
  virtual void zero(View view) = 0;
  virtual int64_t free_bytes() const = 0;

  // Order. On the host every call is complete when it returns, so there these have next to nothing to do.
  virtual void synchronize() = 0;
  virtual void* stream() const = 0;                   // The cudaStream_t of a GPU; null where the memory is the host's.
  virtual std::shared_ptr<Backend> fork() const = 0;  // The same device and memory, for work beside this one's.
  virtual Mark mark() = 0;                            // The end of what has been enqueued so far.
  virtual void wait_for(const Mark& mark) = 0;        // Holds back later work, but not the host.

  // Returns a function that does what `enqueue` does, which itself is not yet done. A GPU records it once, as a graph:
  // so it must not allocate, upload, download or synchronise, and must wait for the forks that it gave work to.
  virtual std::function<void()> capture(const std::function<void()>& enqueue) = 0;

  // Calls `send`, whose uploads may then take until the next replay begins: a graph fetches them itself, with no copy
  // before its launch. Post before the capture and before each later replay, always to the same addresses and sizes.
  virtual void post(const std::function<void()>& send) = 0;

  // When c accumulates, its old value joins the sum before the activation. The bias is optional.
  virtual int64_t matmul_bytes(const Matmul& matmul) const = 0;
  virtual void matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) = 0;

  virtual ConvBytes conv_bytes(const Conv& conv) const = 0;
  virtual void conv_forward(const Conv& conv, const ConvViews& views, void* workspace) = 0;
  virtual void conv_backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                             void* workspace) = 0;

  // `winners` is u8 in the shape of y. Its padding is unspecified.
  virtual void max_pool_forward(const MaxPool& pool, View x, View y, View winners) = 0;
  virtual void max_pool_backward(const MaxPool& pool, View dy, View winners, Slot dx) = 0;
  virtual void avg_pool_forward(const AvgPool& pool, View x, View y) = 0;
  virtual void avg_pool_backward(const AvgPool& pool, View dy, Slot dx) = 0;

  // Element by element, on views of one shape and pitch. An output may be one of the inputs.
  virtual void convert(View x, View y) = 0;  // From f32 to bf16, rounding to nearest even, or back.
  virtual void add(View a, View b, View sum) = 0;
  virtual void bias_act(View x, View bias, Act act, View y) = 0;  // The bias is optional. ReLU lets NaN through.
  virtual void relu_backward(View y, View dy, Slot dx) = 0;       // dx = y <= 0 ? 0 : dy
  virtual void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) = 0;  // Its own backward.

  // Reductions of a view.
  virtual int64_t reduction_bytes(View x) const = 0;  // For each of the next four; reads only the view's sizes.
  virtual void column_sums(View x, Slot sums, void* workspace) = 0;  // A bias's gradient.
  // relu_backward() into dz, which is neither of its inputs, and the column sums of dz if they are wanted.
  virtual void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) = 0;
  virtual void sum_squares(View x, Slot sum, void* workspace) = 0;  // Into 1 x 1: a gradient's squared norm.
  virtual void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) = 0;
  virtual void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) = 0;
  virtual void mse_forward(const Mse& batch, View loss, Metrics* metrics) = 0;
  virtual void mse_backward(const Mse& batch, View dloss, Slot doutputs) = 0;

  virtual void prepare_batch(const PrepareBatch& batch, View bytes, View images) = 0;

  // Moments start at zero. Without momentum there is no velocity.
  virtual void sgd(const Sgd& sgd, const Update& update, View velocity) = 0;
  virtual void adam(const Adam& adam, const Update& update, View m, View v) = 0;
};

}  // namespace ringlet
