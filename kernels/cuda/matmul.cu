// c = act(op(a) op(b) + bias). Nothing is transposed in memory: each of the four cases is compiled as a main loop that
// runs through its factors the other way.
#include "kernels/cuda/gemm/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda {
namespace {

using VectorGemm = Gemm<Tile128x128, Tile64x64, Tile32x128>;  // The last is for dense layers at batch 32.
using ElementGemm = Gemm<Tile32x32>;

template <Sum kSumA, Sum kSumB>
void multiply(const Device& device, const GemmSize& size, View a, View b, const Epilogue& epilogue, void* workspace) {
  if (has_whole_vectors(a) && has_whole_vectors(b)) {
    VectorGemm::run(device, "matmul", size, Operand<Dense, kSumA, Read::vectors>{Dense(a)},
                    Operand<Dense, kSumB, Read::vectors>{Dense(b)}, epilogue, workspace);
  } else {
    ElementGemm::run(device, "matmul", size, Operand<Dense, kSumA, Read::elements>{Dense(a)},
                     Operand<Dense, kSumB, Read::elements>{Dense(b)}, epilogue, workspace);
  }
}

}  // namespace

int64_t matmul_bytes(const Device& device, const Matmul& matmul) {
  return std::max(most_bytes<VectorGemm, ElementGemm>(device, {matmul.m, matmul.n, matmul.k}),
                  hopper::matmul_bytes(device, matmul));
}

void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) {
  if (hopper::takes_matmul(device, matmul, a, b, bias, c)) {
    return hopper::matmul(device, matmul, a, b, bias, c, workspace);
  }
  using enum Sum;
  const auto with_plain_a = matmul.transpose_b ? multiply<along_rows, along_rows> : multiply<along_rows, down_columns>;
  const auto with_transposed_a =
      matmul.transpose_b ? multiply<down_columns, along_rows> : multiply<down_columns, down_columns>;
  const auto launch = matmul.transpose_a ? with_transposed_a : with_plain_a;
  launch(device, {matmul.m, matmul.n, matmul.k}, a, b, Epilogue(c, bias, matmul.act), workspace);
}

}  // namespace ringlet::cuda
