// MNIST's digits are light on black, and people's are dark on white. A model of the one is useless on the other.
#pragma once

#include <algorithm>

#include "app/inference/predictor.h"

namespace ringlet {

inline bool takes_digits(const ModelDescription& model) {
  constexpr int64_t kLargestSide = 32;
  return model.problem.channels == 1 && std::max(model.source_size.h, model.source_size.w) <= kLargestSide;
}

// The background is most of a digit's picture. It is light if two pixels in three are nearer the brightest than the
// darkest, which holds for the grey paper of a photo too.
inline bool has_dark_ink(const Sample& sample) {
  const auto is_mostly_light = [](const auto& pixels) {
    const auto [darkest, brightest] = std::ranges::minmax(pixels);
    const double middle = 0.5 * (darkest + brightest);
    return 3 * std::ranges::count_if(pixels, [&](double pixel) { return pixel > middle; }) > 2 * std::ssize(pixels);
  };
  return sample.numbers.empty() ? is_mostly_light(sample.image.pixels) : is_mostly_light(sample.numbers);
}

inline void invert(Sample& sample) {
  for (uint8_t& pixel : sample.image.pixels) pixel = UINT8_MAX - pixel;
  for (float& pixel : sample.numbers) pixel = 1 - pixel;
}

}  // namespace ringlet
