#!/usr/bin/env bash
# Tests, trains and benchmarks on this machine's GPU, and writes one report. See docs/gpu.md.
set -euo pipefail

# shellcheck source=tools/gpu_programs.sh
source "$(dirname "${BASH_SOURCE[0]}")/gpu_programs.sh"
unset CHECKPOINT_DIR LOG_DIR # A job system's would make these runs resume one another.

usage() {
  cat <<'END'
Usage: gpu_check.sh [--report FILE] [--only REGEX] [--minutes N] [--quick] [--build DIR] [--no-build]

  --report FILE  Where the report goes (default: gpu-report.txt)
  --only REGEX   Runs only the steps whose names match
  --minutes N    Time for all steps together, the build left out (default: 9)
  --quick        Small sizes, to try the script itself, for instance under gpusim
  --build DIR    The build folder (default: build/ in the source tree)
  --no-build     Runs the programs as they are

Example: tools/gpu_check.sh --only 'tests|bench-cnn'
END
}

report=gpu-report.txt only=. minutes=9 quick=false rebuild=true
while (($#)); do
  case $1 in
    --report | --only | --minutes | --build)
      (($# > 1)) || usage_error "$1 needs a value"
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --quick) quick=true ;;
    --no-build) rebuild=false ;;
    -h | --help) usage && exit ;;
    *) usage_error "unknown flag $1" ;;
  esac
  shift
done
[[ $minutes =~ ^[1-9][0-9]*$ ]] || usage_error "--minutes is $minutes, but must be a whole number above 0"

# Each step's name, its share of the time, and its command. Time that a step leaves goes to the later ones.
steps=(
  "machine        3 describe_machine"
  "tests         10 kernel_tests *Cuda* *Wgmma*:*Hopper*:*Vendor*"
  "tests-wgmma    4 kernel_tests *CudaWgmma*:*CudaHopper*"
  "tests-vendor   4 kernel_tests *CudaVendor*"
  "train          5 train_to_the_end"
  "one-rank       3 follows_the_cpu one"
  "shared-gpu     3 share_one_gpu"
  "nccl-ring      5 nccl_ring"
  "nccl-allreduce 4 nccl_allreduce"
  "memcheck       5 sanitize memcheck"
  "racecheck      5 sanitize racecheck"
  "initcheck      3 sanitize initcheck --check-api-memory-access no"
  "synccheck      3 sanitize synccheck"
  "time-to-99     2 time_to_99"
  "timeline       4 timeline"
  "bench-products 5 bench_kernels sgemm bf16"
  "bench-cnn      4 bench_kernels softmax|cnn bf16"
  "bench-alexnet  8 bench_kernels alexnet bf16"
  "bench-flowers  8 bench_kernels flowers bf16"
  "steps-cnn     10 bench_steps cnn"
  "steps-flowers 14 bench_steps flowers"
  "steps-alexnet 20 bench_steps alexnet"
  "bench-resnet18 4 bench_kernels resnet18 bf16"
  "steps-resnet18 24 bench_steps resnet18"
  "bench-mma      4 bench_kernels sgemm bf16 mma"
  "bench-ladder   4 bench_ladder"
  "bench-fp32     3 bench_kernels sgemm fp32"
)

readonly skipped=77 timed_out=124 killed=137
export PYTHONUNBUFFERED=1

skip() {
  echo "Skipped: $1"
  exit $skipped
}

# Runs a command until the step's deadline. timeout takes it out of Ctrl-C's reach, so the trap passes that on.
limited() {
  echo "\$ $*"
  timeout --kill-after=5 $((deadline > SECONDS ? deadline - SECONDS : 1)) "$@" &
  trap 'kill $!' INT TERM
  wait $!
}

# The values of a field in a run's JSON file, one to a line.
field() { grep -o "\"$1\": *[^,}]*" "$2" | cut -d: -f2 | tr -d ' "'; }

describe_machine() {
  grep -m1 'model name' /proc/cpuinfo || true
  echo "$(nproc) CPUs, $(uname -sr)"
  if command -v nvidia-smi >/dev/null; then limited nvidia-smi; fi
  limited mpirun --version
  limited ldd "$build/train_mnist"
}

# kernel_tests PATTERNS [PATTERNS TO LEAVE OUT]. Tests of what this GPU lacks skip themselves.
kernel_tests() {
  local left_out=${2-none}
  if $quick; then left_out+=':Large*'; fi
  limited "$build/kernel_tests" --gtest_filter="$1:-$left_out" --gtest_brief=1 --gtest_output="json:$work/tests.json"
  if grep -q '"COMPLETED"' "$work/tests.json"; then return; fi
  (($# == 1)) || fail "no test could run, so the GPU has not been checked"
  skip "this GPU or build lacks the tier"
}

# sanitize TOOL [FLAG...]. The test that exhausts the GPU's memory would count as an error.
sanitize() {
  has_nvcc || true  # Puts the toolkit on the PATH.
  command -v compute-sanitizer >/dev/null || skip "compute-sanitizer is not on the PATH"
  local filter='CudaBackend.*:KnownAnswers.*Cuda*' status=0
  if [[ $1 != racecheck ]] && ! $quick; then filter+=':Kernels.*Cuda*:Products.*Cuda*'; fi
  limited compute-sanitizer --error-exitcode 1 --log-file "$work/$1.log" --tool "$@" \
    "$build/kernel_tests" --gtest_filter="$filter:-*OutOfMemory*" --gtest_brief=1 || status=$?
  head -n 200 "$work/$1.log"
  if grep -q 'Device not supported' "$work/$1.log"; then skip "compute-sanitizer does not support this device"; fi
  return $status
}

train_to_the_end() {
  local flags=() least=0.99
  if $quick; then flags=(--model softmax --optimizer sgd --lr 0.5 --max-steps 60) least=0.8; fi
  limited "$build/train_mnist" --device cuda --data "$root/data/mnist" --out "$work/train" "${flags[@]}"
  field accuracy "$work/train/summary.json" | awk -v least=$least '
    { accuracy = $1 } END { print "test accuracy " accuracy ", wanted " least; exit !(accuracy >= least) }'
}

# three_steps NAME DEVICE [LAUNCHER...]: cnn with dropout, on a batch that two ranks cannot share evenly.
three_steps() {
  limited "${@:3}" "$build/train_mnist" --device "$2" --data "$root/data/mnist" --out "$work/$1" --precision fp32 \
    --optimizer adam --lr 0.0001 --batch-size 7 --max-steps 3 --log-every 1 --no-eval
}

# follows_the_cpu NAME [LAUNCHER...]
follows_the_cpu() {
  if [[ ! -f $work/cpu/model.safetensors ]]; then three_steps cpu cpu; fi
  three_steps "$1" cuda "${@:2}"
  paste <(field loss "$work/cpu/metrics.jsonl") <(field loss "$work/$1/metrics.jsonl") | awk '
    { print "step " NR ": loss " $1 " on the CPU, " $2 " on the GPU"; agree += ($1 - $2) ^ 2 <= 1e-8 }
    END { exit !(NR == 3 && agree == 3) }'
}

# two_ranks_follow_the_cpu LINK LAUNCHER...
two_ranks_follow_the_cpu() {
  follows_the_cpu "$@"
  local link
  link=$(field link "$work/$1/summary.json")
  echo "gradients went through: $link, wanted $1"
  [[ $link == "$1" ]]
}

read -ra two_ranks <<<"mpirun -np 2 $(unbound_flags)"
first_gpu=${CUDA_VISIBLE_DEVICES-0}
on_first_gpu=(env "CUDA_VISIBLE_DEVICES=${first_gpu%%,*}")

# NCCL refuses two ranks on one GPU, unless it takes them for different hosts. They then talk through sockets.
choose_nccl_ranks() {
  if [[ ${CUDA_VISIBLE_DEVICES-,} == *,* ]] && (($(nvidia-smi -L 2>/dev/null | grep -c ^GPU) > 1)); then
    nccl_ranks=("${two_ranks[@]}") largest_message=256MiB
  else
    echo "Both ranks use one GPU and loopback sockets, so their times mean nothing."
    # shellcheck disable=SC2016  # Each rank's own shell expands these.
    nccl_ranks=("${on_first_gpu[@]}" NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 "${two_ranks[@]}"
      sh -c 'NCCL_HOSTID=ringlet-$OMPI_COMM_WORLD_RANK exec "$0" "$@"') largest_message=1MiB
  fi
  if $quick; then largest_message=4KiB; fi
  export NCCL_DEBUG=${NCCL_DEBUG:-WARN}
}

share_one_gpu() { two_ranks_follow_the_cpu staged "${on_first_gpu[@]}" "${two_ranks[@]}"; }

nccl_ring() {
  choose_nccl_ranks
  two_ranks_follow_the_cpu nccl "${nccl_ranks[@]}"
}

nccl_allreduce() {
  choose_nccl_ranks
  limited "${nccl_ranks[@]}" "$build/bench_allreduce" --device cuda --max-bytes $largest_message
}

# bench_kernels NAMES PRECISION [TIER]. The targets are for the default tier in bf16.
bench_kernels() {
  local flags=(--precision "$2" --kernels "${3-auto}") names="^($1)/" gpus
  gpus=$(gpu_architectures)
  if $quick; then
    [[ $2 == fp32 ]] || skip "too large for --quick"
    flags+=(--no-peers) names='^sgemm/256'
  fi
  if [[ ${3-} == mma && $gpus != *90a* ]]; then skip "mma is this GPU's default, or it has none"; fi
  if [[ $gpus == 75* ]]; then flags[1]=fp32; fi
  if [[ ${flags[1]} == bf16 && $# == 2 ]]; then flags+=("--benchmark_out=$work/$1.figures"); fi
  [[ -f $build/lib/libringlet_vendor.so || -f $root/lib/libringlet_vendor.so ]] || flags+=(--no-peers)
  limited "$build/bench_gpu" "${flags[@]}" --benchmark_filter="$names"
}

# The course's rungs, each beside cuBLASLt.
bench_ladder() {
  if $quick; then skip "too large for --quick"; fi
  local rung rungs=(naive coalesced shared_tiles register_tiles vector_loads prefetch simt)
  [[ $(gpu_architectures) == 75* ]] || rungs+=(tensor_cores ldmatrix mma)
  [[ $(gpu_architectures) != 90a ]] || rungs+=(warpgroups tma producer wgmma)
  for rung in "${rungs[@]}"; do limited "$build/bench_gpu" --rung "$rung" --benchmark_filter=^sgemm/4096; done
}

# run_script NAME [FLAG...]: one of those in bench/.
run_script() {
  if $quick; then skip "too large for --quick"; fi
  command -v python3 >/dev/null || skip "there is no python3"
  limited python3 "$root/bench/$1.py" --build "$build" "${@:2}"
}

train_step() {
  local precision=bf16
  if [[ $(gpu_architectures) == 75* ]]; then precision=fp32; fi
  run_script train_step --device cuda --precision $precision --figures "$work/steps-$BASHPID.figures" "$@"
}

time_to_99() { train_step --model --to-99; }

timeline() {
  [[ -f $build/lib/libringlet_timeline.so ]] || skip "this build found no CUPTI"
  if ldd "$build/lib/libringlet_timeline.so" | grep -q 'not found'; then skip "libcupti is not on the library path"; fi
  run_script timeline --model cnn alexnet flowers
}

# PyTorch's modes without a graph run the same kernels as these two, with gaps between them.
bench_steps() {
  $quick || python3 -c 'import torch, torchvision; assert torch.cuda.is_available()' 2>/dev/null ||
    skip "python3 has no PyTorch and torchvision that can use the GPU"
  train_step --model "$1" --no-to-99 --peers eager-graph compiled-graph --rounds 1 --steps 500
}

# run_step NAME COMMAND...: adds its output to the report, and a line to the summary.
run_step() {
  local start=$SECONDS status result
  printf '\n== %s\n' "$1" >>"$report"
  set +e
  (set -e; "${@:2}") </dev/null >>"$report" 2>&1
  status=$?
  set -e
  case $status in
    0) result=passed ;;
    "$skipped") result="skipped: $(tail -n 1 "$report" | cut -d' ' -f2-)" ;;
    "$timed_out" | "$killed") result="FAILED: stopped at its time limit, or killed" ;;
    *) result="FAILED with status $status" ;;
  esac
  printf '%-15s %4d s  %s\n' "$1" $((SECONDS - start)) "$result" | tee -a "$work/summary"
}

chosen=() total_shares=0
for step in "${steps[@]}"; do
  read -r name share _ <<<"$step"
  if [[ $name =~ $only ]]; then chosen+=("$step") total_shares=$((total_shares + share)); fi
done
((total_shares > 0)) || usage_error "--only $only matches no step"
echo "Ringlet GPU check, $(date -u '+%F %T UTC')" >"$report"

if $rebuild; then build_gpu_programs -DRINGLET_CUDA_SHARED=OFF; fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

SECONDS=0 shares=0
for step in "${chosen[@]}"; do
  read -r -a words <<<"$step"
  shares=$((shares + words[1]))
  deadline=$((minutes * 60 * shares / total_shares))
  run_step "${words[0]}" "${words[@]:2}"
done

shopt -s nullglob
figures=("$work"/*.figures)
if ((${#figures[@]} > 0)) && command -v python3 >/dev/null; then
  { printf '\n== targets\n' && python3 "$root/bench/targets.py" "${figures[@]}" 2>&1; } | tee -a "$report"
fi
printf '\n== summary\n%s\n' "$(<"$work/summary")" >>"$report"
echo "The report is in $report"
! grep -q FAILED "$work/summary"
