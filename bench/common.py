"""What the scripts of this folder share. It must not import PyTorch: see train_step.py."""

import argparse
import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MNIST = ROOT / "data" / "mnist"
UNTIMED_STEPS = 3  # Ringlet leaves these out of its samples a second, so PyTorch does too.
LEARNING_RATE = 1e-4

Summary = dict[str, Any]  # Of a run, as summary.json has it.


class TorchMode(NamedTuple):
    compiler: str | None  # torch.compile's mode for the network and the loss.
    one_graph: bool = False  # The whole step, with its batch and its optimizer, is replayed as one CUDA graph.


TORCH_MODES = {
    "eager": TorchMode(None),
    "compiled": TorchMode("reduce-overhead"),  # On a GPU, forward and backward are a CUDA graph each.
    "eager-graph": TorchMode(None, one_graph=True),
    "compiled-graph": TorchMode("default", one_graph=True),
    "tuned-graph": TorchMode("max-autotune-no-cudagraphs", one_graph=True),
}


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def add_build_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--build", type=Path, default=os.environ.get("RINGLET_BUILD", ROOT / "build"), metavar="DIR")
