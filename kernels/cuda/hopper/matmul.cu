// The product of ../matmul.cu, for factors whose rows TMA can fetch.
#include "kernels/cuda/hopper/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda::hopper {
namespace {

using DenseGemm = Gemm<2, 4>;

Boxes size_in_boxes(const Matmul& matmul) { return {boxes_for(matmul.m), boxes_for(matmul.n), boxes_for(matmul.k)}; }

template <Sum kSumA, Sum kSumB>
void multiply(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) {
  DenseGemm::run(device, "matmul", size_in_boxes(matmul), Operand<Dense, kSumA>{Dense(a)},
                 Operand<Dense, kSumB>{Dense(b)}, Epilogue(c, bias, matmul.act), c.view.pitch, workspace);
}

}  // namespace

// The padding of c must end within its last box, since that is as far as tiles are sure to reach.
bool takes_matmul(const Device& device, View a, View b, View c) {
  return device.options.tier == Tier::wgmma && fits_tma(a) && fits_tma(b) && boxes_for(c.pitch) == boxes_for(c.cols);
}

int64_t matmul_bytes(const Device& device, const Matmul& matmul) {
  return device.options.tier == Tier::wgmma ? DenseGemm::bytes(device, size_in_boxes(matmul)) : 0;
}

void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) {
  using enum Sum;
  const auto with_plain_a = matmul.transpose_b ? multiply<along_rows, along_rows> : multiply<along_rows, down_columns>;
  const auto with_transposed_a =
      matmul.transpose_b ? multiply<down_columns, along_rows> : multiply<down_columns, down_columns>;
  (matmul.transpose_a ? with_transposed_a : with_plain_a)(device, matmul, a, b, bias, c, workspace);
}

}  // namespace ringlet::cuda::hopper
