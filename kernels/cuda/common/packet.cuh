// Neighbouring elements that one thread loads or stores with one instruction.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "kernels/geometry.h"

namespace ringlet::cuda {

constexpr int kWarpSize = 32;
constexpr size_t kWidestAccess = 16;  // Bytes.

// Stays in registers as long as every subscript is known once the loops are unrolled.
template <class T, int kCount>
struct alignas(std::bit_floor(std::min(kCount * sizeof(T), kWidestAccess))) Packet {
  using Element = T;
  static constexpr int kSize = kCount;

  T values[kSize];

  constexpr T& operator[](int i) { return values[i]; }
  constexpr T operator[](int i) const { return values[i]; }

  constexpr Packet& operator+=(const Packet& other) {
    for (int i = 0; i < kSize; ++i) values[i] += other[i];
    return *this;
  }
};

// NaN passes through a ReLU, where fmaxf would hide it.
template <int kSize>
constexpr Packet<float, kSize> activate(Act act, Packet<float, kSize> x) {
  for (float& value : x.values) {
    switch (act) {
      case Act::none: break;
      case Act::relu: value = value <= 0 ? 0 : value; break;
    }
  }
  return x;
}

}  // namespace ringlet::cuda
