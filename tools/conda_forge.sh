# shellcheck shell=bash disable=SC2154
# The compiler and libraries from conda-forge, where the distribution's will not do. Source it after setup.sh.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ringlet

# Prints the name of a program that makes conda environments, and fetches one if there is none.
conda_installer() {
  command -v micromamba || command -v mamba || command -v conda || {
    if [[ ! -x $cache/bin/micromamba ]]; then
      say "fetching micromamba into $cache/bin"
      local platform=linux-64
      [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
      mkdir -p "$cache"
      curl -fsSL "https://micro.mamba.pm/api/micromamba/$platform/latest" | tar -xj -C "$cache" bin/micromamba || return
    fi
    echo "$cache/bin/micromamba"
  }
}

# use_conda_forge [CUDA_VERSION] [PACKAGE...]: installs environment.yml and these, once, and puts them first on the PATH.
# GCC 11 is Ubuntu 22.04's, and every supported nvcc takes it.
use_conda_forge() {
  local cuda=${1-} prefix=$cache/tools${1:+-cuda-$1} packages installer
  mapfile -t packages < <(sed -nE '/^dependencies:/,$ s/^  - ([^ ]+).*/\1/p' "$root/environment.yml" | grep -v -e -compiler)
  if has_own_mpi; then mapfile -t packages < <(printf '%s\n' "${packages[@]}" | grep -v ^openmpi); fi
  packages+=(gcc=11 gxx=11 "${@:2}")
  [[ -z $cuda ]] || packages+=("cuda-version=$cuda" cuda-nvcc cuda-cudart-dev cuda-driver-dev cuda-nvtx-dev nccl)

  if [[ $(cat "$prefix/packages" 2>/dev/null) != "${packages[*]}" ]]; then
    installer=$(conda_installer)
    say "installing ${packages[*]} from conda-forge into $prefix"
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
    echo "${packages[*]}" >"$prefix/packages"
  fi
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix CC=$prefix/bin/gcc CXX=$prefix/bin/g++
  export CUDAHOSTCXX=$CXX CUDACXX=${cuda:+$prefix/bin/nvcc}
  # The libraries are built with a newer GCC, whose run-time libraries are in the prefix too.
  export LDFLAGS="-L$prefix/lib -Wl,-rpath-link,$prefix/lib -Wl,--allow-shlib-undefined"
  grep -qs "^CMAKE_CXX_COMPILER:.*=$CXX$" "$build/CMakeCache.txt" || rm -rf "$build/CMakeCache.txt" "$build/CMakeFiles"
}
