"""Starts ranks for ddp_step.py and scaling.py."""

import argparse
import json
import shlex
import tempfile
from pathlib import Path

from common import LEARNING_RATE, MNIST, UNTIMED_STEPS, Summary, add_build_flag, output_of, positive


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=["softmax", "cnn", "alexnet", "flowers"], default="cnn", help="default: cnn")
    parser.add_argument("--batch-size", type=positive, default=256, help="the global batch; default: 256")
    parser.add_argument("--steps", type=positive, default=20, help="timed steps in a run; default: 20")
    parser.add_argument("--mpirun", default="mpirun --oversubscribe --bind-to none", help="default: %(default)s")
    add_build_flag(parser)


def on_ranks(ranks: int, command: list[str], args: argparse.Namespace) -> str:
    return output_of([*shlex.split(args.mpirun), "-np", str(ranks), *command])


def step_flags(args: argparse.Namespace) -> list[str]:
    steps = UNTIMED_STEPS + args.steps
    return [f"--model={args.model}", f"--batch-size={args.batch_size}", f"--max-steps={steps}", f"--lr={LEARNING_RATE}"]


def train(ranks: int, flags: list[str], args: argparse.Namespace) -> Summary:
    """Trains on MNIST with Adam. Returns the run's summary, with what it printed under "stdout"."""
    with tempfile.TemporaryDirectory() as folder:
        program = [str(args.build / "train_mnist"), f"--data={MNIST}", f"--out={folder}/run"]
        program += ["--optimizer=adam", "--no-eval", "--checkpoint-every=0"]
        stdout = on_ranks(ranks, [*program, *step_flags(args), *flags], args)
        summary: Summary = json.loads(Path(folder, "run", "summary.json").read_text())
    return summary | {"stdout": stdout}
