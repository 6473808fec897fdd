"""Builds train_mnist from your solutions to the labs, and holds its losses to those of ours.

The exit status is 0 if they agree, 1 if not, and 2 if it could not be tried.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from generate import NAMES, ROOT, cut_regions, load_lab
from grader.checks import MPI_SETTINGS
from grader.process import Command, SetupError
from grader.submission import MissingError, as_source, find_files

SOURCES = ["CMakeLists.txt", "LICENSE", "app", "cmake", "data/mnist", "dist", "engine", "examples", "io", "kernels"]
SOURCES += ["labs", "models", "ops", "tools", "train"]
RECORD = "copies.json"  # The checksums of what this script has written.
TOLERANCE = 1e-4
RUN_SECONDS = 900
ADAM = ["--optimizer", "adam", "--lr", "0.0001", "--clip-norm", "1"]
RESNET = ["--model", "resnet9", "--image-size", "8", "--optimizer", "sgd", "--lr", "0.001"]


class StudentError(Exception):
    """The solutions do not compile, or do not train."""


@dataclass
class Trial:
    title: str
    ranks: int
    steps: int
    flags: list[str]
    on_gpus: bool = False


# Between them these run every lab's code, except the tensor cores', which needs bf16.
TRIALS = [
    Trial("cnn on 8 CPU ranks", 8, 10, [*ADAM, "--batch-size", "32"]),
    Trial(
        "resnet9 on 8 CPU ranks, with MPI's collectives",
        8,
        3,
        [*RESNET, "--batch-size", "20", "--collective", "native"],
    ),
    Trial("cnn on 2 simulated GPUs", 2, 3, [*ADAM, "--batch-size", "8", "--precision", "fp32"], on_gpus=True),
]


def students_files(solutions: Path) -> dict[str, bytes]:
    """By their place in the source. A lab counts if all of its files are there, and it is not the bare skeleton."""
    files: dict[str, bytes] = {}
    for name in NAMES:
        lab = load_lab(name)
        if (solutions / name).is_dir():
            found = find_files(solutions / name, lab["edit"])
        else:  # Not deeper, where other labs' folders have their own emptied copies.
            places = {path: solutions / Path(path).name for path in lab["edit"]}
            found = {path: as_source(place.read_bytes()) for path, place in places.items() if place.is_file()}
        if all(text == cut_regions((ROOT / path).read_text(), lab, False).encode() for path, text in found.items()):
            print(f"{name:<16}ours")
        elif len(found) < len(lab["edit"]):
            raise MissingError(f"{solutions} has only a part of {name}, which is {' and '.join(lab['edit'])}")
        else:
            print(f"{name:<16}yours")
            files |= found
    if not files:
        raise MissingError(f"{solutions} holds no solution; it should have a folder for each lab, or the labs' files")
    return files


def copy_sources(files: dict[str, bytes], out: Path) -> None:
    """Writes only what has changed, so that the next build is quick, and never over somebody's edit."""
    source, record = out / "source", out / RECORD
    if out.exists() and any(out.iterdir()) and not record.exists():
        raise SetupError(f"{out} holds other files; choose another --out")
    ours = [file for top in SOURCES for file in [ROOT / top, *(ROOT / top).rglob("*")] if file.is_file()]
    wanted = {str(file.relative_to(ROOT)): file.read_bytes() for file in ours} | files
    written = json.loads(record.read_text()) if record.exists() else {}
    present = {path: (source / path).read_bytes() for path in written if (source / path).exists()}
    for path, content in present.items():
        if content != wanted.get(path) and zlib.crc32(content) != written[path]:
            raise SetupError(
                f"{source / path} is a copy, and was edited; move the change to your solution, or delete it"
            )
    for path in present.keys() - wanted.keys():
        (source / path).unlink()
    out.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps({path: zlib.crc32(content) for path, content in wanted.items()}))
    for path, content in wanted.items():
        if present.get(path) != content:
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_bytes(content)


def build(out: Path, with_cuda: bool) -> Path:
    options = [f"-DRINGLET_CUDA={with_cuda}", "-DCMAKE_CUDA_ARCHITECTURES=75-virtual;80-virtual;90a-virtual"]
    configure: Command = ["cmake", "-S", out / "source", "-B", out / "build", "--no-warn-unused-cli", *options]
    if subprocess.run(configure, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        raise SetupError("CMake could not configure the build")
    print("Compiling. The first time, this takes some minutes ...", flush=True)
    compile_all: Command = [
        "cmake",
        "--build",
        out / "build",
        "--parallel",
        str(os.cpu_count()),
        "--target",
        "capstone",
    ]
    if subprocess.run(compile_all, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        raise StudentError("the solutions do not compile together; the errors are above")
    return Path(shutil.copy(out / "build" / "capstone", out / "train_mnist"))


def losses_of(program: Path, trial: Trial, gpusim: Path) -> list[float]:
    command: Command = [gpusim, "--gpus", str(trial.ranks), "--"] if trial.on_gpus else []
    command = [*command, "mpirun", "-np", str(trial.ranks), program, "--device", "cuda" if trial.on_gpus else "cpu"]
    command = [*command, *trial.flags, "--max-steps", str(trial.steps), "--log-every", "1", "--no-eval"]
    environment = {name: value for name, value in os.environ.items() if name not in ("CHECKPOINT_DIR", "LOG_DIR")}
    with tempfile.TemporaryDirectory() as run:
        job = subprocess.run(
            [*command, "--out", run, "--timeout", str(RUN_SECONDS)],
            env={**environment, **MPI_SETTINGS},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if job.returncode != 0:
            raise StudentError(f"{program} failed in {trial.title}:\n{job.stderr}")
        lines = [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
    return [line["loss"] for line in lines if "loss" in line]


def agrees(trial: Trial, yours: Path, ours: Path) -> bool:
    try:
        expected = losses_of(ours / "train_mnist", trial, ours / "gpusim")
    except StudentError as error:
        raise SetupError(str(error)) from None
    got = losses_of(yours, trial, ours / "gpusim")
    print(f"\n{trial.title}\n{'step':>6}{'yours':>12}{'ours':>12}")
    for step, (mine, theirs) in enumerate(zip(got, expected, strict=True), 1):
        print(
            f"{step:>6}{mine:12.6f}{theirs:12.6f}{'' if abs(mine - theirs) <= TOLERANCE else '  differs'}", flush=True
        )
    return len(got) == trial.steps and all(abs(a - b) <= TOLERANCE for a, b in zip(got, expected, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions", type=Path, help="a folder with your labs' folders, or with the files handed in")
    parser.add_argument("--out", type=Path, required=True, help="the folder to build in; train_mnist ends up there")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="has our train_mnist (default: build)")
    arguments = parser.parse_args()
    ours = arguments.build.resolve()
    try:
        if not (ours / "train_mnist").exists():
            raise SetupError(f"{ours} has no train_mnist to compare with; run tools/test.sh first")
        copy_sources(students_files(arguments.solutions), arguments.out)
        with_cuda = (ours / "gpusim").exists() and shutil.which("nvcc") is not None
        yours = build(arguments.out.resolve(), with_cuda)
        verdicts = [agrees(trial, yours, ours) for trial in TRIALS if with_cuda or not trial.on_gpus]
    except (SetupError, MissingError, OSError, StudentError) as error:
        print(f"capstone.py: {error}", file=sys.stderr)
        return 1 if isinstance(error, StudentError) else 2
    if not with_cuda:
        print(f"\nSkipped the GPUs, which need nvcc and {ours / 'gpusim'}.")
    print(f"\n{yours} {'follows' if all(verdicts) else 'does not follow'} our losses within {TOLERANCE:g}.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
