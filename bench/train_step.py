#!/usr/bin/env python3
"""Times whole training steps of `ringlet train` beside PyTorch, on the same cores or GPU, taking turns.

Example: bench/train_step.py --model cnn alexnet --rounds 5
"""

# PyTorch is not imported here: Linux would count this process's memory in the peak of every process that it starts.
import argparse
import contextlib
import gzip
import json
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common import (
    LEARNING_RATE,
    MNIST,
    ROOT,
    TORCH_MODES,
    UNTIMED_STEPS,
    Summary,
    add_build_flag,
    output_of,
    parser_for,
    positive,
)

BATCH_SIZES = {"softmax": 128, "cnn": 128, "alexnet": 32, "flowers": 32, "resnet9": 128}
RESNETS = ("resnet18", "resnet34", "resnet50")
BATCH_SIZES |= dict.fromkeys(RESNETS, 32)
LARGE_GPU_BATCH = 256  # For alexnet, whose step at batch 32 is mostly the optimizer's, and for resnet18.
DEFAULTS: dict[str, dict[str, Any]] = {
    "cpu": {
        "model": ["cnn", "alexnet", "flowers", "resnet18"],
        "precision": "fp32",
        "to_99": False,
        "peers": ["eager", "compiled"],
    },
    "cuda": {
        "model": ["cnn", "alexnet", "flowers", "resnet18"],
        "precision": "bf16",
        "to_99": True,
        "peers": ["eager", "compiled", "eager-graph", "compiled-graph"],
    },
}
CPU_STEPS = {"softmax": 2000, "cnn": 30, "alexnet": 4}  # Some seconds on two cores. The others take 3.
GPU_STEPS = 200
ACCURACY = 0.99
EVAL_EVERY = 50
PHOTOS = (256, 224, 224, 3)  # What flowers and torchvision's ResNets train on.
PHOTO_CLASSES = 5
MIB = 2**20
STEPS_ONLY = ["--optimizer=adam", "--val-split=0", "--no-eval", "--checkpoint-every=0"]


@dataclass
class Contender:
    title: str
    take_turn: Callable[[], Summary]
    is_pytorch: bool = False
    runs: list[Summary] = field(default_factory=list)

    def speeds(self) -> list[float]:
        return [run["samples_per_second"] for run in self.runs]

    def speed(self) -> float:
        return statistics.median(self.speeds())


def run_ringlet(build: Path, flags: list[str]) -> Summary:
    """The run's summary, with the lines of its metrics.jsonl under "metrics"."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        output_of([str(build / "ringlet"), "train", *flags, f"--out={out}"])
        summary: Summary = json.loads((out / "summary.json").read_text())
        summary["metrics"] = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    return summary


def machine_flags(args: argparse.Namespace) -> list[str]:
    return [f"--device={args.device}", f"--precision={args.precision}", f"--threads={args.threads}"]


def write_photos(folder: Path) -> Path:
    """Random colour images in MNIST's format, so that neither side decodes anything."""
    count, height, width, channels = PHOTOS
    pixels = random.Random(0).randbytes(count * height * width * channels)
    labels = bytes(row % PHOTO_CLASSES for row in range(count))
    for name, shape, values in [("images-idx3", PHOTOS, pixels), ("labels-idx1", (count,), labels)]:
        header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
        (folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(header + values, compresslevel=0))
    return folder


def ringlet(title: str, flags: list[str], steps: int, build: Path) -> Contender:
    """Each turn is a run of its own."""
    flags = [*flags, f"--max-steps={UNTIMED_STEPS + steps}", *STEPS_ONLY]
    return Contender(title, lambda: run_ringlet(build, flags))


@contextlib.contextmanager
def pytorch(mode: str, flags: list[str], steps: int) -> Iterator[Contender]:
    """One process, which sleeps between its turns, so that it compiles only once."""
    command = [sys.executable, str(ROOT / "bench" / "torch_train.py"), *flags, f"--mode={mode}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def answer() -> Summary:
            assert process.stdout is not None
            line = process.stdout.readline()
            if not line:
                raise SystemExit(f"{' '.join(command)} failed with status {process.wait()}")
            return dict(json.loads(line))

        def take_turn() -> Summary:
            print(steps, file=process.stdin, flush=True)
            return answer()

        yield Contender(f"PyTorch {answer()['version']}, {mode}", take_turn, is_pytorch=True)


def race(model: str, batch_size: int, steps: int, args: argparse.Namespace) -> list[Contender]:
    """Ringlet comes first."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data = write_photos(folder) if model in ("flowers", *RESNETS) else MNIST
        task = [f"--model={model}", f"--data={data}", f"--batch-size={batch_size}", f"--lr={LEARNING_RATE}"]
        flags = [*task, *machine_flags(args)]
        contenders = [ringlet("Ringlet", [*flags, f"--kernels={args.kernels}"], steps, args.build)]
        for peer in args.peers:
            if peer == "vendor":
                contenders.append(ringlet("Ringlet, vendor kernels", [*flags, "--kernels=vendor"], steps, args.build))
            elif peer == "one-thread":
                contenders.append(
                    ringlet("Ringlet, one thread", [*task, "--device=cpu", "--threads=1"], steps, args.build)
                )
            else:
                contenders.append(stack.enter_context(pytorch(peer, flags, steps)))
        for _ in range(args.rounds):
            for contender in contenders:
                contender.runs.append(contender.take_turn())
    return contenders


def ratios(ours: Contender, *others: Contender) -> list[float]:
    """Over the fastest of the others in each round."""
    return [own / max(other.speeds()[turn] for other in others) for turn, own in enumerate(ours.speeds())]


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} (from {min(values):.2f} to {max(values):.2f})"


def note_figure(name: str, value: float, path: Path | None) -> None:
    """Each as it comes, in case the run is stopped."""
    if path:
        path.write_text(json.dumps(json.loads(path.read_text()) | {name: value}))


def compare(model: str, batch_size: int, args: argparse.Namespace) -> dict[str, float]:
    """Prints the comparison, and returns each contender's samples a second."""
    steps = args.steps or (GPU_STEPS if args.device == "cuda" else CPU_STEPS.get(model, 3))
    ours, *others = race(model, batch_size, steps, args)

    machine = f"{args.device}, {args.precision}, {args.threads} threads"
    print(f"{model}, batch {batch_size}, {machine}, {args.rounds} rounds of {steps} steps")
    memory = "tensor_memory_bytes" if args.device == "cuda" else "peak_memory_bytes"
    for contender in [ours, *others]:
        speed = contender.speed()
        peak = max(run[memory] for run in contender.runs) / MIB
        step_ms = 1000 * batch_size / speed
        print(f"  {contender.title:<40}{speed:10.1f} samples/s {step_ms:9.3f} ms a step {peak:7.0f} MiB at peak")
        if contender is not ours:
            print(f"    Speed ratio {spread(ratios(ours, contender))}")
    if modes := [other for other in others if other.is_pytorch]:
        print(f"  Speed ratio to the fastest PyTorch {spread(ratios(ours, *modes))}")
        note_figure(f"{model}, batch {batch_size}", statistics.median(ratios(ours, *modes)), args.figures)
    sys.stdout.flush()
    return {contender.title: contender.speed() for contender in [ours, *others]}


def time_to_accuracy(args: argparse.Namespace) -> None:
    """Trains cnn by its own recipe. The steps up to the first good score count at the run's mean speed."""
    flags = ["--model=cnn", f"--data={MNIST}", f"--kernels={args.kernels}", f"--eval-every={EVAL_EVERY}"]
    flags += machine_flags(args)
    run = run_ringlet(args.build, flags)
    scores = [line for line in run["metrics"] if line["split"] == "test"]
    good = next((score for score in scores if score["accuracy"] >= ACCURACY), None)
    if good is None:
        raise SystemExit(f"cnn never reached {ACCURACY:.0%}: its best was {max(s['accuracy'] for s in scores):.2%}")
    seconds = good["step"] * run["settings"]["batch_size"] / run["samples_per_second"]
    print(f"MNIST reached {good['accuracy']:.2%} at step {good['step']}, after {seconds:.2f} s of training")
    note_figure("seconds to 99%", seconds, args.figures)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--model", nargs="*", choices=list(BATCH_SIZES), help="default: cnn, alexnet, flowers, resnet18"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch-size", type=positive, help="default: 128 for softmax, cnn and resnet9, else 32")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], help="default: fp32 on cpu, bf16 on cuda")
    parser.add_argument("--kernels", choices=["auto", "simt", "mma", "wgmma"], default="auto", help="our tier on cuda")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=[*TORCH_MODES, "vendor", "one-thread"],
        help="default: eager, compiled; on cuda eager-graph and compiled-graph too",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the speeds, as .svg, .png or .pdf")
    parser.add_argument("--figures", type=Path, metavar="FILE", help="write the ratios there, for targets.py")
    parser.add_argument("--to-99", action=argparse.BooleanOptionalAction, help="time MNIST to 99%%; default: on cuda")
    parser.add_argument("--steps", type=positive, help="timed steps in a round; default: by model and device")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all CPUs")
    add_build_flag(parser)
    parser.set_defaults(**DEFAULTS[parser.parse_args().device])
    args = parser.parse_args()
    has_gpu_peer = any(peer == "vendor" or peer.endswith("-graph") for peer in args.peers)
    if args.device == "cpu" and (args.precision != "fp32" or args.kernels != "auto" or has_gpu_peer):
        parser.error("tf32, bf16, --kernels, graphs and the vendor's kernels need --device cuda")
    if not (args.build / "ringlet").is_file():
        parser.error(f"{args.build / 'ringlet'} does not exist; build it, or name its folder with --build")
    if args.device == "cuda" and "one-thread" in args.peers:
        parser.error("the peer one-thread needs --device cpu")
    if args.plot and not args.model:
        parser.error("--plot needs a model")
    for flag, path in (("--plot", args.plot), ("--figures", args.figures)):
        if path and not path.parent.is_dir():
            parser.error(f"{flag}: there is no folder {path.parent}")
    if args.figures:
        args.figures.write_text("{}")

    races = [(model, args.batch_size or BATCH_SIZES[model]) for model in args.model]
    if args.device == "cuda" and not args.batch_size:
        races += [(model, LARGE_GPU_BATCH) for model in args.model if model in ("alexnet", "resnet18")]
    speeds = {f"{model}, batch {batch_size}": compare(model, batch_size, args) for model, batch_size in races}
    if args.plot:
        import plot  # Only now, so that its memory counts in no peak.

        plot.save(plot.draw_steps(speeds), args.plot)
    if args.to_99:
        time_to_accuracy(args)


if __name__ == "__main__":
    main()
