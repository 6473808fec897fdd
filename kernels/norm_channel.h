// What the CPU's and the GPU's batch norm work out once for each channel, so that an element takes few multiply-adds.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/norm.h"

namespace ringlet {

struct Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;  // The sum of (x - mean)^2.

  // lab: batch_norm
  // Of some values, from the sums of x - shift and of its square. A shift that is one of the values keeps those small.
  static constexpr Moments from_sums(float count, float shift, float sum, float sum_of_squares) {
    const float offset = sum * (1 / std::max(count, 1.0F));
    return {count, shift + offset, sum_of_squares - sum * offset};
  }

  // Of both sets together (Chan, Golub and LeVeque, 1979). Either may be empty.
  constexpr Moments operator+(const Moments& other) const {
    const float share = other.count / std::max(count + other.count, 1.0F);
    const float gap = other.mean - mean;
    return {count + other.count, mean + gap * share, squares + other.squares + gap * (gap * count * share)};
  }
  // end of lab
};

// lab: batch_norm
constexpr Moments batch_moments(const Norm& norm, int64_t c) {
  Moments all;
  for (int64_t rank = 0; rank < norm.ranks(); ++rank) {
    all = all + Moments{norm.moment(rank, Norm::kCount)[c], norm.moment(rank, Norm::kMean)[c],
                        norm.moment(rank, Norm::kSquares)[c]};
  }
  return all;
}

// The running variance is the unbiased one, so a single value teaches nothing.
constexpr void update_running_statistics(const Norm& norm, int64_t c) {
  const auto [count, mean, squares] = batch_moments(norm, c);
  if (count < 2) return;
  norm.running_mean.row()[c] += norm.momentum * (mean - norm.running_mean.row()[c]);
  norm.running_variance.row()[c] += norm.momentum * (squares / (count - 1) - norm.running_variance.row()[c]);
}
// end of lab

// With d = x - mean:  y = act(d scale + bias + residual),  h = d inverse,  dx = dz scale - d slope - offset.
enum Factor { kMeanFactor, kInverseFactor, kScaleFactor, kBiasFactor, kSlopeFactor, kOffsetFactor, kFactors };

// lab: batch_norm
// Calls take(factor, value) for each. The last two need the gradients' `sums` of all ranks.
template <class Take>
constexpr void find_factors(const Norm& norm, int64_t c, float weight, float bias, View sums, Take take) {
  const Moments moments =
      norm.moments ? batch_moments(norm, c) : Moments{1, norm.running_mean.row()[c], norm.running_variance.row()[c]};
  const float per_row = 1 / std::max(moments.count, 1.0F);
  const float inverse = 1 / std::sqrt(moments.squares * per_row + norm.epsilon);
  const float scale = weight * inverse;
  const bool centres = norm.moments && sums;
  take(kMeanFactor, moments.mean);
  take(kInverseFactor, inverse);
  take(kScaleFactor, scale);
  take(kBiasFactor, bias);
  take(kSlopeFactor, centres ? scale * inverse * per_row * sums.row(NormGradients::kWeight)[c] : 0);
  take(kOffsetFactor, centres ? scale * per_row * sums.row(NormGradients::kBias)[c] : 0);
}
// end of lab

}  // namespace ringlet
