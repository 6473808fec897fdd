// How what changes from step to step, such as labels and the learning rate, gets into a graph. A copy between two
// launches would cost the host a call, and leave the GPU idle while it hands over to its copy engine and back.
//
// Instead the host writes the bytes into the next slot of a ring in page-locked memory, and the graph's first kernel
// reads them from there. That kernel counts its own turns, so its launch never changes.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/pinned_ring.h"

namespace ringlet::cuda {

// Uploads that have been put aside.
struct Mail {
  struct Letter {
    void* to;
    int64_t first;  // In `bytes`.
    int64_t size;

    bool operator==(const Letter&) const = default;
  };

  std::vector<Letter> letters;
  std::vector<std::byte> bytes;

  void add(const void* host, void* device, int64_t size);
};

class Mailbox {
 public:
  // For mail with the same addresses and sizes as this.
  Mailbox(Backend& backend, const Mail& mail);
  bool takes(const Mail& mail) const { return mail.letters == letters_; }

  // One delivery must be enqueued on the stream after each put(). The host waits only if it is a whole ring ahead.
  void put(const Mail& mail, cudaStream_t stream);
  void deliver(const Device& device) const;

 private:
  std::vector<Mail::Letter> letters_;
  int64_t slot_bytes_;
  int slots_ = 0;
  int next_slot_ = 0;
  std::shared_ptr<void> ring_;
  std::shared_ptr<void> parcels_;  // In device memory.
  int parcel_count_ = 0;
  Event half_delivered_;
};

}  // namespace ringlet::cuda
