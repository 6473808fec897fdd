#!/usr/bin/env bash
# Runs the formatters' checks and the linters on all code. tools/test.sh must have configured build/.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"
python=${RINGLET_PYTHON:-python3}

tools/check_layers.sh
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
git ls-files -z '*.h' '*.cpp' '*.cuh' '*.cu' | xargs -0 clang-format-22 --dry-run --Werror
"$python" -m ruff format --check --quiet
"$python" -m ruff check --quiet
"$python" -m mypy

mkdir -p "$build/lint"
"$python" tools/compile_commands.py "$build" >"$build/lint/compile_commands.json"

# Without nvcc there are no CUDA headers, so only what was built can be read.
if has_nvcc; then
  cuda=$(dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")")
  git ls-files -z '*.cpp' | xargs -0 -n 4 -P "$(nproc)" clang-tidy-22 --quiet -p "$build/lint"
  git ls-files -z '*.cu' ':!tests/gpusim/cutlass' | xargs -0 -I {} -P "$(nproc)" clang-tidy-22 --quiet {} -- \
    -std=c++20 -I . --cuda-host-only -nocudalib --cuda-path="$cuda" -isystem "$cuda/include/cccl" -Wno-unknown-cuda-version
else
  run-clang-tidy-22 -quiet -p "$build/lint"
fi
say "lint passed"
