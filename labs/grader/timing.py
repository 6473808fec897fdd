"""Times a right solution on a real GPU, beside ours. The time earns no points."""

import re
import shutil
from pathlib import Path

from grader.build import Builder, BuildError
from grader.process import FOLDER, Json, SetupError, run

OURS = "ours"  # A program that generate.py compiles from our solution.
FOR_ANY_GPU = ["-O2", "-arch=compute_75", "-gencode=arch=compute_80,code=compute_80"]
SELF_CONTAINED = ["-cudart=static", "-DFMT_HEADER_ONLY", "-Xcompiler=-static-libstdc++", "-Xlinker=--strip-all"]
SECONDS = 120


def has_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None and run(["nvidia-smi", "-L"]).output.startswith("GPU ")


def time_of(program: Path) -> str:
    outcome = run([program, "time"], seconds=SECONDS)
    found = re.search(r"^microseconds: (.*)", outcome.output, re.MULTILINE)
    if outcome.status == 0 and found:
        return f"{found[1]} microseconds"
    return f"no time ({(outcome.output.splitlines() or ['it did not finish'])[-1]})"


def compare_times(lab: Json, sources: Path, work: Path) -> str:
    (work / "timed").mkdir()
    try:
        yours = time_of(
            Builder(lab, [*FOR_ANY_GPU, "-cudart=shared", "--no-compress"]).program(sources, work / "timed")
        )
    except (BuildError, SetupError) as error:
        yours = f"no time ({error})"
    if (FOLDER / OURS).exists():
        (FOLDER / OURS).chmod(0o755)  # Not every archive keeps the mode.
        return f"On this GPU, yours takes {yours} and ours {time_of(FOLDER / OURS)}.\n"
    return f"On this GPU, yours takes {yours}. This lab was handed out without a program of ours to compare.\n"
