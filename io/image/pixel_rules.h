#pragma once

#include <optional>
#include <string>

namespace ringlet {

// What pixels do not say of themselves: --background and --pixel-max. A model keeps those that it was trained with.
struct PixelRules {
  std::optional<std::string> background;  // Behind what is transparent: "white" unless set, "black" or "none".
  std::optional<double> pixel_max;        // The value that becomes 255, in all but 8-bit pixels.
};

}  // namespace ringlet
