// Convolutions that sum their products as the formula has them, a cache-sized piece of an image at a time.
#pragma once

#include "kernels/cpu/conv_algorithm.h"

namespace ringlet::cpu {

extern const ConvAlgorithm kNarrow;  // Forward and weight gradient for inputs of a few channels.
extern const ConvAlgorithm kSparse;  // Both gradients behind a max-pool, from its winners alone.

// Grey and colour images, whose pixels are stored without padding.
constexpr bool is_narrow(int64_t channels) { return pitch_of(channels) < 8; }

}  // namespace ringlet::cpu
