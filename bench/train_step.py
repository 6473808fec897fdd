#!/usr/bin/env python3
"""Times whole training steps of `ringlet train` beside PyTorch, on the same cores, taking turns.

Example: bench/train_step.py --model cnn alexnet --rounds 5
"""

# PyTorch is not imported here: Linux would count this process's memory in the peak of every process that it starts.
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BATCH_SIZES = {"softmax": 128, "cnn": 128, "alexnet": 32, "flowers": 32}
CPU_STEPS = {"softmax": 2000, "cnn": 40, "alexnet": 8, "flowers": 6}  # Some seconds on two cores.
GPU_STEPS = 200
UNTIMED_STEPS = 3
LEARNING_RATE = 1e-4
MIB = 2**20

Summary = dict[str, Any]


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def run_ringlet(program: Path, flags: list[str]) -> Summary:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        data = ROOT / "data" / "mnist"
        own_flags = [f"--data={data}", f"--out={out}", "--optimizer=adam", "--precision=fp32", "--no-eval"]
        output_of([str(program), "train", *flags, *own_flags])
        summary: Summary = json.loads((out / "summary.json").read_text())
    return summary


def run_pytorch(flags: list[str]) -> Summary:
    summary: Summary = json.loads(output_of([sys.executable, str(ROOT / "bench" / "torch_train.py"), *flags]))
    return summary


def compare(model: str, args: argparse.Namespace) -> None:
    batch_size = args.batch_size or BATCH_SIZES[model]
    steps = args.steps or (GPU_STEPS if args.device == "cuda" else CPU_STEPS[model])
    flags = [f"--model={model}", f"--batch-size={batch_size}", f"--max-steps={UNTIMED_STEPS + steps}"]
    flags += [f"--lr={LEARNING_RATE}", f"--device={args.device}", f"--threads={args.threads}"]
    rounds = [(run_ringlet(args.build / "ringlet", flags), run_pytorch(flags)) for _ in range(args.rounds)]

    print(f"{model}, batch {batch_size}, {args.device}, {args.threads} threads, {args.rounds} rounds of {steps} steps")
    memory = "tensor_memory_bytes" if args.device == "cuda" else "peak_memory_bytes"
    for side, name in enumerate(["Ringlet", f"PyTorch {rounds[0][1]['version']}"]):
        speed = statistics.median(pair[side]["samples_per_second"] for pair in rounds)
        peak = max(pair[side][memory] for pair in rounds) / MIB
        print(f"  {name:<22}{speed:10.1f} samples/s {1000 * batch_size / speed:9.2f} ms a step {peak:7.0f} MiB at peak")
    ratios = [ours["samples_per_second"] / theirs["samples_per_second"] for ours, theirs in rounds]
    print(f"  Speed ratio {statistics.median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", nargs="+", choices=list(BATCH_SIZES), default=["cnn", "alexnet", "flowers"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch-size", type=positive, help="default: 128 for softmax and cnn, else 32")
    parser.add_argument("--steps", type=positive, help="timed steps in a round; default: by model and device")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all CPUs")
    parser.add_argument("--build", type=Path, default=os.environ.get("RINGLET_BUILD", ROOT / "build"), metavar="DIR")
    args = parser.parse_args()
    if not (args.build / "ringlet").is_file():
        parser.error(f"{args.build / 'ringlet'} does not exist; build it, or name its folder with --build")
    for model in args.model:
        compare(model, args)


if __name__ == "__main__":
    main()
