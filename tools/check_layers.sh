#!/usr/bin/env bash
# Checks that includes point only down the layers, that libraries stay in their own files, and that train/ stays small.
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
forbid "io/data/ may not include the readers" '^#include "io/(table|formats)/' -- io/data
forbid "io/table/ may not include io/formats/" '^#include "io/formats/' -- io/table
forbid "CLI11 and cpp-httplib belong in app/" '^#include [<"](CLI/|httplib)' -- "${library[@]}" ':!app'
if (($(git ls-files ':(glob)train/*' | wc -l) > 10)); then
  echo "train/ has more than 10 files at its top" && status=1
fi
exit "$status"
