#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/mailbox.h"
#include "kernels/cuda/runtime/pinned_ring.h"

namespace ringlet::cuda {

// Everything about a GPU back end but its kernels: the memory, the stream, events and graphs.
class GpuBackend : public Backend {
 public:
  // Makes a stream for `device`, on the GPU with this index.
  GpuBackend(int index, const Device& device);
  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;
  ~GpuBackend() override;

  void* allocate(int64_t bytes) override;
  void release(void* memory) noexcept override;
  void upload(const void* host, void* device, int64_t bytes) override;
  void download(const void* device, void* host, int64_t bytes) override;
  void copy(View from, View to) override;
  void zero(View view) override;
  int64_t free_bytes() const override;

  void synchronize() override;
  void* stream() const override { return use().stream; }
  Mark mark() override;
  void wait_for(const Mark& mark) override;
  std::function<void()> capture(const std::function<void()>& enqueue) override;
  void post(const std::function<void()>& send) override;

 protected:
  // Makes this the calling thread's current GPU: the thread may have used another back end since its last call here.
  const Device& use() const;

  int index_;
  Device device_;

 private:
  std::unique_ptr<PinnedRing> pinned_;  // Made by the first upload.
  bool posting_ = false;
  Mail mail_;                         // For the next replay.
  std::shared_ptr<Mailbox> mailbox_;  // The last capture's. A step is captured again after every evaluation.
};

}  // namespace ringlet::cuda
