#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace ringlet::cuda {

using Event = std::shared_ptr<CUevent_st>;

Event make_event();                                    // For ordering only: it keeps no time.
std::shared_ptr<void> allocate_pinned(int64_t bytes);  // Page-locked memory, which kernels can read too.

// Uploads that do not wait for the GPU. The bytes go into the next of a ring of page-locked slots, from which the GPU
// fetches them when its stream gets there. The host waits only if it is a whole ring ahead.
class PinnedRing {
 public:
  PinnedRing();

  void upload(const void* host, void* device, int64_t bytes, cudaStream_t stream);

 private:
  static constexpr int64_t kSlotBytes = 1 << 20;
  static constexpr int64_t kSlots = 48;  // A batch of 256 colour images of 224 x 224 takes 37.

  std::shared_ptr<void> memory_;
  std::array<Event, kSlots> fetched_;
  int64_t next_ = 0;
};

}  // namespace ringlet::cuda
