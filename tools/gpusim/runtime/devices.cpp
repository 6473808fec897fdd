// Choosing a device and asking what it is.
#include <dlfcn.h>

#include "tools/gpusim/runtime/limits.h"
#include "tools/gpusim/runtime/runtime.h"

using namespace gpusim;

namespace {

cudaDeviceProp properties_of(int device) {
  check_device(device);
  const Architecture& arch = runtime().architecture;
  const int number = runtime().devices[device];
  cudaDeviceProp p{};
  fmt::format_to(p.name, "gpusim {}", arch.name);
  fmt::format_to(p.uuid.bytes, "gpusim-device-{:02}", number);  // The same in every process.
  p.pciBusID = number + 1;
  p.major = arch.version / 10;
  p.minor = arch.version % 10;
  p.multiProcessorCount = arch.multiprocessors;
  p.totalGlobalMem = static_cast<size_t>(arch.memory_gib) << 30;
  p.totalConstMem = kConstantBytes;
  p.l2CacheSize = arch.l2_mib << 20;
  p.sharedMemPerBlock = kSharedWithoutOptIn;
  p.sharedMemPerBlockOptin = arch.shared_per_block_opt_in;
  p.sharedMemPerMultiprocessor = arch.shared_per_multiprocessor;
  p.reservedSharedMemPerBlock = arch.reserved_shared();
  p.regsPerBlock = p.regsPerMultiprocessor = kRegistersPerMultiprocessor;
  p.warpSize = kWarpSize;
  p.maxThreadsPerBlock = kMaxThreadsPerBlock;
  p.maxThreadsPerMultiProcessor = arch.threads_per_multiprocessor;
  p.maxBlocksPerMultiProcessor = arch.blocks_per_multiprocessor;
  for (int axis = 0; axis < 3; ++axis) {
    p.maxThreadsDim[axis] = kMaxBlock[axis];
    p.maxGridSize[axis] = kMaxGrid[axis];
  }
  p.clusterLaunch = arch.has_clusters() ? 1 : 0;
  p.canMapHostMemory = p.unifiedAddressing = p.managedMemory = p.concurrentKernels = p.hostRegisterSupported = 1;
  p.streamPrioritiesSupported = p.asyncEngineCount = 1;
  return p;
}

int64_t attribute_of(const cudaDeviceProp& p, cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return p.major;
    case cudaDevAttrComputeCapabilityMinor: return p.minor;
    case cudaDevAttrMultiProcessorCount: return p.multiProcessorCount;
    case cudaDevAttrWarpSize: return p.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return p.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return p.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxBlockDimX: return p.maxThreadsDim[0];
    case cudaDevAttrMaxBlockDimY: return p.maxThreadsDim[1];
    case cudaDevAttrMaxBlockDimZ: return p.maxThreadsDim[2];
    case cudaDevAttrMaxGridDimX: return p.maxGridSize[0];
    case cudaDevAttrMaxGridDimY: return p.maxGridSize[1];
    case cudaDevAttrMaxGridDimZ: return p.maxGridSize[2];
    case cudaDevAttrMaxRegistersPerBlock: return p.regsPerBlock;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return p.regsPerMultiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return p.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return p.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return p.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return p.reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return p.totalConstMem;
    case cudaDevAttrL2CacheSize: return p.l2CacheSize;
    case cudaDevAttrPciBusId: return p.pciBusID;
    case cudaDevAttrPciDeviceId: return p.pciDeviceID;
    case cudaDevAttrPciDomainId: return p.pciDomainID;
    case cudaDevAttrClusterLaunch: return p.clusterLaunch;
    case cudaDevAttrCooperativeLaunch: return p.cooperativeLaunch;
    case cudaDevAttrUnifiedAddressing: return p.unifiedAddressing;
    case cudaDevAttrManagedMemory: return p.managedMemory;
    case cudaDevAttrConcurrentManagedAccess: return p.concurrentManagedAccess;
    case cudaDevAttrMemoryPoolsSupported: return p.memoryPoolsSupported;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
    case cudaDevAttrGlobalMemoryBusWidth: return 0;  // The simulator has no speed to tell.
    default:
      throw Refusal{cudaErrorNotSupported, fmt::format("attribute {} is not supported", static_cast<int>(attribute))};
  }
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(runtime().devices.size());
  return call([] {});
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { *device = host_thread().device; });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] {
    check_device(device);
    host_thread().device = device;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return call([&] { *prop = properties_of(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  return call([&] { *value = static_cast<int>(attribute_of(properties_of(device), attr)); });
}

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return call([&] { std::snprintf(pciBusId, len, "0000:%02X:00.0", properties_of(device).pciBusID); });
}

cudaError_t cudaDeviceCanAccessPeer(int* canAccessPeer, int device, int peerDevice) {
  return call([&] {
    check_device(device);
    check_device(peerDevice);
    *canAccessPeer = 0;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  constexpr int kGreatest = -5;
  return call([&] {
    if (leastPriority != nullptr) *leastPriority = 0;
    if (greatestPriority != nullptr) *greatestPriority = kGreatest;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] { synchronize_device(host_thread().device); });
}

// Programs call this as they end, so it only finishes their work.
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }

cudaError_t cudaRuntimeGetVersion(int* runtimeVersion) {
  *runtimeVersion = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* driverVersion) { return cudaRuntimeGetVersion(driverVersion); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned /*cudaVersion*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  *funcPtr = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  if (*funcPtr == nullptr) fail("not supported: the driver function {}", symbol);
  if (driverStatus != nullptr) *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** funcPtr, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* driverStatus) {
  return cudaGetDriverEntryPointByVersion(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}
#endif
