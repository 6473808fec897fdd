#pragma once

#include <memory>

#include "dist/collectives.h"
#include "engine/pool.h"
#include "kernels/backend.h"

namespace ringlet {

// Collectives on GPU memory by way of the host, for ranks that share a GPU, which NCCL refuses. A whole buffer is
// staged at once: processes take turns on a shared GPU, so every wait for it is slow.
class Staged final : public Collectives {
 public:
  Staged(std::unique_ptr<Collectives> on_host, Pool& gpu)
      : Collectives(on_host->rank(), on_host->size(), gpu), on_host_(std::move(on_host)) {}

  int place_of(int owner) const override { return on_host_->place_of(owner); }

  void reduce_scatter(View buffer) override {
    const View copy = stand_in_for(buffer);
    download(buffer, copy);
    on_host_->reduce_scatter(copy);
    upload(own_slice(copy), own_slice(buffer));
  }

  void all_gather(View buffer) override {
    const View copy = stand_in_for(buffer);
    download(own_slice(buffer), own_slice(copy));
    on_host_->all_gather(copy);
    upload(copy, buffer);
  }

 private:
  View stand_in_for(View buffer) {
    if (bytes_ < buffer.bytes()) {
      backend().synchronize();  // An upload may still be reading the old memory.
      memory_ = backend().allocate_on_host(bytes_ = buffer.bytes());
    }
    buffer.data = memory_.get();
    return buffer;
  }

  // The next download waits for an upload, before the host writes to its memory again.
  void download(View device, View host) { backend().download(device.data, host.data, host.bytes()); }
  void upload(View host, View device) { backend().copy(host, device); }

  std::unique_ptr<Collectives> on_host_;
  std::shared_ptr<void> memory_;
  int64_t bytes_ = 0;
};

}  // namespace ringlet
