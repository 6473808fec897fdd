// What the labs of the matmul ladder check.
#pragma once

#include "kernels/bf16.h"
#include "kernels/cuda/ladder/kernels.h"
#include "labs/check.h"
#include "labs/device_copy.h"

namespace ringlet::lab {

// An array's copy on the device, as f32 or bf16.
class Factor {
 public:
  Factor(Array& array, DType type) : array_(array.view()), halves_(array_.stored()), device_(stored_as(type)) {}

  View view() const { return device_.view(); }

  void copy_back() {
    device_.copy_back();
    if (view().type == DType::bf16) std::ranges::transform(halves_, array_.row(), from_bf16);
  }

 private:
  View stored_as(DType type) {
    if (type == DType::f32) return array_;
    std::transform(array_.row(), array_.row(array_.rows), halves_.begin(), to_bf16);
    return {halves_.data(), type, array_.rows, array_.cols, array_.pitch};
  }

  View array_;
  std::vector<uint16_t> halves_;
  DeviceCopy device_;
};

struct Rung {
  const cuda::ladder::Kernel& kernel;
  const char* name;
  DType type = DType::f32;

  void check(int64_t m, int64_t n, int64_t k) const {
    fmt::print("{}, where a is {} x {} and b is {} x {}\n", name, m, k, k, n);
    Array a = Array::random({m, k}, 1);
    Array b = Array::random({k, n}, 2);
    Array c = Array::unwritten({m, n});
    const Factor device_a(a, type);
    const Factor device_b(b, type);
    Factor device_c(c, type);
    kernel.multiply({}, device_a.view(), device_b.view(), device_c.view());
    device_c.copy_back();

    Array expected = Array::zeros({m, n});
    for (int64_t i = 0; i < m * n; ++i) {
      float sum = 0;
      for (int64_t j = 0; j < k; ++j) sum += a.view().row(i / n)[j] * b.view().row(j)[i % n];
      expected[i] = type == DType::bf16 ? from_bf16(to_bf16(sum)) : sum;
    }
    c.require_equal("c", expected);
    fmt::print("  is right\n");
  }

  void time() const {
    Array square = Array::random({2048, 2048}, 1);
    const Factor factor(square, type);
    const Factor product(square, type);
    print_time([&] { kernel.multiply({}, factor.view(), factor.view(), product.view()); });
  }
};

}  // namespace ringlet::lab
