#pragma once

#include <functional>
#include <utility>

#include "kernels/backend.h"

namespace ringlet {

// Work that is the same every time, such as a training step, launched as one graph on a GPU. The first run is an
// ordinary one, which fills the pool; the second is captured; from then on the host's side of the work no longer runs.
// So whatever differs from run to run must be in device memory: see StepState.
class CapturedStep {
 public:
  explicit CapturedStep(Backend& backend) : backend_(backend) {}

  // `send` uploads what differs, always to the same places.
  void run(const std::function<void()>& send, const std::function<void()>& work) {
    if (!std::exchange(warm_, true)) {
      send();
      return work();
    }
    backend_.post(send);
    if (!replay_) replay_ = backend_.capture(work);
    replay_();
  }

  // The graph works in the pool's workspace, and in blocks that the pool takes for idle. Call this after other work
  // that may have outgrown the one or kept hold of the others, and the next run captures again.
  void invalidate() { replay_ = nullptr; }

 private:
  Backend& backend_;
  std::function<void()> replay_;
  bool warm_ = false;
};

}  // namespace ringlet
