"""Runs the real programs, and writes the small data sets that they read."""

import functools
import gzip
import json
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RINGLET_BUILD", ROOT / "build")).resolve()
JOB_SYSTEM = ("DATA_DIR", "RESULT_DIR", "CHECKPOINT_DIR", "LOG_DIR")
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name not in JOB_SYSTEM},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",  # Starts faster: no search for network fabrics.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",  # Ends a failed job faster.
}
TRAIN_IMAGES, TRAIN_LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"
SGD = ("--optimizer", "sgd", "--lr", 0.01, "--momentum", 0.9)
ADAM = ("--optimizer", "adam", "--lr", 0.0001)


def idx(shape, elements, element_type=0x08):
    return bytes([0, 0, element_type, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + bytes(elements)


@functools.cache
def digits():
    folder = ROOT / "data" / "mnist"
    return [gzip.decompress((folder / f"{name}.gz").read_bytes()) for name in (TEST_IMAGES, TEST_LABELS)]


def write_digits(folder, train=100, test=30):
    """A small set of real digits, in MNIST's layout."""
    folder.mkdir(parents=True, exist_ok=True)
    pixels, labels = digits()[0][16:], digits()[1][8:]
    for names, first, count in (((TRAIN_IMAGES, TRAIN_LABELS), 0, train), ((TEST_IMAGES, TEST_LABELS), train, test)):
        if count > 0:
            (folder / names[0]).write_bytes(idx([count, 28, 28], pixels[first * 784 : (first + count) * 784]))
            (folder / names[1]).write_bytes(idx([count], labels[first : first + count]))
    return folder


def mpirun(ranks):
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", ranks]


def gpusim(gpus, arch="sm_80"):
    if "RINGLET_CUDA:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("built without CUDA")
    return (BUILD / "gpusim", "--gpus", gpus, "--arch", arch, "--")


@dataclass
class Job:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def summary(self):
        assert (self.out / "summary.json").exists(), self.stderr
        return json.loads((self.out / "summary.json").read_text())

    @property
    def model(self):
        return (self.out / "model.safetensors").read_bytes()

    def metrics(self, split="train"):
        assert self.status == 0, self.stderr
        lines = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        return [line for line in lines if line["split"] == split]

    @property
    def losses(self):
        return [line["loss"] for line in self.metrics()]

    def assert_refused(self, *words, status=2):
        """The job ended with one message, which has these words."""
        messages = [line for line in self.stderr.splitlines() if line.startswith(("train_mnist: ", "ringlet"))]
        assert len(messages) == 1, self.stderr
        assert [word for word in words if word not in messages[0]] == [], messages[0]
        assert self.status == status


def run(command, out, cwd=None, env=None, timeout=600):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        errors="replace",
        cwd=cwd,
        env={**ENVIRONMENT, **(env or {})},
        timeout=timeout,
    )
    return Job(done.returncode, done.stdout, done.stderr, out)


def assert_same_losses(job, expected):
    assert len(expected.losses) > 0
    assert job.losses == pytest.approx(expected.losses, abs=1e-4)
