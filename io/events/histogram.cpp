#include "io/events/histogram.h"

#include <algorithm>
#include <bit>

namespace ringlet {
namespace {

constexpr uint32_t kSign = 1U << 31;

// A float's place among all floats, and back. The bits of negative numbers count backwards.
uint32_t place_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return bits ^ (kSign | -(bits >> 31));  // Without a branch: the signs of weights cannot be predicted.
}

float value_at(uint32_t place) { return std::bit_cast<float>((place & kSign) != 0 ? place ^ kSign : ~place); }

}  // namespace

void Histogram::add(std::span<const float> values) {
  Totals totals = totals_;  // A local copy stays in registers.
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    ++counts_[place_of(value) >> kDroppedBits];
    ++totals.count;
    totals.min = std::min(totals.min, value);
    totals.max = std::max(totals.max, value);
    totals.sum += value;
    totals.sum_of_squares += static_cast<double>(value) * value;
  }
  totals_ = totals;
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> buckets;
  for (uint32_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index] == 0 && buckets.empty()) continue;
    if (counts_[index] == 0 && buckets.back().count == 0) buckets.pop_back();
    const float upper_edge = value_at(((index + 1) << kDroppedBits) - 1);
    buckets.push_back({std::min(upper_edge, totals_.max), counts_[index]});
  }
  if (!buckets.empty() && buckets.back().count == 0) buckets.pop_back();
  return buckets;
}

}  // namespace ringlet
