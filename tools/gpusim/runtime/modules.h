// The kernels and variables that nvcc's start-up code registers, loaded on first use.
#pragma once

#include "tools/gpusim/machine/kernel.h"
#include "tools/gpusim/runtime/limits.h"

namespace gpusim {

// A kernel on one device.
struct LoadedKernel {
  Kernel kernel;
  const Function* function = nullptr;
  int registers = 0;  // Per thread; 0 if the program has no machine code for the architecture.
  int ptx_version = 0;
  int max_dynamic_shared = 0;
  int max_cluster_size = kPortableClusterSize;
};

// On the current device. The arguments are the addresses of the host's stubs.
LoadedKernel& loaded_kernel(const void* function);
uint64_t symbol_address(const void* symbol);

}  // namespace gpusim
