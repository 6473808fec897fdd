#include <benchmark/benchmark.h>
#include <cublas_v2.h>
#include <fmt/core.h>

#include "bench/gpu/libraries.h"

namespace ringlet::bench {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Error(fmt::format("cuBLAS: {}", cublasGetStatusString(status)));
}

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, so it sees the transpose of each of our matrices.
Peer peer_for(cublasHandle_t handle, const cases::Case& test, const cases::Arguments& args) {
  if (test.kernel == "matmul") {
    // c' = op(b)' op(a)'
    return {[handle, product = std::get<Matmul>(test.descriptor), a = args["a"], b = args["b"], c = args["c"]] {
      check(cublasSgemm(handle, operation(product.transpose_b), operation(product.transpose_a), product.n, product.m,
                        product.k, &kOne, b.row(), b.pitch, a.row(), a.pitch, &kZero, c.row(), c.pitch));
    }};
  }
  if (test.kernel == "add") {
    return {[handle, a = args["a"], b = args["b"], sum = args["sum"]] {
      check(cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, sum.cols, sum.rows, &kOne, a.row(), a.pitch, &kOne, b.row(),
                        b.pitch, sum.row(), sum.pitch));
    }};
  }
  if (test.kernel == "sum_squares") {
    return {[handle, x = args["x"], sum = args["sum"]] {
      check(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));  // The result stays on the GPU, as ours does.
      check(cublasSdot(handle, x.stored(), x.row(), 1, x.row(), 1, sum.row()));
      check(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    }};
  }
  if (test.kernel == "copy") {
    return {[handle, from = args["from"], to = args["to"]] {
      check(cublasScopy(handle, from.stored(), from.row(), 1, to.row(), 1));
    }};
  }
  return {};
}

}  // namespace

Library cublas(Backend& backend) {
  cublasHandle_t created = nullptr;
  check(cublasCreate(&created));  // Its default math mode keeps SGEMM in fp32.
  const std::shared_ptr<cublasContext> handle(created, cublasDestroy);
  check(cublasSetStream(created, static_cast<cudaStream_t>(backend.stream())));
  int version = 0;
  check(cublasGetVersion(created, &version));
  benchmark::AddCustomContext("cuBLAS", std::to_string(version));
  return {"cuBLAS", [handle](const cases::Case& test, const cases::Arguments& args) {
            return peer_for(handle.get(), test, args);
          }};
}

}  // namespace ringlet::bench
