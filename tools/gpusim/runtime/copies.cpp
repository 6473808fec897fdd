// cudaMemcpy and cudaMemset in their forms. Each returns as early as the real one may.
#include <cstring>

#include "tools/gpusim/runtime/modules.h"
#include "tools/gpusim/runtime/runtime.h"

using namespace gpusim;

namespace {

// One end of a copy of some rows.
struct End {
  const void* pointer;
  size_t pitch = 0;

  void* row(size_t index) const { return pointer_to(address_of(pointer) + index * pitch); }
};

struct Extent {
  size_t width;
  size_t height = 1;

  size_t span(const End& end) const { return (height - 1) * end.pitch + width; }
};

// The allocation of one end, or null for pageable memory.
const Allocation* checked(const End& end, Extent extent, bool said_device, bool said_host) {
  const GlobalMemory& memory = runtime().memory;
  const uint64_t address = address_of(end.pointer);
  const Allocation* allocation = memory.find(address);
  const bool fits = allocation != nullptr ? allocation->holds(address, extent.span(end))
                                          : address != 0 && !said_device && !memory.is_device_address(address);
  if (!fits) {
    throw Refusal{cudaErrorInvalidValue, fmt::format("out of bounds: {} bytes at {}, {}", extent.span(end), end.pointer,
                                                     memory.describe(address))};
  }
  require(!said_host || allocation == nullptr || !allocation->on_device(), cudaErrorInvalidValue,
          "{} is device memory, which the direction of the copy denies", end.pointer);
  require(extent.height == 1 || end.pitch >= extent.width, cudaErrorInvalidPitchValue,
          "rows of {} bytes have a pitch of {}", extent.width, end.pitch);
  return allocation;
}

void copy(End to, End from, Extent extent, cudaMemcpyKind kind, cudaStream_t handle, bool is_async) {
  Stream& stream = stream_of(handle);
  if (extent.width == 0 || extent.height == 0) return;
  const bool stated = kind != cudaMemcpyDefault;
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  const Allocation* target = checked(to, extent, to_device, stated && !to_device);
  const Allocation* source = checked(from, extent, from_device, stated && !from_device);
  const bool target_on_device = target != nullptr && target->on_device();
  const bool source_on_device = source != nullptr && source->on_device();

  // A pageable source is read at once, but may reach the device long after even cudaMemcpy has returned.
  std::shared_ptr<const std::string> staged;
  if (source == nullptr && !stream.capture) {
    staged = std::make_shared<std::string>(static_cast<const char*>(from.pointer), extent.span(from));
    from.pointer = staged->data();
  }
  const std::string name = fmt::format("a copy of {} bytes", extent.width * extent.height);
  enqueue(stream, work_of(name, cudaGraphNodeTypeMemcpy, [to, from, extent, staged] {
            for (size_t row = 0; row < extent.height; ++row)
              runtime().memory.copy(to.row(row), from.row(row), extent.width);
          }));
  // Even cudaMemcpyAsync waits for a pageable target. cudaMemcpy waits unless the host has no more part in the copy.
  const bool needs_host = !target_on_device || (source != nullptr && !source_on_device);
  if (is_async ? target == nullptr && !stream.capture : needs_host) synchronize(stream);
}

void fill(End to, int value, Extent extent, cudaStream_t handle, bool is_async) {
  Stream& stream = stream_of(handle);
  if (extent.width == 0 || extent.height == 0) return;
  const bool on_device = checked(to, extent, true, false)->on_device();
  const std::string name = fmt::format("a memset of {} bytes", extent.width * extent.height);
  enqueue(stream, work_of(name, cudaGraphNodeTypeMemset, [=] {
            for (size_t row = 0; row < extent.height; ++row) runtime().memory.fill(to.row(row), value, extent.width);
          }));
  if (!is_async && !on_device) synchronize(stream);
}

End in_symbol(const void* symbol, size_t offset) { return {pointer_to(symbol_address(symbol) + offset)}; }

}  // namespace

void gpusim::copy_in_step(void* to, const void* from, size_t bytes) { runtime().memory.copy(to, from, bytes); }

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind kind) {
  return call([&] { copy({dst}, {src}, {count}, kind, nullptr, false); });
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] { copy({dst}, {src}, {count}, kind, stream, true); });
}

cudaError_t cudaMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return call([&] { copy({dst, dpitch}, {src, spitch}, {width, height}, kind, nullptr, false); });
}

cudaError_t cudaMemcpy2DAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] { copy({dst, dpitch}, {src, spitch}, {width, height}, kind, stream, true); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* src, size_t count, size_t offset, cudaMemcpyKind kind) {
  return call([&] { copy(in_symbol(symbol, offset), {src}, {count}, kind, nullptr, false); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* src, size_t count, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] { copy(in_symbol(symbol, offset), {src}, {count}, kind, stream, true); });
}

cudaError_t cudaMemcpyFromSymbol(void* dst, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind) {
  return call([&] { copy({dst}, in_symbol(symbol, offset), {count}, kind, nullptr, false); });
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return call([&] { fill({devPtr}, value, {count}, nullptr, false); });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return call([&] { fill({devPtr}, value, {count}, stream, true); });
}

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return call([&] { fill({devPtr, pitch}, value, {width, height}, stream, true); });
}
