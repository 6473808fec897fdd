// Kernels come in families. Each has a header with its descriptors and its interface, and a class in each back end.
#pragma once

#include <memory>

#include "kernels/geometry.h"

namespace ringlet {

// A kernel may still be running when its call returns. It never takes device memory or waits: one that needs scratch
// memory says how many bytes, and is handed that much, uninitialised. It trusts its arguments, which ops/ checks, and
// no view is empty. The same call on the same machine gives the same bits.
struct Family {
  virtual ~Family() = default;
};

struct MatmulKernels;
struct ConvKernels;
struct PoolKernels;
struct NormKernels;
struct ElementwiseKernels;
struct ReduceKernels;
struct LossKernels;
struct OptimizerKernels;
struct BatchKernels;

struct Families {
  std::shared_ptr<MatmulKernels> matmul;
  std::shared_ptr<ConvKernels> conv;
  std::shared_ptr<PoolKernels> pooling;
  std::shared_ptr<NormKernels> norm;
  std::shared_ptr<ElementwiseKernels> elementwise;
  std::shared_ptr<ReduceKernels> reduce;
  std::shared_ptr<LossKernels> loss;
  std::shared_ptr<OptimizerKernels> optimizer;
  std::shared_ptr<BatchKernels> batch;
};

// What a kernel asks before it fuses an activation. It may then clamp at zero, read the gradient's gate from the
// output, and swap the activation with a max-pool. Another activation has to be a case here, and keep out of those.
constexpr bool is_relu(Act act) {
  switch (act) {
    case Act::none: return false;
    case Act::relu: return true;
  }
  return false;
}

}  // namespace ringlet
