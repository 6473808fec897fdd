// The CPU kernels beside oneDNN and OpenBLAS. OMP_NUM_THREADS sets the threads of all three.
#include <omp.h>

#include "bench/cpu/libraries.h"

namespace ringlet::bench {
namespace {

Platform cpu_platform(bool with_peers) {
  return {.backend = make_cpu_backend(omp_get_max_threads()),
          .libraries = with_peers ? std::vector{onednn(), onednn_nhwc(), openblas()} : std::vector<Library>{},
          .seconds = wall_seconds,
          .oracle = make_reference_backend(),
          .oracle_is_slow = true};
}

}  // namespace
}  // namespace ringlet::bench

int main(int argc, char** argv) { return ringlet::bench::run_benchmarks(argc, argv, ringlet::bench::cpu_platform); }
