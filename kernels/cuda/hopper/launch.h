// The wgmma tier. Each function does what its namesake in ../launch.h does, for the shapes that it takes; the others,
// and all of them unless this tier was chosen, go to the mma tier.
#pragma once

#include "kernels/cuda/launch.h"

namespace ringlet::cuda::hopper {

// matmul.cu
bool takes_matmul(const Device& device, View a, View b, View c);
int64_t matmul_bytes(const Device& device, const Matmul& matmul);
void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace);

// conv_passes.cu
bool takes_forward(const Device& device, const Conv& conv);
bool takes_data_gradient(const Device& device, const Conv& conv);
bool takes_weight_gradient(const Device& device, const Conv& conv);
int64_t conv_pass_bytes(const Device& device, const Conv& conv);
void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View z, void* workspace);
void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace);
void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace);

}  // namespace ringlet::cuda::hopper
