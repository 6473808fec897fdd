#pragma once

#include "kernels/backend.h"

namespace ringlet {

// What the back ends that run on the host share: ordinary memory, and calls that are complete when they return.
class HostBackend : public Backend {
 public:
  void* allocate(int64_t bytes) override;
  void release(void* memory) noexcept override;
  void upload(const void* host, void* device, int64_t bytes) override;
  void download(const void* device, void* host, int64_t bytes) override;
  void copy(View from, View to) override;
  void zero(View view) override;
  int64_t free_bytes() const override;

  void synchronize() override {}
  void* stream() const override { return nullptr; }
  Mark mark() override { return nullptr; }
  void wait_for(const Mark& /*mark*/) override {}
  std::function<void()> capture(const std::function<void()>& enqueue) override { return enqueue; }
  void post(const std::function<void()>& send) override { send(); }

  void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) override;

 protected:
  // The end of every loss's forward pass, given the sum over this rank's rows.
  static void record_loss(double sum, const StepState& state, View loss, Metrics& metrics);
};

}  // namespace ringlet
