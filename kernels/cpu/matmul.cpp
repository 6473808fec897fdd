// Which of the algorithms in matmul/ takes a product.
#include <algorithm>
#include <array>

#include "kernels/cpu/families.h"
#include "kernels/cpu/matmul/algorithm.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kHandful = 12;  // Of rows or columns: too few to fill a register tile's vectors.

}  // namespace

MatmulOperands::MatmulOperands(const Matmul& matmul, View stored_a, View stored_b, View optional_bias, Slot result)
    : a{stored_a.row(), stored_a.pitch}, b{stored_b.row(), stored_b.pitch}, bias(optional_bias.row()), c(result) {
  if (matmul.transpose_a) a = a.transposed();
  if (matmul.transpose_b) b = b.transposed();
}

std::span<const MatmulAlgorithm* const> matmul_algorithms() {
  static constexpr std::array kAll{&kBlockedMatmul, &kTransposedMatmul, &kDotsMatmul};
  return kAll;
}

const MatmulAlgorithm& fastest_algorithm(const Matmul& matmul) {
  if (kDotsMatmul.handles(matmul) && std::min(matmul.m, matmul.n) <= kHandful) return kDotsMatmul;
  // Either way one factor is transposed as it is packed, so let it be the smaller.
  if (kTransposedMatmul.handles(matmul) && matmul.m < matmul.n) return kTransposedMatmul;
  return kBlockedMatmul;
}

namespace {

struct CpuMatmul final : OnThreads<MatmulKernels> {
  using OnThreads::OnThreads;

  int64_t workspace_bytes(const Matmul& matmul) const override {
    return fastest_algorithm(matmul).workspace_bytes(threads_, matmul);
  }

  void multiply(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override {
    fastest_algorithm(matmul).multiply(threads_, matmul, {matmul, a, b, bias, c}, workspace);
  }
};

}  // namespace

std::unique_ptr<MatmulKernels> matmul_kernels(Threads threads) { return std::make_unique<CpuMatmul>(threads); }

}  // namespace ringlet::cpu
