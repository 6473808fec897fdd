// Programmatic dependent launch. On sm_90 and later, a kernel may start while the one before it in its stream or graph
// is still running, which hides its launch and whatever it can set up without touching global memory.
//
// The permission is the later kernel's, and only launch_kernel() gives it. So a kernel that is launched in any other
// way, such as NCCL's or a user's own, starts after the one before has ended, as ever.
#pragma once

#include <type_traits>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime/check.h"

namespace ringlet::cuda {

// Every thread of every kernel calls this before it touches global memory. It waits until the kernel before has ended,
// and then lets the next one start. In a kernel that did not start early it costs nothing.
__device__ inline void follow_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The blocks of a launch, which sm_90 can run in clusters.
struct Blocks {
  dim3 grid;
  unsigned per_cluster = 1;  // Along x.

  Blocks(dim3 grid, unsigned per_cluster = 1) : grid(grid), per_cluster(per_cluster) {}
  Blocks(unsigned count) : grid(count) {}
};

// kernel<<<blocks, threads, shared_bytes, device.stream>>>(arguments...), for one that calls follow_previous_kernel().
template <class... Params>
void launch_kernel(const Device& device, const char* name, void (*kernel)(Params...), Blocks blocks, dim3 threads,
                   size_t shared_bytes, const std::type_identity_t<Params>&... arguments) {
  // A kernel has to ask for more than 48 KiB.
  if (shared_bytes > 0)
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), name);

  cudaLaunchAttribute attributes[2];
  cudaLaunchConfig_t config{blocks.grid, threads, shared_bytes, device.stream, attributes};
  if (blocks.per_cluster > 1) {
    attributes[config.numAttrs++] = {.id = cudaLaunchAttributeClusterDimension,
                                     .val = {.clusterDim = {blocks.per_cluster, 1, 1}}};
  }
  // The code decides, not the GPU: one that is newer than the build runs the PTX of sm_80, which has no wait.
  cudaFuncAttributes code{};
  check(cudaFuncGetAttributes(&code, kernel), name);
  if (code.ptxVersion >= 90) {
    attributes[config.numAttrs++] = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                     .val = {.programmaticStreamSerializationAllowed = 1}};
  }

  const void* addresses[] = {static_cast<const void*>(&arguments)...};
  cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), const_cast<void**>(addresses));
  check_launch(name);
}

}  // namespace ringlet::cuda
