// From the bytes of a data set to the input of a network.
#pragma once

#include "kernels/family.h"

namespace ringlet {

// Bytes to floats from 0 to 1, resized to `size`. See resize.h.
struct PrepareBatch {
  Images in;
  Extent size;
  // If set, the bytes are a whole data set, and image i of the batch is its image picks[i]. In device memory.
  const int32_t* picks = nullptr;

  constexpr int64_t source(int64_t image) const { return picks != nullptr ? picks[image] : image; }
  constexpr Images out() const { return {in.n, size.h, size.w, in.c}; }
};

struct BatchKernels : Family {
  virtual void prepare(const PrepareBatch& batch, View bytes, View images) = 0;
};

}  // namespace ringlet
