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
"$python" -m mypy &
types=$!

toolkit=
if has_nvcc; then toolkit=$(dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")"); fi
"$python" tools/tidy.py "$build" "$toolkit"
wait $types
say "lint passed"
