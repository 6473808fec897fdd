#!/usr/bin/env bash
# Installs what is missing, builds what training on this machine needs, and trains on MPI ranks.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
# shellcheck source=tools/conda_forge.sh
source "$root/tools/conda_forge.sh"

ranks=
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
      echo "Sets up, builds into build/, and runs build/train_mnist on N ranks: unless given, one for each GPU, or 8."
      echo "The train flags are in docs/reference.md and in build/train_mnist --help."
      echo "Example: tools/run.sh -np 2 --model softmax --epochs 1"
      exit
      ;;
    *) flags+=("$1") ;;
  esac
  shift
done

is_on() { grep -qsx "$1:BOOL=ON" "$build/CMakeCache.txt"; }
at_least() { [[ $(printf '%s\n' "$2" "$1" | sort -V | head -1) == "$2" ]]; }

# Debian 12 and Ubuntu 24.04 are the first with Highway 1.0. Without apt-get, the user's own packages must be there.
has_recent_packages() {
  command -v apt-get >/dev/null || { pkg-config --atleast-version=1.0 libhwy 2>/dev/null && return; } || return 1
  local release
  # shellcheck disable=SC1090
  release=$(source "${RINGLET_OS_RELEASE:-/etc/os-release}" && echo "${UBUNTU_CODENAME:-${VERSION_CODENAME-}}")
  [[ ! $release =~ ^(bionic|focal|jammy|buster|bullseye)$ ]]
}

# Machine code runs on any driver of its toolkit's major release, or of a later one.
has_usable_cuda() {
  has_nvcc || return 1
  local toolkit oldest=12.4
  toolkit=$(nvcc --version | sed -nE 's/.*release ([0-9]+\.[0-9]+).*/\1/p')
  [[ ! $architectures =~ [0-9]{3} ]] || oldest=12.8
  at_least "$toolkit" $oldest && ((${toolkit%.*} <= ${driver%.*}))
}

# CUDA is built only for the GPUs that are here. A build that tools/test.sh made stays, unless it lacks CUDA for them.
configure_for_this_machine() {
  if [[ -f $build/build.ninja ]] && is_on RINGLET_TESTS && { ((gpus == 0)) || is_on RINGLET_CUDA; }; then return; fi
  if ((gpus == 0)); then
    configure -DRINGLET_CUDA=OFF
  else
    configure -DRINGLET_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="$architectures"
  fi
}

has_nccl() { grep -qs '^FIND_PACKAGE_MESSAGE_DETAILS_NCCL' "$build/CMakeCache.txt"; }

architectures=$(gpu_architectures)
gpus=$(list_gpus | wc -l)
if [[ -v CUDA_VISIBLE_DEVICES ]]; then
  visible=$(tr , '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c '^[^-]' || true)
  ((gpus == 0)) || gpus=$visible
fi
[[ ! " ${flags[*]} " =~ \ --device[\ =]cpu\  ]] || gpus=0

cuda=
if ((gpus > 0)); then
  driver=$(nvidia-smi | sed -nE 's/.*CUDA (UMD )?Version: ([0-9]+\.[0-9]+).*/\2/p')
  at_least "$driver" 12.0 || { say "the NVIDIA driver has CUDA $driver, and 12 is needed; update it, or give --device cpu" && exit 1; }
  cuda=12.8
  if at_least "$driver" 13.0; then cuda=13.0; fi
  flags=(--device cuda "${flags[@]}") # An error, if that fails, and never the CPU.
fi

# All comes from the distribution, or else all from conda-forge: their compilers and headers do not mix.
if grep -qs "^CMAKE_CXX_COMPILER:.*=$cache/" "$build/CMakeCache.txt" || ! { has_recent_packages && { ((gpus == 0)) || has_usable_cuda; } && install_basics && configure_for_this_machine &&
  { ((gpus < 2)) || has_nccl; }; }; then
  use_conda_forge "$cuda"
  configure_for_this_machine
fi
say "building in $build"
cmake --build "$build" --parallel "$(nproc)" --target train_mnist ringlet >&2

# shellcheck disable=SC2046
exec mpirun -np "${ranks:-$((gpus > 0 ? gpus : 8))}" $(unbound_flags) "$build/train_mnist" "${flags[@]}"
