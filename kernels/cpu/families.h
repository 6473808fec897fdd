// The CPU's kernels. Threads divide a kernel's outputs and never its sums, so results do not depend on their number.
#pragma once

#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/threads.h"
#include "kernels/host_backend.h"

namespace ringlet::cpu {

template <class Kernels>
struct OnThreads : Kernels {
  explicit OnThreads(Threads threads) : threads_(threads) {}

 protected:
  Threads threads_;
};

// Hands each pass to an algorithm: to the preferred one if that handles it, and else by the rule.
struct ChosenConv : OnThreads<ConvKernels> {
  ChosenConv(Threads threads, const ConvAlgorithm* preferred) : OnThreads(threads), preferred_(preferred) {}

  const ConvAlgorithm& algorithm_for(const Conv& conv, Pass pass) const {
    return preferred_ != nullptr && preferred_->handles(conv, pass) ? *preferred_ : fastest_algorithm(conv, pass);
  }

 private:
  const ConvAlgorithm* preferred_;
};

std::unique_ptr<MatmulKernels> matmul_kernels(Threads threads);
std::unique_ptr<ConvKernels> conv_kernels(Threads threads, const ConvAlgorithm* preferred);
std::unique_ptr<PoolKernels> pool_kernels(Threads threads);
std::unique_ptr<NormKernels> norm_kernels(Threads threads);
std::unique_ptr<ElementwiseKernels> elementwise_kernels(Threads threads);
std::unique_ptr<ReduceKernels> reduce_kernels(Threads threads);
std::unique_ptr<LossKernels> loss_kernels(Threads threads);
std::unique_ptr<OptimizerKernels> optimizer_kernels(Threads threads);
std::unique_ptr<BatchKernels> batch_kernels(Threads threads);

// make_cpu_backend(), with a preferred algorithm for convolutions.
std::shared_ptr<Backend> make_backend(int threads, const ConvAlgorithm* preferred);

}  // namespace ringlet::cpu
