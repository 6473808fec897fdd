#!/usr/bin/env bash
# Trains for as long as it takes, in jobs of an hour. From the repository's root:
#
#   sbatch examples/cluster/slurm.sh --model alexnet --epochs 50
#
# Five minutes before its time is up, Slurm signals the ranks. They save and stop, and the job queues itself again.
#SBATCH --job-name=ringlet
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A requeued job keeps its number, so it finds the same folder and resumes. All hosts must see this folder.
out=runs/slurm-$SLURM_JOB_ID

srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" build/train_mnist --out "$out" "$@"

if grep -q '"status": "stopped"' "$out/summary.json"; then
  scontrol requeue "$SLURM_JOB_ID"
fi
