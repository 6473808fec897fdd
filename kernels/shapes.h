// The sizes and options that layers and kernels both speak of.
#pragma once

#include <cstdint>

namespace ringlet {

enum class Act { none, relu };

// A height and a width. One number gives both.
struct Extent {
  int64_t h = 0;
  int64_t w = 0;

  constexpr Extent() = default;
  constexpr Extent(int64_t side) : h(side), w(side) {}
  constexpr Extent(int64_t height, int64_t width) : h(height), w(width) {}

  constexpr int64_t area() const { return h * w; }
  constexpr bool operator==(const Extent&) const = default;
};

// The shape of an NHWC batch. Its view has pixels() rows and c columns, at a pitch of pitch_of(c).
struct Images {
  int64_t n = 0;
  int64_t h = 0;
  int64_t w = 0;
  int64_t c = 0;

  constexpr int64_t pixels() const { return n * h * w; }
  constexpr int64_t pixel(int64_t image, int64_t y, int64_t x) const { return (image * h + y) * w + x; }
};

// Random changes to training images. Like dropout's masks they depend on the seed, the step and the sample's place in
// the global batch, and never on the rank or the device.
struct Augmentation {
  double crop = 1;    // A window of at least this share of each side is enlarged to the whole image.
  bool flip = false;  // Half of the images are mirrored, left to right.
  int64_t shift = 0;  // After resizing, an image moves by up to this many pixels each way, and black moves in.

  constexpr bool any() const { return crop < 1 || flip || shift > 0; }
};

}  // namespace ringlet
