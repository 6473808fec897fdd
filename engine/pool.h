#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "kernels/devices.h"

namespace ringlet {

// A back end's memory, kept for reuse. Every step asks for the same sizes, so after the first none reaches the device's
// allocator. A block can be handed out again at once, because a back end runs its kernels in order.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  Backend& backend() const { return *backend_; }
  DType storage() const;  // Of activations: f32 or bf16.
  void* stream() const;   // The cudaStream_t of a GPU; null where the memory is the host's.

  // Uninitialised memory, which comes back when its last owner lets go. It keeps the pool alive.
  std::shared_ptr<void> take(int64_t bytes);

  // Scratch memory for one kernel. There is a single block, so the next call ends the loan.
  void* workspace(int64_t bytes);

  int64_t reserved_bytes() const { return reserved_bytes_; }

 private:
  std::shared_ptr<Backend> backend_;
  std::map<int64_t, std::vector<void*>> idle_;  // By size.
  void* workspace_ = nullptr;
  int64_t workspace_bytes_ = 0;
  int64_t reserved_bytes_ = 0;
};

}  // namespace ringlet
