#!/usr/bin/env bash
# Builds with what tools/run.sh installs on Ubuntu 22.04, GCC 11 and CUDA 12.8, and runs the kernel tests under gpusim.
set -euo pipefail
export RINGLET_BUILD=${1:?Usage: tools/test_cuda_12.sh BUILD_FOLDER}
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
# shellcheck source=tools/conda_forge.sh
source "$root/tools/conda_forge.sh"

cache=$build/tools
use_conda_forge 12.8 gtest gmock
configure -DRINGLET_CUDA=ON -DRINGLET_TESTS=ON -DRINGLET_UNIT_TESTS=OFF -DRINGLET_SIMULATE_GPU=ON \
  "-DCMAKE_CUDA_ARCHITECTURES=75-virtual;80-virtual;90a-virtual"
cmake --build "$build" --parallel "$(nproc)" --target kernel_tests gpusim train_mnist
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error -R '^kernels'
"$build/gpusim" --gpus 3 --arch sm_90a -- mpirun -np 3 --oversubscribe "$build/train_mnist" --device cuda \
  --image-size 8 --batch-size 6 --max-steps 3 --no-eval --out "$(mktemp -d -p "$build")"
