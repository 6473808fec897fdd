# shellcheck shell=bash
# The programs that gpu_check.sh runs and gpu_pack.sh packs. Both source this file.

# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

gpu_programs=(kernel_tests train_mnist ringlet bench_allreduce bench_gpu)

usage_error() {
  say "$1; see ${0##*/} --help"
  exit 2
}

fail() {
  say "$1"
  exit 1
}

# Installs what is missing, and builds the programs into $build with these CMake options.
build_gpu_programs() {
  has_nvcc || fail "found no nvcc; install the CUDA Toolkit and NCCL"
  install_basics
  install_packages libgtest-dev libgmock-dev librapidcheck-dev librandom123-dev libbenchmark-dev libopenblas-openmp-dev libdnnl-dev
  configure -DRINGLET_CUDA=ON -DRINGLET_TESTS=ON -DRINGLET_BENCH=ON "$@"
  cmake --build "$build" --parallel "$(nproc)" --target "${gpu_programs[@]}"
}
