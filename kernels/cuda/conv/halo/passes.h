// The three passes of a narrow layer. Here a Conv has no pool or one of 2 x 2, and is one that launch.h takes.
#pragma once

#include "kernels/cuda/conv/halo/plan.h"

namespace ringlet::cuda::halo {

// What the gradient in front of the ReLU and the pool is made from.
struct OutputGradient {
  View dy;
  View y;
  View winners;
};

// A pool leaves out a last line or column that none of its windows covers.
constexpr Images pixels_in_use(const Conv& conv) {
  const Images out = conv.out();
  return conv.pools() ? Images{out.n, 2 * out.h, 2 * out.w, out.c} : out;
}

// convolve.cu
bool fits_forward(const Device& device, const Conv& conv);
bool fits_data_gradient(const Device& device, const Conv& conv);
void data_gradient(const Device& device, const Conv& conv, const OutputGradient& from, View w, Slot dx);

// weight_gradient.cu
bool fits_weight_gradient(const Device& device, const Conv& conv);
int64_t weight_gradient_bytes(const Device& device, const Conv& conv);
void weight_gradient(const Device& device, const Conv& conv, const OutputGradient& from, View x, Slot dw, Slot dbias,
                     void* workspace);

}  // namespace ringlet::cuda::halo
