# shellcheck shell=bash
# What run.sh, test.sh and .ci/run share. Source it; do not run it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${RINGLET_BUILD:-$root/build}

say() { echo "ringlet: $*" >&2; }

# Installs those of the named Debian packages that are missing, and says which.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "no apt-get here; going on as if these Debian packages' equivalents were installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "have an administrator run: apt-get install ${missing[*]}" && return 1; }
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

has_own_mpi() { command -v mpirun >/dev/null && command -v mpicc >/dev/null && [[ $(command -v mpicc) != /usr/bin/* ]]; }

# What training needs. A cluster's own MPI is left in charge.
install_basics() {
  local mpi=(libopenmpi-dev openmpi-bin)
  if has_own_mpi; then mpi=(); fi
  install_packages g++ cmake ninja-build pkg-config "${mpi[@]}" libhwy-dev libabsl-dev libfmt-dev libcli11-dev \
    nlohmann-json3-dev zlib1g-dev libpng-dev libprotobuf-dev protobuf-compiler libisal-dev libvips-dev \
    libcpp-httplib-dev libzip-dev libutf8proc-dev
}

# Configures build/ with these options, showing CMake's output only if it fails.
configure() {
  local generator=(-G Ninja) output
  [[ ! -f $build/CMakeCache.txt ]] || generator=()
  output=$(cmake -S "$root" -B "$build" "${generator[@]}" "$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# The CUDA Toolkit's installers do not put nvcc on the PATH.
has_nvcc() {
  [[ ! -x /usr/local/cuda/bin/nvcc ]] || PATH=$PATH:/usr/local/cuda/bin
  command -v nvcc >/dev/null
}

# Prints each usable GPU of this machine as a CUDA architecture, such as 80 or 90a, a line each.
list_gpus() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    sed -nE 's/^([0-9]+)\.([0-9])$/\1\2/p' | awk '$1 >= 75' | sed 's/^90$/90a/' || true
}

gpu_architectures() { list_gpus | sort -u | paste -sd ';'; }

# Prints mpirun's flags for any number of ranks that may each use all cores. MPICH and Intel MPI need none, and refuse
# those of Open MPI, which would otherwise give one or two ranks a core each.
unbound_flags() {
  if [[ $(mpirun --version 2>&1) =~ Open\ MPI|OpenRTE ]]; then echo --oversubscribe --bind-to none; fi
}

# Open MPI refuses root unless told twice, and in a container there is often no other user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
