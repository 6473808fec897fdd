// What the files that implement table.h build their cases from.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <utility>

#include "tests/kernels/cases/table.h"

namespace ringlet::cases {

constexpr double kExact = 0;
constexpr double kFewRoundings = 1e-6;  // Of values near 1.

// For an f32 sum of values from -1 to 1. The sum grows as the root of their number, but the rounding error of adding
// them one by one grows as the number itself. One term lost or counted twice is about 0.25, which shows in a million.
inline double sum_tolerance(int64_t terms) {
  return 1e-5 * std::sqrt(static_cast<double>(terms)) + 1e-7 * static_cast<double>(terms);
}

inline Operand input(std::string name, View shape, Fill fill = uniform()) {
  return {std::move(name), shape, std::move(fill)};
}

inline Operand output(std::string name, View shape, double tolerance, Write mode = Write::overwrite) {
  return {std::move(name), shape, mode == Write::accumulate ? uniform() : Fill{}, mode, tolerance};
}

// Read, then replaced.
inline Operand updated(std::string name, View shape, double tolerance, Fill fill = uniform()) {
  return {std::move(name), shape, std::move(fill), Write::overwrite, tolerance};
}

inline Operand always_f32(Operand operand) {
  operand.stays_f32 = true;
  return operand;
}

template <class T>
Operand struct_input(std::string name, const T& value) {
  return {std::move(name), {nullptr, DType::u8, 1, sizeof(T), sizeof(T)}, holding(value)};
}

constexpr View as(DType type, View shape) {
  shape.type = type;
  return shape;
}

inline std::string text(const View& shape) { return fmt::format("{}x{}", shape.rows, shape.cols); }
inline std::string text(const Extent& extent) { return fmt::format("{}x{}", extent.h, extent.w); }
inline std::string text(const Images& in) { return fmt::format("{}x{}x{}x{}", in.n, in.h, in.w, in.c); }

// These start with a space, or are empty.
inline std::string text_if(bool condition, const std::string& words) { return condition ? " " + words : ""; }
inline std::string text(Act act) { return text_if(act == Act::relu, "relu"); }
inline std::string text(Write mode) { return text_if(mode == Write::accumulate, "accumulate"); }

inline std::string text(const Window& window) {
  return text(window.size) + text_if(window.stride != 1, "stride " + text(window.stride)) +
         text_if(window.pad != 0, "pad " + text(window.pad));
}

}  // namespace ringlet::cases
