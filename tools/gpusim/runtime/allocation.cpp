// Allocating device, managed and pinned memory.
#include "tools/gpusim/runtime/runtime.h"

using namespace gpusim;

namespace {

uint64_t total_bytes() { return static_cast<uint64_t>(runtime().architecture.memory_gib) << 30; }
uint64_t free_bytes() { return total_bytes() - runtime().memory.bytes_on(host_thread().device); }

void allocate(void** pointer, size_t size, Allocation::Kind kind) {
  check_safe_during_capture();
  *pointer = nullptr;
  if (size == 0) return;
  require(kind != Allocation::device || size <= free_bytes(), cudaErrorMemoryAllocation,
          "{} bytes were asked for and {} are free", size, free_bytes());
  const Allocation* allocation = runtime().memory.allocate(size, kind, host_thread().device);
  require(allocation != nullptr, cudaErrorMemoryAllocation, "the host has no room for {} bytes", size);
  *pointer = pointer_to(allocation->address);
}

// Freeing waits for the device, as it does on a GPU.
void release(void* pointer, std::initializer_list<Allocation::Kind> kinds, cudaError_t error = cudaErrorInvalidValue) {
  check_safe_during_capture();
  if (pointer == nullptr) return;
  const uint64_t address = address_of(pointer);
  const Allocation* allocation = runtime().memory.find(address);
  require(allocation != nullptr && allocation->address == address && std::ranges::count(kinds, allocation->kind) != 0,
          error, "{} is not the start of an allocation that this call frees", pointer);
  synchronize_device(allocation->owner);
  runtime().memory.release(address);
}

}  // namespace

bool gpusim::is_reachable(int device, const void* pointer, size_t bytes) {
  const std::scoped_lock lock(runtime().mutex);
  const Allocation* allocation = runtime().memory.find(address_of(pointer));
  return allocation != nullptr && allocation->holds(address_of(pointer), bytes) &&
         (!allocation->on_device() || allocation->owner == device);
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return call([&] { allocate(devPtr, size, Allocation::device); });
}

cudaError_t cudaMallocPitch(void** devPtr, size_t* pitch, size_t width, size_t height) {
  constexpr size_t kRowAlignment = 512;
  *pitch = (width + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
  return cudaMalloc(devPtr, *pitch * height);
}

cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) {
  return call([&] { allocate(devPtr, size, Allocation::managed); });
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  return call([&] { allocate(pHost, size, Allocation::pinned); });
}

cudaError_t cudaMallocHost(void** ptr, size_t size) { return cudaHostAlloc(ptr, size, cudaHostAllocDefault); }

cudaError_t cudaFree(void* devPtr) {
  return call([&] { release(devPtr, {Allocation::device, Allocation::managed}); });
}

cudaError_t cudaFreeHost(void* ptr) {
  return call([&] { release(ptr, {Allocation::pinned}); });
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned /*flags*/) {
  return call([&] {
    check_safe_during_capture();
    GlobalMemory& memory = runtime().memory;
    require(ptr != nullptr && size > 0, cudaErrorInvalidValue, "the range is empty");
    require(memory.find(address_of(ptr)) == nullptr && memory.find(address_of(ptr) + size - 1) == nullptr,
            cudaErrorHostMemoryAlreadyRegistered, "CUDA already knows the memory at {}", ptr);
    memory.adopt(ptr, size, host_thread().device);
  });
}

cudaError_t cudaHostUnregister(void* ptr) {
  return call([&] { release(ptr, {Allocation::registered}, cudaErrorHostMemoryNotRegistered); });
}

cudaError_t cudaHostGetDevicePointer(void** pDevice, void* pHost, unsigned /*flags*/) {
  return call([&] {
    const Allocation* allocation = runtime().memory.find(address_of(pHost));
    require(allocation != nullptr && !allocation->on_device(), cudaErrorInvalidValue, "{} is not pinned", pHost);
    *pDevice = pHost;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* ptr) {
  return call([&] {
    *attributes = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    const Allocation* allocation = runtime().memory.find(address_of(ptr));
    if (allocation == nullptr) return;
    attributes->type = allocation->on_device() ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
    if (allocation->kind == Allocation::managed) attributes->type = cudaMemoryTypeManaged;
    attributes->device = allocation->owner;
    attributes->devicePointer = const_cast<void*>(ptr);
    if (!allocation->on_device()) attributes->hostPointer = attributes->devicePointer;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *free = free_bytes();
    *total = total_bytes();
  });
}

// Managed memory never moves here.
cudaError_t cudaMemPrefetchAsync(const void* devPtr, size_t count, cudaMemLocation /*location*/, unsigned /*flags*/,
                                 cudaStream_t stream) {
  return call([&] {
    stream_of(stream);
    const Allocation* allocation = runtime().memory.find(address_of(devPtr));
    require(allocation != nullptr && allocation->kind == Allocation::managed &&
                allocation->holds(address_of(devPtr), count),
            cudaErrorInvalidValue, "the {} bytes at {} are not managed memory", count, devPtr);
  });
}
