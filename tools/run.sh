#!/usr/bin/env bash
# Installs what is missing, builds what training on this machine needs, and trains on MPI ranks.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

ranks=8
flags=()
while (($# > 0)); do
  case $1 in
    -np)
      ranks=${2-}
      [[ $ranks =~ ^[1-9][0-9]*$ ]] || { say "-np needs a number of ranks, not \"$ranks\"" && exit 2; }
      shift
      ;;
    -h | --help)
      echo "Usage: tools/run.sh [-np N] [train flags]"
      echo "Sets up, builds into build/, and runs build/train_mnist on N ranks (8 unless given)."
      echo "The train flags are in docs/reference.md and in build/train_mnist --help."
      echo "Example: tools/run.sh -np 2 --model softmax --epochs 1"
      exit
      ;;
    *) flags+=("$1") ;;
  esac
  shift
done

# CUDA is built only for the GPUs that are here. A build that tools/test.sh made stays, unless it lacks CUDA for them.
configure_for_this_machine() {
  local gpus
  gpus=$(gpu_architectures)
  if [[ -f $build/build.ninja ]] && is_on RINGLET_TESTS && { [[ -z $gpus ]] || is_on RINGLET_CUDA; }; then return; fi
  if [[ -n $gpus ]]; then
    if has_nvcc && configure -DRINGLET_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="$gpus"; then return; fi
    say "this machine has a GPU, but no usable nvcc or NCCL, so training will use the CPU."
    say "to use the GPU, install the CUDA Toolkit 13 and libnccl-dev from developer.nvidia.com, and run this again."
  fi
  configure -DRINGLET_CUDA=OFF
}

is_on() { grep -qsx "$1:BOOL=ON" "$build/CMakeCache.txt"; }

install_basics
configure_for_this_machine
say "building in $build"
cmake --build "$build" --parallel "$(nproc)" --target train_mnist ringlet >&2

# Unbound, the ranks divide all the cores among themselves. mpirun would otherwise give one or two ranks a core each.
exec mpirun -np "$ranks" --oversubscribe --bind-to none "$build/train_mnist" "${flags[@]}"
