#!/usr/bin/env bash
# Checks that includes point only down the layers, and that CUDA and MPI stay in their own files.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

folders=(kernels engine ops models dist io train app tools bench tests)
declare -A may_include=(
  [kernels]="kernels"
  [engine]="kernels engine"
  [ops]="kernels engine ops"
  [models]="kernels engine ops models"
  [dist]="kernels engine dist"
  [io]="kernels engine io"
  [train]="kernels engine ops dist io train"
  [app]="kernels engine ops dist io train app"
  [tools/gpusim]="tools"
)

status=0
forbid() {
  local why=$1
  shift
  if git grep -nE "$@"; then echo "^ $why" && status=1; fi
}

for layer in "${!may_include[@]}"; do
  for folder in "${folders[@]}"; do
    [[ " ${may_include[$layer]} " == *" $folder "* ]] || forbid "$layer/ may not include $folder/" "^#include \"$folder/" -- "$layer"
  done
done
library=(kernels engine ops models dist io train app)
forbid "CUDA belongs in kernels/cuda/ and the NCCL link" '^#include [<"](cuda|cublas|cudnn|nccl|nvtx|kernels/cuda/)' \
  -- "${library[@]}" ':!kernels/cuda' ':!dist/nccl_link.cpp'
forbid "MPI belongs in dist/job/mpi_*" '^#include <mpi' -- "${library[@]}" ':!dist/job/mpi_*'
exit "$status"
