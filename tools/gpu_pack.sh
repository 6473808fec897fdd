#!/usr/bin/env bash
# Packs gpu_check.sh, its programs, their libraries and mpirun for a GPU host that is offline. See docs/gpu.md.
set -euo pipefail

# shellcheck source=tools/gpu_programs.sh
source "$(dirname "${BASH_SOURCE[0]}")/gpu_programs.sh"

readonly limit_mib=45
# The host brings its own C and C++ runtime, and everything of NVIDIA's.
hosts_libraries='/ld-linux|/lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)\.so|/lib(cuda|cublas|cudnn|nccl)'
# Open MPI's plug-ins for clusters and for MPI features that Ringlet does not use, which would bring many libraries.
unused_plugins='ucx|ofi|psm|openib|slurm|gridengine|flux|treematch'
unused_plugins+='|mca_(io|osc|fcoll|fbtl|fs|sharedfp|atomic|memheap|scoll|spml|sshmem)_'

usage() {
  cat <<'END'
Usage: gpu_pack.sh [--out FILE] [--build DIR]

  --out FILE   The archive (default: ringlet-gpu.tar.gz)
  --build DIR  The build folder (default: build-pack/ in the source tree)

On the GPU host: tar xf ringlet-gpu.tar.gz && ringlet-gpu/run.sh check
END
}

out=ringlet-gpu.tar.gz build=$root/build-pack
while (($#)); do
  case $1 in
    --out | --build)
      (($# > 1)) || usage_error "$1 needs a value"
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    -h | --help) usage && exit ;;
    *) usage_error "unknown flag $1" ;;
  esac
  shift
done

mpi_path() { ompi_info --parsable --path "$1" | cut -d: -f3-; }

pack_programs() {
  local program
  for program in "${gpu_programs[@]}"; do
    install -D --strip "$build/$program" "$pack/build/$program"
  done
  [[ -f $build/lib/libringlet_vendor.so ]] || fail "the vendor tier was not built; it needs cuBLASLt and cuDNN 9"
  install -D --strip "$build/lib/libringlet_vendor.so" "$pack/lib/libringlet_vendor.so"
  [[ -f $build/lib/libringlet_timeline.so ]] || fail "the timeline's library was not built; it needs CUPTI"
  install -D --strip "$build/lib/libringlet_timeline.so" "$pack/build/lib/libringlet_timeline.so"
}

pack_mpi() {
  local plugin pmix
  mkdir -p "$pack"/mpi/{bin,plugins,pmix}
  cp -L "$(mpi_path bindir)/orterun" "$pack/mpi/bin/mpirun"
  cp -L "$(mpi_path bindir)/orted" "$pack/mpi/bin/"
  for plugin in "$(mpi_path pkglibdir)"/mca_*.so; do
    [[ ${plugin##*/} =~ $unused_plugins ]] || cp "$plugin" "$pack/mpi/plugins/"
  done
  mkdir "$pack/mpi/help"
  cp "$(mpi_path pkgdatadir)"/help-*.txt "$pack/mpi/help/"

  pmix=$(ldd "$pack"/mpi/plugins/mca_pmix_*.so | awk '$1 ~ /^libpmix/ { print $3; exit }')
  [[ -n $pmix ]] || fail "this Open MPI has PMIx built in; packing needs the separate libpmix of Debian and Ubuntu"
  cp "$(dirname "$(realpath "$pmix")")"/pmix/*.so "$pack/mpi/pmix/"
}

pack_libraries() {
  ldd "${gpu_programs[@]/#/$pack/build/}" "$pack"/mpi/bin/* "$pack"/mpi/{plugins,pmix}/*.so | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -Ev "$hosts_libraries" | xargs -d '\n' cp -L -t "$pack/lib"
}

# The layout is the source tree's, so that the scripts find the data and each other.
pack_sources() {
  mkdir -p "$pack"/{kernels,tools,bench,data,include}
  cp -r "$root"/{LICENSE,cmake} "$root"/tools/gpu_pack/{run.sh,CMakeLists.txt} "$pack/"
  cp "$root/docs/gpu.md" "$pack/README.md"
  cp -r "$root"/kernels/*.h "$root/kernels/cuda" "$pack/kernels/"
  cp "$root"/tools/{gpu_check,gpu_programs,setup}.sh "$pack/tools/"
  cp "$root"/bench/*.py "$pack/bench/"
  cp -r "$root/data/mnist" "$pack/data/"
  cp -r "$(pkg-config --variable=includedir fmt)/fmt" "$pack/include/"
}

build_gpu_programs -DRINGLET_CUDA_SHARED=ON
mpi_version=$(ompi_info --version | sed -n 1p)
[[ $mpi_version == 'Open MPI v4.'* ]] || fail "packing needs Open MPI 4, as in Debian 12 or Ubuntu 24.04, not $mpi_version"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pack=$work/ringlet-gpu
pack_programs
pack_mpi
pack_libraries
pack_sources

tar -czf "$work/archive" --owner=0 --group=0 -C "$work" ringlet-gpu
mib=$(du -m --apparent-size "$work/archive" | cut -f1)
((mib < limit_mib)) || fail "the archive has $mib MiB, but must stay under $limit_mib"
mv "$work/archive" "$out"
echo "Wrote $out, $mib MiB"
