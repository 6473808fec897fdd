// Convolution by Winograd's method, for 3 x 3 and 5 x 5 windows at stride 1. Read matrices.h and stages.h first.
#pragma once

#include "kernels/cpu/conv_algorithm.h"

namespace ringlet::cpu {

// Named for the side of their tiles and of their window.
extern const ConvAlgorithm kWinograd2x3;
extern const ConvAlgorithm kWinograd4x3;
extern const ConvAlgorithm kWinograd5x3;
extern const ConvAlgorithm kWinograd4x5;

// The one that costs least, or null if a direct convolution is cheaper than all.
const ConvAlgorithm* winograd_for(const Conv& conv);

}  // namespace ringlet::cpu
