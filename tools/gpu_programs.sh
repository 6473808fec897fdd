# shellcheck shell=bash
# The programs that gpu_check.sh runs and gpu_pack.sh packs. Both source this file.

gpu_programs=(kernel_tests train_mnist ringlet bench_allreduce bench_gpu)

# build_gpu_programs SOURCE BUILD [CMAKE_FLAG...]
build_gpu_programs() {
  cmake -S "$1" -B "$2" -DRINGLET_CUDA=ON -DRINGLET_TESTS=ON -DRINGLET_BENCH=ON "${@:3}"
  local targets=() program
  for program in "${gpu_programs[@]}"; do
    # CMake leaves bench_gpu out where it finds no cuDNN.
    if [[ $program != bench_gpu || -d $2/bench/CMakeFiles/bench_gpu.dir ]]; then targets+=("$program"); fi
  done
  cmake --build "$2" --parallel "$(nproc)" --target "${targets[@]}"
}

usage_error() {
  echo "${0##*/}: $1; see --help" >&2
  exit 2
}
