// Programmatic dependent launch. In a captured step on sm_90 or later, a kernel may start while the one before it is
// still running, which hides its launch and whatever it can set up without reading global memory.
#pragma once

namespace ringlet::cuda {

// Every thread of every kernel calls this before it touches global memory. It waits until the kernel before has ended,
// and then lets the next one start. In a kernel that did not start early it costs nothing.
__device__ inline void follow_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace ringlet::cuda
