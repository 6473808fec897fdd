#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

struct ReferenceReduce final : ReduceKernels {
  int64_t workspace_bytes(View /*x*/) const override { return 0; }

  void column_sums(View x, Slot sums, void* /*workspace*/) override {
    define(sums, [&](int64_t, int64_t j) { return sum_over(x.rows, [&](int64_t i) { return at(x, i, j); }); });
  }

  void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) override {
    elementwise_kernels()->relu_backward(y, dy, overwrite(dz));
    if (sums.wanted()) column_sums(dz, sums, workspace);
  }

  void sum_squares(View x, Slot sum, void* /*workspace*/) override {
    define(sum, [&](int64_t, int64_t) {
      return sum_over({0, x.rows}, {0, x.cols}, [&](int64_t i, int64_t j) { return at(x, i, j) * at(x, i, j); });
    });
  }
};

}  // namespace

std::unique_ptr<ReduceKernels> reduce_kernels() { return std::make_unique<ReferenceReduce>(); }

}  // namespace ringlet::reference
