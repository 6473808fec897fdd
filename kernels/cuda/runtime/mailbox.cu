#include "kernels/cuda/runtime/mailbox.h"

#include <algorithm>

#include "kernels/backend.h"
#include "kernels/cuda/common/streaming.cuh"

namespace ringlet::cuda {
namespace {

using Bytes = Packet<uint8_t, kWidestAccess>;

constexpr int64_t kParcelBytes = kBlockThreads * Bytes::kSize;
constexpr int64_t kMostRingBytes = 64 << 20;
constexpr int64_t kMostSlots = 32;

// One block's part of a letter.
struct Parcel {
  uint8_t* to;
  const uint8_t* in_first_slot;
  int size;
  int next_slot;
};

// A thread fetches 16 bytes from the host's memory. Bound by the latency of that one load.
__global__ void deliver_kernel(Parcel* parcels, int slots, int64_t slot_bytes) {
  follow_previous_kernel();
  const Parcel parcel = parcels[blockIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) parcels[blockIdx.x].next_slot = (parcel.next_slot + 1) % slots;

  const int first = threadIdx.x * Bytes::kSize;
  if (first >= parcel.size) return;
  const uint8_t* const from = parcel.in_first_slot + parcel.next_slot * slot_bytes + first;
  const auto bytes = same_bits<Bytes>(__ldcv(reinterpret_cast<const uint4*>(from)));  // Never from a cache.
  uint8_t* const to = parcel.to + first;
  if (first + Bytes::kSize <= parcel.size && reinterpret_cast<uintptr_t>(to) % Bytes::kSize == 0) {
    return write_packet(to, bytes);
  }
  for (int i = 0; i < Bytes::kSize; ++i) {
    if (first + i < parcel.size) to[i] = bytes[i];
  }
}

}  // namespace

void Mail::add(const void* host, void* device, int64_t size) {
  const int64_t first = std::ssize(bytes);
  letters.push_back({device, first, size});
  bytes.resize(first + round_up(size, Bytes::kSize));
  std::memcpy(bytes.data() + first, host, size);
}

Mailbox::Mailbox(Backend& backend, const Mail& mail) : letters_(mail.letters), slot_bytes_(std::ssize(mail.bytes)) {
  if (slot_bytes_ == 0) return;
  slots_ = 2 * std::clamp<int64_t>(kMostRingBytes / slot_bytes_ / 2, 1, kMostSlots / 2);
  ring_ = allocate_pinned(slots_ * slot_bytes_);
  half_delivered_ = make_event();

  std::vector<Parcel> parcels;
  for (const Mail::Letter& letter : letters_) {
    for (int64_t done = 0; done < letter.size; done += kParcelBytes) {
      parcels.push_back({static_cast<uint8_t*>(letter.to) + done,
                         static_cast<uint8_t*>(ring_.get()) + letter.first + done,
                         static_cast<int>(std::min(kParcelBytes, letter.size - done)), 0});
    }
  }
  parcel_count_ = std::ssize(parcels);
  const int64_t table_bytes = parcel_count_ * sizeof(Parcel);
  parcels_ = {backend.allocate(table_bytes), cudaFree};
  backend.upload(parcels.data(), parcels_.get(), table_bytes);

  cudaFuncAttributes unused{};  // Asking for them loads the kernel, which is better done before a capture.
  check(cudaFuncGetAttributes(&unused, deliver_kernel), "cudaFuncGetAttributes");
}

void Mailbox::put(const Mail& mail, cudaStream_t stream) {
  if (!takes(mail)) throw Error("a replay must be posted the same addresses and sizes as its capture was");
  if (slot_bytes_ == 0) return;

  // On entering a half of the ring, the event marks the last delivery from it. It then marks that from the other half.
  if (next_slot_ % (slots_ / 2) == 0) {
    check(cudaEventSynchronize(half_delivered_.get()), "cudaEventSynchronize");
    check(cudaEventRecord(half_delivered_.get(), stream), "cudaEventRecord");
  }
  std::memcpy(static_cast<std::byte*>(ring_.get()) + next_slot_ * slot_bytes_, mail.bytes.data(), slot_bytes_);
  next_slot_ = (next_slot_ + 1) % slots_;
}

void Mailbox::deliver(const Device& device) const {
  if (slot_bytes_ == 0) return;
  launch_kernel(device, "deliver", deliver_kernel, parcel_count_, kBlockThreads, 0,
                static_cast<Parcel*>(parcels_.get()), slots_, slot_bytes_);
}

}  // namespace ringlet::cuda
