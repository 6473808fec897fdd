#include "kernels/host_backend.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace ringlet {

void* HostBackend::allocate(int64_t bytes) {
  void* memory = std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  if (memory == nullptr) throw Error(fmt::format("out of memory: could not allocate {} MiB", ceil_div(bytes, 1 << 20)));
  return memory;
}

void HostBackend::release(void* memory) noexcept { std::free(memory); }
int64_t HostBackend::free_bytes() const { return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE); }
void HostBackend::upload(const void* host, void* device, int64_t bytes) { std::memcpy(device, host, bytes); }
void HostBackend::download(const void* device, void* host, int64_t bytes) { std::memcpy(host, device, bytes); }
void HostBackend::copy(View from, View to) { std::memmove(to.data, from.data, from.bytes()); }
void HostBackend::zero(View view) { std::memset(view.data, 0, view.bytes()); }

void HostBackend::record_loss(double sum, const StepState& state, View loss, Metrics& metrics) {
  *loss.row() = static_cast<float>(sum / static_cast<double>(state.samples));
  metrics.loss += sum;
  if (!std::isfinite(*loss.row()) && metrics.diverged_at == 0) metrics.diverged_at = state.step;
}

}  // namespace ringlet
