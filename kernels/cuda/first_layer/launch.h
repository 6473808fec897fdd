// Convolutions of grey and colour images in bf16. Their pixels are narrower than a vector, so the general product has
// to gather them from global memory one element at a time. These kernels bring whole lines to shared memory instead.
#pragma once

#include "kernels/cuda/launch.h"

namespace ringlet::cuda::first_layer {

// Whether the back end is in bf16, the layer has 1 to 4 channels and 5 to 64 filters, the lines under 128 of its output
// pixels fit in shared memory beside the weights, and both views start on a multiple of 16 bytes.
bool takes(const Device& device, const Conv& conv, View x, View dz = {});

// Each does what its namesake in ../launch.h does, for a layer that is taken.
int64_t conv_pass_bytes(const Device& device, const Conv& conv);
void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View out, View winners);
void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace);

}  // namespace ringlet::cuda::first_layer
