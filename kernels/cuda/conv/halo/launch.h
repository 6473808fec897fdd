// Convolutions of up to 64 channels and filters in bf16, on mma.sync. As general products they would spend their time
// on addresses, and fetch every pixel once for each tap. These kernels fetch it once. See tiles.cuh.
#pragma once

#include "kernels/conv.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda::halo {

// Whether these kernels do all of the layer: its bias, its ReLU, its pool and the gradients that are wanted.
bool takes_forward(const Device& device, const Conv& conv, const ConvViews& views);
bool takes_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients);

int64_t conv_bytes(const Device& device, const Conv& conv);
void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, View winners);
void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, View winners,
                   const ConvGradients& gradients, void* workspace);

}  // namespace ringlet::cuda::halo
