// From the bytes of a data set to the input of a network.
#pragma once

#include "kernels/family.h"
#include "kernels/step.h"

namespace ringlet {

// Bytes to floats from 0 to 1, resized to `size`. See resize.h, and for the augmentation framing.h.
struct PrepareBatch {
  Images in;
  Extent size;
  // If set, the bytes are a whole data set, and image i of the batch is its image picks[i]. In device memory.
  const int32_t* picks = nullptr;
  Augmentation augmentation;
  const StepState* state = nullptr;  // For the augmentation.

  constexpr int64_t source(int64_t image) const { return picks != nullptr ? picks[image] : image; }
  constexpr Images out() const { return {in.n, size.h, size.w, in.c}; }
  constexpr bool only_scales() const { return size == Extent(in.h, in.w) && !augmentation.any(); }
};

// y = (x - mean) / deviation, for grey or colour images. A grey x may become a colour y.
struct Standardize {
  static constexpr int kColours = 3;
  float mean[kColours]{};
  float deviation[kColours]{};
};

struct BatchKernels : Family {
  virtual void prepare(const PrepareBatch& batch, View bytes, View images) = 0;
  virtual void standardize(const Standardize& channels, View x, View y) = 0;
};

}  // namespace ringlet
