#include "kernels/reference/families.h"

namespace ringlet {

std::shared_ptr<Backend> make_reference_backend(DType storage) {
  using namespace reference;
  return std::make_shared<HostBackend>(
      "scalar reference", storage,
      Families{matmul_kernels(), conv_kernels(storage), pool_kernels(), norm_kernels(), elementwise_kernels(),
               reduce_kernels(), loss_kernels(), optimizer_kernels(), batch_kernels()});
}

}  // namespace ringlet
