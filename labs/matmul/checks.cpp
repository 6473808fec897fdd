#include "kernels/cuda/ladder/kernels.h"
#include "labs/check.h"
#include "labs/device_copy.h"

namespace ringlet::lab {
namespace {

void check_product(int64_t m, int64_t n, int64_t k) {
  fmt::print("a is {} x {} and b is {} x {}\n", m, k, k, n);
  Array a = Array::random({m, k}, 1);
  Array b = Array::random({k, n}, 2);
  Array c = Array::unwritten({m, n});
  const DeviceCopy device_a(a.view());
  const DeviceCopy device_b(b.view());
  const DeviceCopy device_c(c.view());
  cuda::ladder::kSharedTiles.multiply({}, device_a.view(), device_b.view(), device_c.view());
  device_c.copy_back();

  Array expected = Array::zeros({m, n});
  for (int64_t i = 0; i < m * n; ++i) {
    for (int64_t j = 0; j < k; ++j) expected[i] += a[i / n * k + j] * b[j * n + i % n];
  }
  c.require_equal("c", expected);
}

void check_ragged_edges() {
  check_product(45, 37, 70);
  check_product(1, 65, 5);
  check_product(33, 5, 33);
}

void check_measured_product() { check_product(64, 64, 128); }

}  // namespace

Checks checks() {
  return {{"one_tile", [] { check_product(32, 32, 32); }},
          {"many_tiles", [] { check_product(96, 64, 128); }},
          {"ragged_edges", check_ragged_edges},
          {"coalescing", check_measured_product},
          {"reuse", check_measured_product},
          {"bank_conflicts", check_measured_product}};
}

}  // namespace ringlet::lab
