#pragma once

#include "kernels/carver.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/threads.h"

namespace ringlet::cpu {

// A weight gradient is a sum over the whole batch. The batch's pieces form groups, each with sums of its own, and the
// groups are added in order. Their number depends on the shape alone, so the bits do not depend on the threads.
class GroupSums {
 public:
  GroupSums(int64_t pieces, int64_t floats, Carver& memory);

  int64_t groups() const { return groups_; }
  Span pieces(int64_t group) const { return share_of(pieces_, groups_, group); }
  float* of(int64_t group) const { return sums_ + group * floats_; }

  // Adds all groups to the first, and returns that.
  const float* total(const Threads& threads) const;

 private:
  int64_t pieces_;
  int64_t floats_;
  int64_t groups_;
  float* sums_;
};

// Writes or adds a row of `cols` sums, and zeros as its padding.
void deliver_row(const float* sums, Slot row);

}  // namespace ringlet::cpu
