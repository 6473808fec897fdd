#include "dist/buckets.h"

#include "engine/errors.h"

namespace ringlet {
namespace {

// The last bucket holds the first layers, so neither of its trips can hide behind the network. It is kept to this part
// of the weights, which in most networks has room for the convolutions and lets the dense layers go ahead.
constexpr int64_t kLastShare = 16;

constexpr int64_t kMostJoined = 1 << 30;  // Elements. GPU kernels count them in 32 bits.

}  // namespace

Buckets::Buckets(const Parameters& parameters, int ranks, int64_t target_bytes) : alone_(ranks == 1) {
  const int64_t total = parameters.weights().stored();
  const int64_t grain = ranks * Parameters::kSliceAlignment;
  if (total % grain != 0) throw bad_input("Parameters needs .shards = {} to be divided among {} ranks", ranks, ranks);

  const int64_t size = round_up(ceil_div(target_bytes, size_of(parameters.gradients().type)), grain);
  const int64_t last = target_bytes == kAllAtOnce ? 0 : std::min(size, total / kLastShare / grain * grain);
  const int64_t rest = total - last;
  for (int64_t first = 0; first < rest; first += size) ranges_.push_back(clip(first, size, rest));
  if (rest < total) ranges_.push_back({rest, total});
  for (const Parameters::Placed& parameter : parameters.placed()) parameter_starts_.push_back(parameter.range.begin);
  reset();
}

std::vector<Span> Buckets::mark_ready(size_t index) {
  ready_[index] = true;
  while (next_parameter_ < ready_.size() && ready_[next_parameter_]) ++next_parameter_;
  const int64_t complete = next_parameter_ < ready_.size() ? parameter_starts_[next_parameter_] : ranges_.back().end;

  std::vector<Span> freed;
  for (; next_bucket_ < ranges_.size() && ranges_[next_bucket_].end <= complete; ++next_bucket_) {
    if (alone_ && !freed.empty() && freed.back().size() < kMostJoined) {
      freed.back().end = ranges_[next_bucket_].end;
    } else {
      freed.push_back(ranges_[next_bucket_]);
    }
  }
  return freed;
}

void Buckets::reset() {
  ready_.assign(parameter_starts_.size(), false);
  next_parameter_ = 0;
  next_bucket_ = 0;
}

}  // namespace ringlet
