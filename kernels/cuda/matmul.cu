// c = act(op(a) op(b) + bias). Nothing is transposed in memory: each of the four cases is compiled as a main loop that
// runs through its factors the other way.
#include "kernels/cuda/gemm/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda {
namespace {

using VectorGemm = Gemm<Tile128x128, Tile64x64, Tile32x128>;  // The last is for dense layers at batch 32.
using ElementGemm = Gemm<Tile32x32>;

template <Sum kSumA, Sum kSumB>
void run_gemm(const Device& device, const GemmSize& size, View a, View b, const Epilogue& epilogue, void* workspace) {
  if (has_whole_vectors(a) && has_whole_vectors(b)) {
    VectorGemm::run(device, "matmul", size, Operand<Dense, kSumA, Read::vectors>{Dense(a)},
                    Operand<Dense, kSumB, Read::vectors>{Dense(b)}, epilogue, workspace);
  } else {
    ElementGemm::run(device, "matmul", size, Operand<Dense, kSumA, Read::elements>{Dense(a)},
                     Operand<Dense, kSumB, Read::elements>{Dense(b)}, epilogue, workspace);
  }
}

struct CudaMatmul final : OnDevice<MatmulKernels> {
  using OnDevice::OnDevice;

  int64_t workspace_bytes(const Matmul& matmul) const override {
    return std::max(most_bytes<VectorGemm, ElementGemm>(device_, {matmul.m, matmul.n, matmul.k}),
                    hopper::matmul_bytes(device_, matmul));
  }

  void multiply(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override {
    if (hopper::takes_matmul(device_, matmul, a, b, bias, c)) {
      return hopper::matmul(device_, matmul, a, b, bias, c, workspace);
    }
    using enum Sum;
    const auto with_plain_a =
        matmul.transpose_b ? run_gemm<along_rows, along_rows> : run_gemm<along_rows, down_columns>;
    const auto with_transposed_a =
        matmul.transpose_b ? run_gemm<down_columns, along_rows> : run_gemm<down_columns, down_columns>;
    const auto launch = matmul.transpose_a ? with_transposed_a : with_plain_a;
    launch(device_, {matmul.m, matmul.n, matmul.k}, a, b, Epilogue(c, bias, matmul.act), workspace);
  }
};

}  // namespace

std::unique_ptr<MatmulKernels> matmul_kernels(const Device& device) { return std::make_unique<CudaMatmul>(device); }

}  // namespace ringlet::cuda
