// With a stride of s, input position i meets only the taps t with t = (i + pad) mod s, which are the same for every
// s-th position. Such a set of positions is a phase. Its gradient is an unstrided convolution of dz with its own taps
// in reverse, so no zero is ever multiplied.
#pragma once

#include <vector>

#include "kernels/conv.h"
#include "kernels/cuda/gemm/plan.h"

namespace ringlet::cuda {

struct Phase {
  Extent first;     // Its first pixel in an image of dx.
  Images pixels;    // All of its pixels, as if they were neighbours.
  Window window;    // Its taps, sliding over dz.
  Extent last_tap;  // In the filter. The window's taps count back from here, a stride apart.
  GemmSize size;    // Of its product.
};

std::vector<Phase> phases_of(const Conv& conv);

}  // namespace ringlet::cuda
