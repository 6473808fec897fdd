#include "kernels/host_backend.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace ringlet {

// A product walks down columns whose elements lie many kilobytes apart. On ordinary pages of 4 KiB each of them would
// need an address translation of its own, and a core remembers only a few thousand. The advice is only that: Linux
// may have huge pages switched off, or none free.
void* HostBackend::allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : kAlignment, round_up(bytes, kAlignment)) != 0) {
    throw Error(fmt::format("out of memory: could not allocate {} MiB", ceil_div(bytes, 1 << 20)),
                Error::Cause::out_of_memory);
  }
  if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void HostBackend::release(void* memory) noexcept { std::free(memory); }
int64_t HostBackend::free_bytes() const { return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE); }
void HostBackend::upload(const void* host, void* device, int64_t bytes) { std::memcpy(device, host, bytes); }
void HostBackend::download(const void* device, void* host, int64_t bytes) { std::memcpy(host, device, bytes); }
void HostBackend::copy(View from, View to) { std::memmove(to.data, from.data, from.bytes()); }
void HostBackend::zero(View view) { std::memset(view.data, 0, view.bytes()); }

void record_loss(double sum, const StepState& state, View loss, Metrics& metrics) {
  *loss.row() = static_cast<float>(sum / static_cast<double>(state.samples));
  metrics.loss += sum;
  if (!std::isfinite(*loss.row()) && metrics.diverged_at == 0) metrics.diverged_at = state.step;
}

}  // namespace ringlet
