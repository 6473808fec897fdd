// Index arithmetic for kernels, which count in 32 bits: a GPU needs two or more instructions for each 64-bit one.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/view.h"

namespace ringlet::cuda {

// A little under 2^31, so that an index may run a block or a tile past the end without overflowing.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - (1 << 20);

// Throws unless the view holds `type` and has at most kMaxElements, padding included.
void require_indexable(View view, DType type);

// Division by a number that is fixed for a launch. A GPU has no integer divider, and `/` takes some twenty
// instructions; multiplying by a reciprocal takes three (Granlund and Montgomery, 1994). Exact from 0 to 2^31 - 1.
class Divisor {
 public:
  struct Result {
    int quotient;
    int remainder;
  };

  constexpr explicit Divisor(int64_t value = 1) : value_(static_cast<int>(value)) {
    while ((int64_t{1} << shift_) < value) ++shift_;
    reciprocal_ = static_cast<uint32_t>((((int64_t{1} << shift_) - value) << 32) / value + 1);
  }

  constexpr int value() const { return value_; }

  constexpr Result divide(int dividend) const {
    const auto n = static_cast<uint32_t>(dividend);
    const auto high = static_cast<uint32_t>(uint64_t{n} * reciprocal_ >> 32);
    const auto quotient = static_cast<int>((n + high) >> shift_);
    return {quotient, dividend - quotient * value_};
  }

 private:
  int value_;
  int shift_ = 0;
  uint32_t reciprocal_ = 0;  // 2^(32 + shift) / value, rounded up, without its top bit.
};

struct Pixel {
  int image;
  int y;
  int x;
};

// Turns a row of an image batch's view into a pixel, and back.
class PixelGrid {
 public:
  constexpr PixelGrid() = default;
  constexpr explicit PixelGrid(const Images& images) : height_(images.h), width_(images.w) {}

  constexpr int height() const { return height_.value(); }
  constexpr int width() const { return width_.value(); }
  constexpr int row(int image, int y, int x) const { return (image * height() + y) * width() + x; }

  constexpr Pixel pixel(int row) const {
    const auto [line, x] = width_.divide(row);
    const auto [image, y] = height_.divide(line);
    return {image, y, x};
  }

 private:
  Divisor height_;
  Divisor width_;
};

// One axis of a Window.
struct WindowAxis {
  int size;
  int stride;
  int pad;

  constexpr int start(int output) const { return output * stride - pad; }
};

constexpr WindowAxis vertical(const Window& window) {
  return {static_cast<int>(window.size.h), static_cast<int>(window.stride.h), static_cast<int>(window.pad.h)};
}

constexpr WindowAxis horizontal(const Window& window) {
  return {static_cast<int>(window.size.w), static_cast<int>(window.stride.w), static_cast<int>(window.pad.w)};
}

// 0 <= position < limit, in one comparison.
constexpr bool within(int position, int limit) {
  return static_cast<uint32_t>(position) < static_cast<uint32_t>(limit);
}

}  // namespace ringlet::cuda
