// How pixels that are not bytes become bytes, whatever format they come in.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "io/choice.h"

namespace ringlet {

enum class Background { white, black, none };

inline Choices<Background> choices(std::optional<Background>) {
  return {{"white", Background::white}, {"black", Background::black}, {"none", Background::none}};
}

// What pixels do not say of themselves: --background and --pixel-max. A model keeps those that it was trained with.
struct PixelRules {
  std::optional<Background> background;  // Behind what is transparent. White unless set.
  std::optional<double> pixel_max;       // The value that becomes 255, in all but 8-bit pixels.
  bool fills_16_bits = false;            // The training images did, so a 16-bit image that does not is just dark.
};

// The values of some pixels: of an image, a file or a whole set.
struct PixelRange {
  bool sixteen_bits = false;  // They are from 16-bit image files.
  double least = 0;
  double most = 0;
  bool whole = true;
  bool finite = true;

  void add(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
    whole = whole && value == std::floor(value);
    finite = finite && std::isfinite(value);
  }

  // The value that stands for white: the rules' if they have one, or else the first of 1, 255 and 65535 that no pixel
  // is above. Refuses pixels that do not fit it, or that it would leave dim. `name` is what errors call them.
  double white(const PixelRules& rules, std::string_view name) const;
};

inline uint8_t to_byte(double value, double white) {
  return static_cast<uint8_t>(std::fmin(std::fmax(value * UINT8_MAX / white + 0.5, 0), UINT8_MAX));
}

}  // namespace ringlet
