// The rungs that have a kernel of their own.
#pragma once

#include "kernels/conv.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda::ladder {

// A rung has either the first function, or the second and perhaps the third.
struct Kernel {
  void (*multiply)(const Device& device, View a, View b, View c) = nullptr;
  void (*convolve)(const Device& device, const Conv& conv, const ConvViews& views, void* workspace) = nullptr;
  int64_t (*workspace_bytes)(const Device& device, const Conv& conv) = nullptr;
};

extern const Kernel kNaive;
extern const Kernel kCoalesced;
extern const Kernel kSharedTiles;
extern const Kernel kRegisterTiles;
extern const Kernel kVectorLoads;
extern const Kernel kPrefetch;
extern const Kernel kTensorCores;
extern const Kernel kLoadMatrix;
extern const Kernel kWarpgroups;
extern const Kernel kTma;
extern const Kernel kProducer;

extern const Kernel kDirect;
extern const Kernel kIm2col;
extern const Kernel kImplicitGemm;

}  // namespace ringlet::cuda::ladder
