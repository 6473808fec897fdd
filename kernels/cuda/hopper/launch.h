// The wgmma tier. Each function does what its namesake in ../launch.h does, for the shapes that it takes; the others,
// and all of them unless this tier was chosen, go to the mma tier.
#pragma once

#include "kernels/cuda/conv/passes.h"
#include "kernels/cuda/conv/phases.h"
#include "kernels/cuda/hopper/schedule.h"
#include "kernels/cuda/launch.h"
#include "kernels/matmul.h"

namespace ringlet::cuda::hopper {

// matmul.cu
Boxes size_in_boxes(const Matmul& matmul);
bool takes_matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c);
int64_t matmul_bytes(const Device& device, const Matmul& matmul);
void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace);

// conv_passes.cu
Boxes forward_size(const Conv& conv);
Boxes data_gradient_size(const Conv& conv, const Phase& phase);
Boxes weight_gradient_size(const Conv& conv);
bool takes_forward(const Device& device, const Conv& conv);
bool takes_data_gradient(const Device& device, const Conv& conv);
bool takes_weight_gradient(const Device& device, const Conv& conv);
int64_t conv_pass_bytes(const Device& device, const Conv& conv);
void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View z, void* workspace);
void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace);
void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace);

}  // namespace ringlet::cuda::hopper
