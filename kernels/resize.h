#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/geometry.h"

namespace ringlet {

// The input pixels that make one output pixel along one axis: a triangle around the output's centre, one input pixel
// wide each way when enlarging (bilinear) and one output pixel wide when shrinking (antialiased). Divided by the sum
// of the weights, this is F.interpolate(mode="bilinear", antialias=True).
// Positions are integers in units of 1 / (2 to) input pixels, so every back end finds the same taps.
class ResizeTaps {
 public:
  constexpr ResizeTaps(int64_t output, int64_t from, int64_t to)
      : pixel_(2 * to), centre_((2 * output + 1) * from - to), radius_(2 * std::max(from, to)), from_(from) {}

  constexpr Span span() const {
    return {std::max<int64_t>(centre_ - radius_ + pixel_, 0) / pixel_,
            std::min(ceil_div(centre_ + radius_, pixel_), from_)};
  }

  constexpr int64_t radius() const { return radius_; }
  constexpr int64_t offset(int64_t input) const { return input * pixel_ - centre_; }
  constexpr float weight(int64_t input) const {
    return static_cast<float>(radius_ - std::max(offset(input), -offset(input)));
  }

  constexpr float total_weight() const {
    const Span inputs = span();
    float total = 0;
    for (int64_t input = inputs.begin; input < inputs.end; ++input) total += weight(input);
    return total;
  }

 private:
  int64_t pixel_;
  int64_t centre_;
  int64_t radius_;
  int64_t from_;
};

}  // namespace ringlet
