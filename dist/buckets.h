#pragma once

#include <vector>

#include "engine/parameters.h"
#include "kernels/geometry.h"

namespace ringlet {

// Cuts the flat buffers into ranges, whatever parameters lie there, and tracks which have all their gradients.
// Buckets are handed out front to back, so that all ranks reduce them in the same order.
class Buckets {
 public:
  // With this target, the last bucket is not kept short either.
  static constexpr int64_t kAllAtOnce = int64_t{4} << 30;

  // Each bucket divides into `ranks` aligned slices.
  Buckets(const Parameters& parameters, int ranks, int64_t target_bytes);

  const std::vector<Span>& ranges() const { return ranges_; }

  // Notes that the gradient of parameters.placed()[index] is complete, and returns the buckets that this sets free.
  // A lone rank gets them joined: its slices lie end to end, so one kernel can update them all.
  std::vector<Span> mark_ready(size_t index);
  bool is_ready(size_t index) const { return ready_[index]; }

  void reset();

 private:
  bool alone_;
  std::vector<Span> ranges_;
  std::vector<int64_t> parameter_starts_;
  std::vector<bool> ready_;
  size_t next_parameter_ = 0;  // The first that is not ready.
  size_t next_bucket_ = 0;
};

}  // namespace ringlet
