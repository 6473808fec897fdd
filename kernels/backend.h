#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "kernels/batch.h"
#include "kernels/conv.h"
#include "kernels/devices.h"
#include "kernels/elementwise.h"
#include "kernels/error.h"
#include "kernels/loss.h"
#include "kernels/matmul.h"
#include "kernels/norm.h"
#include "kernels/optimizer.h"
#include "kernels/pool.h"
#include "kernels/reduce.h"

namespace ringlet {

// Memory and kernels on one device, implemented three times: reference/, cpu/ and cuda/. Calls take effect in order.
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
  virtual std::shared_ptr<void> allocate_on_host(int64_t bytes) = 0;  // Page-locked, so copy() reaches it too.
  virtual void upload(const void* host, void* device, int64_t bytes) = 0;
  virtual void download(const void* device, void* host, int64_t bytes) = 0;
  virtual void copy(View from, View to) = 0;
  virtual void zero(View view) = 0;
  virtual int64_t free_bytes() const = 0;

  // Order. On the host every call is complete when it returns, so there these have next to nothing to do.
  virtual void synchronize() = 0;
  virtual void* stream() const = 0;                   // The cudaStream_t of a GPU; null where the memory is the host's.
  virtual std::shared_ptr<Backend> fork() const = 0;  // The same device and memory, for urgent work beside this one's.
  virtual Mark mark() = 0;                            // The end of what has been enqueued so far.
  virtual void wait_for(const Mark& mark) = 0;        // Holds back later work, but not the host.

  // Returns a function that does what `enqueue` does, which itself is not yet done. A GPU records it once, as a graph:
  // so it must not allocate, upload, download or synchronise, and must wait for the forks that it gave work to.
  virtual std::function<void()> capture(const std::function<void()>& enqueue) = 0;

  // Calls `send`, whose uploads may then take until the next replay begins: a graph fetches them itself, with no copy
  // before its launch. Post before the capture and before each later replay, always to the same addresses and sizes.
  virtual void post(const std::function<void()>& send) = 0;

  // The kernels. Ask again for each call: asking also makes a GPU the thread's current one.
  MatmulKernels& matmul() const { return *families().matmul; }
  ConvKernels& conv() const { return *families().conv; }
  PoolKernels& pooling() const { return *families().pooling; }
  NormKernels& norm() const { return *families().norm; }
  ElementwiseKernels& elementwise() const { return *families().elementwise; }
  ReduceKernels& reduce() const { return *families().reduce; }
  LossKernels& loss() const { return *families().loss; }
  OptimizerKernels& optimizer() const { return *families().optimizer; }
  BatchKernels& batch() const { return *families().batch; }

  virtual const Families& families() const = 0;
};

}  // namespace ringlet
