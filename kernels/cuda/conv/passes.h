// The general products of a convolution, which conv/layer.cpp puts together.
#pragma once

#include "kernels/conv.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda {

// z is the convolution's output before pooling, and dz the gradient before the activation.
// If fuses_pool(), convolve() takes `winners` and writes the pooled output; if not, it takes none and writes z.
constexpr bool pools_squares(const Conv& conv) {
  return conv.pool.size == 2 && conv.pool.stride == 2 && conv.pool.pad == 0;
}
bool fuses_pool(const Device& device, const Conv& conv);
int64_t conv_pass_bytes(const Device& device, const Conv& conv);
void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View out, View winners,
              void* workspace);
void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace);
void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace);

// For a layer with a ReLU or a pool: dz and, if wanted, dbias. Its workspace is
// that of a reduction of dz.
void conv_output_gradient(const Device& device, const Conv& conv, View y, View winners, View dy, View dz, Slot dbias,
                          void* workspace);

}  // namespace ringlet::cuda
