#include "kernels/reference/backend.h"
#include "kernels/reference/formula.h"

namespace ringlet {

using namespace reference;

int64_t ReferenceBackend::matmul_bytes(const Matmul& /*matmul*/) const { return 0; }

void ReferenceBackend::matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* /*workspace*/) {
  define(overwrite(c.view), [&](int64_t i, int64_t j) {
    const double product = sum_over(matmul.k, [&](int64_t k) {
      return (matmul.transpose_a ? at(a, k, i) : at(a, i, k)) * (matmul.transpose_b ? at(b, j, k) : at(b, k, j));
    });
    return activate(matmul.act, prior(c, i, j) + product + (bias ? at(bias, 0, j) : 0));
  });
}

}  // namespace ringlet
