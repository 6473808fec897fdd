#include "kernels/cuda/runtime/pinned_ring.h"

#include <algorithm>
#include <cstring>

#include "kernels/cuda/runtime/check.h"

namespace ringlet::cuda {

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return {event, cudaEventDestroy};
}

std::shared_ptr<void> allocate_pinned(int64_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "cudaMallocHost");
  return {memory, cudaFreeHost};
}

PinnedRing::PinnedRing() : memory_(allocate_pinned(kSlots * kSlotBytes)) {
  std::ranges::generate(fetched_, make_event);
}

void PinnedRing::upload(const void* host, void* device, int64_t bytes, cudaStream_t stream) {
  for (int64_t done = 0; done < bytes; done += kSlotBytes, ++next_) {
    const int64_t size = std::min(kSlotBytes, bytes - done);
    std::byte* slot = static_cast<std::byte*>(memory_.get()) + next_ % kSlots * kSlotBytes;
    cudaEvent_t fetched = fetched_[next_ % kSlots].get();
    if (next_ >= kSlots) check(cudaEventSynchronize(fetched), "cudaEventSynchronize");

    std::memcpy(slot, static_cast<const std::byte*>(host) + done, size);
    check(cudaMemcpyAsync(static_cast<std::byte*>(device) + done, slot, size, cudaMemcpyHostToDevice, stream),
          "cudaMemcpyAsync to the GPU");
    check(cudaEventRecord(fetched, stream), "cudaEventRecord");
  }
}

}  // namespace ringlet::cuda
