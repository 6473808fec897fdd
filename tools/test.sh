#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the tests.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

slow=OFF
case ${1-} in
  --slow) slow=ON && shift ;;
  -h | --help)
    echo "Usage: tools/test.sh [--slow] [ctest flags]"
    echo "Sets up, builds into build/, and runs the tests; with --slow, the slow suite too. See docs/testing.md."
    echo "Example: tools/test.sh -R kernels"
    exit
    ;;
esac

install_basics
install_packages libgtest-dev libgmock-dev librapidcheck-dev librandom123-dev libbenchmark-dev libopenblas-openmp-dev libdnnl-dev python3-pytest

options=(-DRINGLET_TESTS=ON -DRINGLET_BENCH=ON -DRINGLET_SLOW_TESTS="$slow" -DRINGLET_WERROR="${RINGLET_WERROR:-OFF}"
  -DRINGLET_PYTHON="${RINGLET_PYTHON:-/usr/bin/python3}")
simulate=ON
[[ -z $(gpu_architectures) ]] || simulate=OFF
# gpusim reads PTX. Only a GPU and the slow suite's audit need machine code.
if [[ $simulate == OFF ]]; then
  options+=("-DCMAKE_CUDA_ARCHITECTURES=$({ printf '%s\n' 75 80 90a && list_gpus; } | sort -u | paste -sd ';')")
elif [[ $slow == ON ]]; then
  options+=("-DCMAKE_CUDA_ARCHITECTURES=75;80;90a")
else
  options+=("-DCMAKE_CUDA_ARCHITECTURES=75-virtual;80-virtual;90a-virtual")
fi
if has_nvcc && configure "${options[@]}" -DRINGLET_CUDA=ON -DRINGLET_SIMULATE_GPU=$simulate; then
  [[ $simulate == OFF ]] || say "no GPU: the CUDA tests run under gpusim"
elif has_nvcc && [[ ${CI-} == true ]]; then
  exit 1
else
  say "no usable nvcc: the CUDA code is not built, and its tests are skipped"
  configure "${options[@]}" -DRINGLET_CUDA=OFF
fi
cmake --build "$build" --parallel "$(nproc)"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure "$@"
