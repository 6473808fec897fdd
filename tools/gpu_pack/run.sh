#!/usr/bin/env bash
# The entry point of the pack that tools/gpu_pack.sh makes.
set -euo pipefail

pack=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage() {
  cat <<'END'
Usage: run.sh check [FLAG...]          Runs gpu_check.sh; --help lists its flags
       run.sh rebuild [CMAKE_FLAG...]  Compiles kernels/cuda/ again, for all the programs in build/
       run.sh exec COMMAND...          Runs a command with the pack's programs, libraries and mpirun

Example: ./run.sh exec mpirun -np 2 train_mnist --data data/mnist
END
}

# The folders of the pip packages that PyTorch brings: NCCL, cuBLAS, cuDNN, CUPTI and the CUDA runtime.
mapfile -t wheels < <(python3 -c 'import nvidia, pathlib
for path in nvidia.__path__:
  for lib in pathlib.Path(path).glob("*/lib"): print(lib.parent)' 2>/dev/null)

use_libraries() {
  local folder nvcc
  # What the caller has put on the path, such as gpusim's stand-ins, comes before the host's copies.
  export LD_LIBRARY_PATH=$pack/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  for folder in "${wheels[@]}"; do LD_LIBRARY_PATH+=:$folder/lib; done
  nvcc=$(command -v nvcc) || return 0
  for folder in lib64 extras/CUPTI/lib64; do LD_LIBRARY_PATH+=:$(dirname "$(realpath "$nvcc")")/../$folder; done
}

# Open MPI looks for its parts where it was installed unless told otherwise. This one stays on one machine, without ssh.
use_mpi() {
  export PATH=$pack/mpi/bin:$pack/build:$PATH
  export OPAL_PREFIX=$pack/mpi OPAL_BINDIR=$pack/mpi/bin OPAL_SYSCONFDIR=$pack/mpi OPAL_PKGDATADIR=$pack/mpi/help
  export OMPI_MCA_mca_base_component_path=$pack/mpi/plugins PMIX_MCA_mca_base_component_path=$pack/mpi/pmix
  export HWLOC_PLUGINS_PATH=$pack/mpi/none
  export OMPI_MCA_plm=isolated OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_oob_tcp_if_include=lo
  export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
}

case ${1-} in
  check)
    use_libraries
    use_mpi
    exec "$pack/tools/gpu_check.sh" --no-build "${@:2}"
    ;;
  rebuild)
    cmake -S "$pack" -B "$pack/objects" -DCMAKE_PREFIX_PATH="$(IFS=';' && echo "${wheels[*]}")" "${@:2}"
    cmake --build "$pack/objects" --parallel "$(nproc)"
    cp --remove-destination "$pack/objects/lib/libringlet_cuda.so" "$pack/lib/"
    ;;
  exec)
    use_libraries
    use_mpi
    exec "${@:2}"
    ;;
  -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
