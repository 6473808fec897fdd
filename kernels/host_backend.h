#pragma once

#include "kernels/backend.h"

namespace ringlet {

// A back end that runs on the host: ordinary memory, and calls that are complete when they return.
class HostBackend : public Backend {
 public:
  HostBackend(std::string description, DType storage, Families families)
      : description_(std::move(description)), storage_(storage), families_(std::move(families)) {}

  std::string description() const override { return description_; }
  DType storage() const override { return storage_; }
  const Families& families() const override { return families_; }

  void* allocate(int64_t bytes) override;
  void release(void* memory) noexcept override;
  std::shared_ptr<void> allocate_on_host(int64_t bytes) override {
    return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  }
  void upload(const void* host, void* device, int64_t bytes) override;
  void download(const void* device, void* host, int64_t bytes) override;
  void copy(View from, View to) override;
  void zero(View view) override;
  int64_t free_bytes() const override;

  void synchronize() override {}
  void* stream() const override { return nullptr; }
  std::shared_ptr<Backend> fork() const override { return std::make_shared<HostBackend>(*this); }
  Mark mark() override { return nullptr; }
  void wait_for(const Mark& /*mark*/) override {}
  std::function<void()> capture(const std::function<void()>& enqueue) override { return enqueue; }
  void post(const std::function<void()>& send) override { send(); }

 private:
  std::string description_;
  DType storage_;
  Families families_;
};

// The end of every loss's forward pass on the host, given the sum over this rank's rows.
void record_loss(double sum, const StepState& state, View loss, Metrics& metrics);

}  // namespace ringlet
