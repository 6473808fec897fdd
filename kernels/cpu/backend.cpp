#include "kernels/cpu/backend.h"

#include <fmt/format.h>
#include <hwy/highway.h>

namespace ringlet {

std::string CpuBackend::description() const {
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = targets & -targets;  // Highway gives better instruction sets lower bits.
  return fmt::format("CPU ({})", best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best));
}

void CpuBackend::convert(View /*x*/, View /*y*/) { throw Error("the CPU back end has no bf16"); }

std::shared_ptr<Backend> make_cpu_backend(int threads) { return std::make_shared<CpuBackend>(threads); }

}  // namespace ringlet
