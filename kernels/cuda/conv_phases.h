// With a stride of s, input position i meets only the taps t with t = (i + pad) mod s, which are the same for every
// s-th position. Such a set of positions is a phase. Its gradient is an unstrided convolution of dz with its own taps
// in reverse, so no zero is ever multiplied.
#pragma once

#include <vector>

#include "kernels/cuda/gemm_plan.h"
#include "kernels/descriptors.h"

namespace ringlet::cuda {

struct Phase {
  Extent first;
  Images pixels;
  Window window;  // Over dz.
  Extent last_tap;
  GemmSize size;
};

std::vector<Phase> phases_of(const Conv& conv);

}  // namespace ringlet::cuda
