// The floating-point formats and rules that the host's own arithmetic does not provide.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace gpusim {

struct F16 {
  static float widen(uint16_t bits) { return __half2float(__half_raw{bits}); }

  // In the current rounding mode, which also decides whether too much is infinity. GCC 11 has no _Float16.
  static uint16_t narrow(double value) {
    constexpr double kToFloatsRange = 0x1p112;
    const double step = std::ldexp(1, std::clamp(std::ilogb(value), -14, 15) - 10);
    const auto stretched = static_cast<float>(std::nearbyint(value / step) * step * kToFloatsRange);
    return __half_raw(__float2half_rz(static_cast<float>(stretched / kToFloatsRange))).x;
  }
};

struct Bf16 {
  static constexpr uint16_t kNan = 0x7FFF;

  static float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

  static uint16_t narrow(float value) {  // To nearest, ties to even.
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? kNan : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }

  // Rounding twice is right if the first step cuts off and marks an inexact result in the last bit.
  static uint16_t narrow(double value) {
    const auto nearest = static_cast<float>(value);
    const uint32_t cut = std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
    return narrow(std::bit_cast<float>(cut | (nearest != value ? 1 : 0)));
  }
};

// Tensor cores ignore the low 13 bits of a tf32 operand.
constexpr uint32_t kTf32Bits = 0xFFFF'E000;

// `bias` is added before the low bits are cut off.
inline uint32_t to_tf32_bits(float value, uint32_t bias) {
  return std::isnan(value) ? 0x7FFF'FFFF : (std::bit_cast<uint32_t>(value) + bias) & kTf32Bits;
}

inline uint32_t nearest_tf32_bits(float value) {  // Ties to even.
  return to_tf32_bits(value, 0xFFF + (std::bit_cast<uint32_t>(value) >> 13 & 1));
}

// min and max prefer a number to NaN, unless they have the modifier .NaN, and put -0 below +0.
template <bool kKeepsNan, class T>
T minimum(T a, T b) {
  if (kKeepsNan && (std::isnan(a) || std::isnan(b))) return std::numeric_limits<T>::quiet_NaN();
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
}

template <bool kKeepsNan, class T>
T maximum(T a, T b) {
  return -minimum<kKeepsNan>(-a, -b);
}

}  // namespace gpusim
