#include "kernels/cuda/runtime/tier.h"

namespace ringlet::cuda {

// Only nvcc knows the list. To ask a GPU which code it loads would cost every rank a context on every GPU.
int newest_built_architecture([[maybe_unused]] int capability) {
  int newest = 0;
#ifdef __CUDA_ARCH_LIST__
  for (const int built : {__CUDA_ARCH_LIST__}) newest = built / 10 <= capability ? built / 10 : newest;
#endif
  return newest;
}

}  // namespace ringlet::cuda
