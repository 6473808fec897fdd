#include <benchmark/benchmark.h>
#include <cblas.h>

#include <algorithm>

#include "bench/cpu/libraries.h"

namespace ringlet::bench {
namespace {

// In blocks: one sdot over AlexNet's parameters is wrong in the fourth digit.
float sum_squares(View x) {
  constexpr int64_t kBlock = 1 << 16;
  double sum = 0;
  for (int64_t first = 0; first < x.stored(); first += kBlock) {
    sum += cblas_sdot(std::min(kBlock, x.stored() - first), x.row() + first, 1, x.row() + first, 1);
  }
  return static_cast<float>(sum);
}

Peer product_for(const cases::Case& test, const cases::Arguments& args) {
  if (test.kernel == "matmul") {
    return {[product = std::get<Matmul>(test.descriptor), a = args["a"], b = args["b"], c = args["c"]] {
      cblas_sgemm(CblasRowMajor, product.transpose_a ? CblasTrans : CblasNoTrans,
                  product.transpose_b ? CblasTrans : CblasNoTrans, product.m, product.n, product.k, 1, a.row(), a.pitch,
                  b.row(), b.pitch, 0, c.row(), c.pitch);
    }};
  }
  if (test.kernel == "column_sums") {
    return {[x = args["x"], sums = args["sums"], ones = std::vector<float>(args["x"].rows, 1)] {
      cblas_sgemv(CblasRowMajor, CblasTrans, x.rows, x.cols, 1, x.row(), x.pitch, ones.data(), 1, 0, sums.row(), 1);
    }};
  }
  if (test.kernel == "sum_squares") {
    return {[x = args["x"], sum = args["sum"]] { *sum.row() = sum_squares(x); }};
  }
  if (test.kernel == "copy") {
    return {[from = args["from"], to = args["to"]] { cblas_scopy(from.stored(), from.row(), 1, to.row(), 1); }};
  }
  return {};
}

}  // namespace

Library openblas() {
  // Names the processor that it chose kernels for, which is a very old one if it does not know this one.
  benchmark::AddCustomContext("OpenBLAS", openblas_get_config());
  return {"OpenBLAS", product_for};
}

}  // namespace ringlet::bench
