// What the launch rules know of some GPUs.
#pragma once

#include "kernels/cuda/launch.h"

namespace ringlet::cases {

constexpr cuda::SharedMemory kA100Shared{163 << 10, 164 << 10, 1 << 10};
constexpr cuda::SharedMemory kL4Shared{99 << 10, 100 << 10, 1 << 10};
constexpr cuda::SharedMemory kH100Shared{227 << 10, 228 << 10, 1 << 10};

}  // namespace ringlet::cases
