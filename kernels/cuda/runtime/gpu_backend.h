#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/mailbox.h"
#include "kernels/cuda/runtime/pinned_ring.h"

namespace ringlet::cuda {

// Puts other kernels in the place of some families. Returns what the back end's description is to say of them.
using Replace = std::function<std::string(const Device& device, Families& families)>;

// A stream on a GPU, with its memory, events and graphs.
class GpuBackend final : public Backend {
 public:
  // Makes a stream for `device`, on the GPU with this index. The blocks of an urgent one start before those of others.
  GpuBackend(int index, const Device& device, Replace replace = {}, bool urgent = false);
  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;
  ~GpuBackend() override;

  std::string description() const override;
  DType storage() const override { return device_.storage(); }
  const Families& families() const override;

  void* allocate(int64_t bytes) override;
  void release(void* memory) noexcept override;
  std::shared_ptr<void> allocate_on_host(int64_t bytes) override;
  void upload(const void* host, void* device, int64_t bytes) override;
  void download(const void* device, void* host, int64_t bytes) override;
  void copy(View from, View to) override;
  void zero(View view) override;
  int64_t free_bytes() const override;

  void synchronize() override;
  void* stream() const override { return use().stream; }
  std::shared_ptr<Backend> fork() const override {
    return std::make_shared<GpuBackend>(index_, device_, replace_, true);
  }
  Mark mark() override;
  void wait_for(const Mark& mark) override;
  std::function<void()> capture(const std::function<void()>& enqueue) override;
  void post(const std::function<void()>& send) override;

 private:
  // Makes this the calling thread's current GPU: the thread may have used another back end since its last call here.
  const Device& use() const;

  int index_;
  Device device_;
  Replace replace_;
  std::string replaced_;
  Families families_;
  std::unique_ptr<PinnedRing> pinned_;  // Made by the first upload.
  bool posting_ = false;
  Mail mail_;                         // For the next replay.
  std::shared_ptr<Mailbox> mailbox_;  // The last capture's. A step is captured again after every evaluation.
};

}  // namespace ringlet::cuda
