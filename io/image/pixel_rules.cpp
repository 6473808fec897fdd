#include "io/image/pixel_rules.h"

#include "engine/errors.h"

namespace ringlet {

double PixelRange::white(const PixelRules& rules, std::string_view name) const {
  constexpr double kDimShare = 0.25;  // 14 bits in 16 are just below it.
  const auto refusal = [&](std::string_view problem) {
    return bad_input("{}: the pixels run from {:g} to {:g}, {}", name, least, most, problem);
  };
  const auto rounds_into_range = [](double value, double top) {
    return -0.5 < value * 255 / top && value * 255 / top < 255.5;
  };
  if (!finite) throw bad_input("{}: a pixel is NaN or infinite", name);

  double top = UINT16_MAX;
  if (!sixteen_bits && (most <= 0 || rounds_into_range(most, UINT8_MAX)))
    top = rounds_into_range(most, 1) ? 1 : UINT8_MAX;
  top = rules.pixel_max.value_or(top);
  if (!rounds_into_range(least, top)) throw refusal("and none may be negative; save them without normalisation");
  if (!rounds_into_range(most, top))
    throw refusal(fmt::format("but white is {:g}; --pixel-max gives the value of white", top));

  const bool settled = rules.pixel_max || (sixteen_bits ? rules.fills_16_bits : whole && top == UINT8_MAX);
  if (!settled && 0 < most && most < kDimShare * top) {
    throw refusal(fmt::format("and would be dim if {:g} were white; --pixel-max gives the value of white{}", top,
                              top == UINT16_MAX ? ", such as 4095 for 12 bits" : ""));
  }
  return top;
}

}  // namespace ringlet
