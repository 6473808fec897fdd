#!/usr/bin/env python3
"""Times whole training steps of `ringlet train` beside PyTorch, on the same cores or GPU, taking turns.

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
LARGE_GPU_BATCH = 256  # For alexnet, whose step at batch 32 is mostly the optimizer's.
DEFAULTS: dict[str, dict[str, Any]] = {
    "cpu": {"model": ["cnn", "alexnet", "flowers"], "precision": "fp32", "peers": ["eager"], "to_99": False},
    "cuda": {"model": ["cnn", "alexnet"], "precision": "bf16", "peers": ["eager", "compiled"], "to_99": True},
}
CPU_STEPS = {"softmax": 2000, "cnn": 40, "alexnet": 8, "flowers": 6}  # Some seconds on two cores.
GPU_STEPS = 200
UNTIMED_STEPS = 3
LEARNING_RATE = 1e-4
ACCURACY = 0.99
EVAL_EVERY = 50
MIB = 2**20

Summary = dict[str, Any]


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def run_ringlet(build: Path, flags: list[str]) -> Summary:
    """The run's summary, with the lines of its metrics.jsonl under "metrics"."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        output_of([str(build / "ringlet"), "train", *flags, f"--data={ROOT / 'data' / 'mnist'}", f"--out={out}"])
        summary: Summary = json.loads((out / "summary.json").read_text())
        summary["metrics"] = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    return summary


def machine_flags(args: argparse.Namespace) -> list[str]:
    return [f"--device={args.device}", f"--precision={args.precision}", f"--threads={args.threads}"]


def run_contender(name: str, flags: list[str], args: argparse.Namespace) -> Summary:
    if name in {"Ringlet", "vendor"}:
        kernels = "vendor" if name == "vendor" else args.kernels
        run = run_ringlet(args.build, [*flags, f"--kernels={kernels}", "--optimizer=adam", "--no-eval"])
        return run | {"title": f"Ringlet, {kernels} kernels"}
    script = [sys.executable, str(ROOT / "bench" / "torch_train.py")]
    summary: Summary = json.loads(output_of([*script, *flags, *(["--compile"] if name == "compiled" else [])]))
    return summary | {"title": f"PyTorch {summary['version']}, {name}"}


def compare(model: str, batch_size: int, args: argparse.Namespace) -> None:
    steps = args.steps or (GPU_STEPS if args.device == "cuda" else CPU_STEPS[model])
    flags = [f"--model={model}", f"--batch-size={batch_size}", f"--max-steps={UNTIMED_STEPS + steps}"]
    flags += [f"--lr={LEARNING_RATE}", *machine_flags(args)]
    rounds = [[run_contender(name, flags, args) for name in ["Ringlet", *args.peers]] for _ in range(args.rounds)]

    machine = f"{args.device}, {args.precision}, {args.threads} threads"
    print(f"{model}, batch {batch_size}, {machine}, {args.rounds} rounds of {steps} steps")
    memory = "tensor_memory_bytes" if args.device == "cuda" else "peak_memory_bytes"
    for side, runs in enumerate(zip(*rounds, strict=True)):
        speed = statistics.median(run["samples_per_second"] for run in runs)
        peak = max(run[memory] for run in runs) / MIB
        step_ms = 1000 * batch_size / speed
        print(f"  {runs[0]['title']:<32}{speed:10.1f} samples/s {step_ms:9.3f} ms a step {peak:7.0f} MiB at peak")
        if side > 0:
            ratios = [turn[0]["samples_per_second"] / turn[side]["samples_per_second"] for turn in rounds]
            spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
            print(f"    Speed ratio {statistics.median(ratios):.2f} ({spread})", flush=True)


def time_to_accuracy(args: argparse.Namespace) -> None:
    """Trains cnn by its own recipe. The steps up to the first good score count at the run's mean speed."""
    flags = ["--model=cnn", f"--kernels={args.kernels}", f"--eval-every={EVAL_EVERY}", *machine_flags(args)]
    run = run_ringlet(args.build, flags)
    scores = [line for line in run["metrics"] if line["split"] == "test"]
    good = next((score for score in scores if score["accuracy"] >= ACCURACY), None)
    if good is None:
        raise SystemExit(f"cnn never reached {ACCURACY:.0%}: its best was {max(s['accuracy'] for s in scores):.2%}")
    seconds = good["step"] * run["settings"]["batch_size"] / run["samples_per_second"]
    print(f"MNIST reached {good['accuracy']:.2%} at step {good['step']}, after {seconds:.2f} s of training")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--model", nargs="+", choices=list(BATCH_SIZES), help="default: cnn, alexnet; on cpu flowers too"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch-size", type=positive, help="default: 128 for softmax and cnn, else 32")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], help="default: fp32 on cpu, bf16 on cuda")
    parser.add_argument("--kernels", choices=["auto", "simt", "mma", "wgmma"], default="auto", help="our tier on cuda")
    parser.add_argument(
        "--peers", nargs="*", choices=["eager", "compiled", "vendor"], help="default: eager; on cuda compiled too"
    )
    parser.add_argument("--to-99", action=argparse.BooleanOptionalAction, help="time MNIST to 99%%; default: on cuda")
    parser.add_argument("--steps", type=positive, help="timed steps in a round; default: by model and device")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all CPUs")
    parser.add_argument("--build", type=Path, default=os.environ.get("RINGLET_BUILD", ROOT / "build"), metavar="DIR")
    parser.set_defaults(**DEFAULTS[parser.parse_args().device])
    args = parser.parse_args()
    if args.device == "cpu" and (args.precision != "fp32" or args.kernels != "auto" or "vendor" in args.peers):
        parser.error("tf32, bf16, --kernels and the vendor's kernels need --device cuda")
    if not (args.build / "ringlet").is_file():
        parser.error(f"{args.build / 'ringlet'} does not exist; build it, or name its folder with --build")
    for model in args.model:
        compare(model, args.batch_size or BATCH_SIZES[model], args)
        if model == "alexnet" and args.device == "cuda" and not args.batch_size:
            compare(model, LARGE_GPU_BATCH, args)
    if args.to_99:
        time_to_accuracy(args)


if __name__ == "__main__":
    main()
