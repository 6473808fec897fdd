// The reference kernels. Each states one output element as a formula, in double.
#pragma once

#include "kernels/host_backend.h"

namespace ringlet::reference {

std::unique_ptr<MatmulKernels> matmul_kernels();
std::unique_ptr<ConvKernels> conv_kernels(DType storage);
std::unique_ptr<PoolKernels> pool_kernels();
std::unique_ptr<NormKernels> norm_kernels();
std::unique_ptr<ElementwiseKernels> elementwise_kernels();
std::unique_ptr<ReduceKernels> reduce_kernels();
std::unique_ptr<LossKernels> loss_kernels();
std::unique_ptr<OptimizerKernels> optimizer_kernels();
std::unique_ptr<BatchKernels> batch_kernels();

}  // namespace ringlet::reference
