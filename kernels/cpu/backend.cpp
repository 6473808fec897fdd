#include <fmt/format.h>
#include <hwy/highway.h>

#include "kernels/cpu/families.h"

namespace ringlet {

std::shared_ptr<Backend> cpu::make_backend(int threads, const ConvAlgorithm* preferred) {
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = targets & -targets;  // Highway gives better instruction sets lower bits.
  const Threads on(threads);
  return std::make_shared<HostBackend>(fmt::format("CPU ({})", best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best)),
                                       DType::f32,
                                       Families{matmul_kernels(on), conv_kernels(on, preferred), pool_kernels(on),
                                                norm_kernels(on), elementwise_kernels(on), reduce_kernels(on),
                                                loss_kernels(on), optimizer_kernels(on), batch_kernels(on)});
}

std::shared_ptr<Backend> make_cpu_backend(int threads) { return cpu::make_backend(threads, nullptr); }

}  // namespace ringlet
