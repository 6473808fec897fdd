#include "kernels/cpu/blocking/group_sums.h"
#include "kernels/carver.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace ringlet::cpu {
namespace {

constexpr int64_t kMostGroups = 32;
constexpr int64_t kMostFloats = 1280 * 1024;  // Of all groups: adding them up must stay a small part of the pass.

}  // namespace

// A power of two divides evenly among the usual numbers of threads.
GroupSums::GroupSums(int64_t pieces, int64_t floats, Carver& memory)
    : pieces_(pieces),
      floats_(round_up(floats, kAlignment / sizeof(float))),
      groups_(std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(pieces, kMostFloats / floats_), 1, kMostGroups))),
      sums_(memory.take<float>(groups_ * floats_)) {}

const float* GroupSums::total(const Threads& threads) const {
  threads.split(floats_, groups_, [&](int64_t first, int64_t count) {
    for (int64_t group = 1; group < groups_; ++group) {
      std::transform(sums_ + first, sums_ + first + count, of(group) + first, sums_ + first, std::plus());
    }
  });
  return sums_;
}

void deliver_row(const float* sums, Slot row) {
  float* to = row.view.row();
  if (row.accumulates()) {
    std::transform(to, to + row.view.cols, sums, to, std::plus());
  } else {
    std::copy_n(sums, row.view.cols, to);
  }
  std::fill(to + row.view.cols, to + row.view.pitch, 0.0F);
}

}  // namespace ringlet::cpu
