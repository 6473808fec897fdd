#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

struct ReferenceMatmul final : MatmulKernels {
  int64_t workspace_bytes(const Matmul& /*matmul*/) const override { return 0; }

  void multiply(const Matmul& matmul, View a, View b, View bias, Slot c, void* /*workspace*/) override {
    define(overwrite(c.view), [&](int64_t i, int64_t j) {
      const double product = sum_over(matmul.k, [&](int64_t k) {
        return (matmul.transpose_a ? at(a, k, i) : at(a, i, k)) * (matmul.transpose_b ? at(b, j, k) : at(b, k, j));
      });
      return activate(matmul.act, prior(c, i, j) + product + (bias ? at(bias, 0, j) : 0));
    });
  }
};

}  // namespace

std::unique_ptr<MatmulKernels> matmul_kernels() { return std::make_unique<ReferenceMatmul>(); }

}  // namespace ringlet::reference
