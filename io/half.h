#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace ringlet {

// IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
inline float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const int fraction = bits & 0x3FF;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 0x400), std::max(exponent, 1) - 25);
  if (exponent == 0x1F) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

}  // namespace ringlet
