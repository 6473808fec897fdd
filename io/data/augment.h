#pragma once

#include <cstdint>
#include <span>

#include "kernels/geometry.h"

namespace ringlet {

// Random changes to a training image. Like dropout's masks they depend on the seed, the step and the sample's place in
// the global batch, and never on the rank or the thread.
struct Augmentation {
  double crop = 1;    // A window of at least this share of each side is enlarged to the whole image.
  bool flip = false;  // Half of the images are mirrored, left to right.
  uint64_t seed = 0;

  bool any() const { return crop < 1 || flip; }
  void apply(std::span<uint8_t> pixels, Extent size, int64_t step, int64_t place) const;
};

}  // namespace ringlet
