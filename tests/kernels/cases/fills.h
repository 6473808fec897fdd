// Seeded random numbers, and the starting values of operands.
#pragma once

#include <cstring>
#include <functional>
#include <initializer_list>
#include <random>
#include <vector>

#include "kernels/view.h"

namespace ringlet::cases {

// The standard's distributions differ between libraries; these draws are the same everywhere.
class Dice {
 public:
  explicit Dice(uint32_t seed = 1) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  float fraction() { return static_cast<float>(engine_() >> 8) * 0x1p-24F; }
  bool coin() { return between(0, 1) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937 engine_;
};

using Bytes = std::vector<std::byte>;

// Every byte of an output before its kernel runs. Two or four make a NaN that no arithmetic on the inputs gives, and
// one makes an impossible winner.
constexpr std::byte kPoison{0xFF};

// Makes the bytes of a view of this shape, with zeros as padding. Values are rounded to its type.
using Fill = std::function<Bytes(const View& shape, Dice& dice)>;

Fill uniform(float low = -1, float high = 1);
Fill integers(int64_t low, int64_t high);
Fill listed(std::vector<double> values);  // Row by row, without padding.

// Multiples of 1/4 from -1 to 1. Sums of their products are exact in any order, so every back end sees the same ties
// and the same signs, and there are many of both.
Fill quarters();

// A few small numbers, infinities of both signs and NaN.
Fill special_values();

// Numbers from -1 to 1, of which about a quarter are NaN instead.
Fill with_gaps();

// The f32 values of `fill` without the bits that tf32 lacks.
Fill cut_to_tf32(Fill fill);

template <class T>
Fill holding(const T& value) {
  return [value](const View& /*shape*/, Dice& /*dice*/) {
    Bytes bytes(sizeof(T));
    std::memcpy(bytes.data(), &value, sizeof(T));
    return bytes;
  };
}

// Element `index` of stored values of this type, padding counted.
double element(const Bytes& bytes, DType type, int64_t index);

}  // namespace ringlet::cases
