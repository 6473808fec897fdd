"""Runs compilers and checks, with limits of time and memory."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent
BUILD = FOLDER / "build"
# Or to the copy of a submission in it.
PATH_TO_LAB = re.compile(rf"{re.escape(str(FOLDER))}/(build/tmp\w+/)?(\./)?|(?<!\S)\./")
COMPILE_SECONDS = 600
LINES_SHOWN = 20
LINE_WIDTH = 300
CHECK_LIMITS = {resource.RLIMIT_DATA: 2 << 30, resource.RLIMIT_FSIZE: 16 << 20, resource.RLIMIT_CORE: 0}

Json = dict[str, Any]
Command = Sequence[str | Path]


class SetupError(Exception):
    """Something is wrong with the machine or the command line, and not with the student's code."""


@dataclass
class Outcome:
    status: int | None  # None if it ran out of time.
    output: str


def limit_resources() -> None:
    for kind, limit in CHECK_LIMITS.items():
        with contextlib.suppress(ValueError):  # The machine's own limit is lower.
            resource.setrlimit(kind, (limit, limit))


def run(
    command: Command,
    cwd: Path = FOLDER,
    seconds: float = COMPILE_SECONDS,
    environment: Mapping[str, str] | None = None,
    limited: bool = False,
) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "TMPDIR": scratch, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=limit_resources if limited else None,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            status = process.returncode
            if status is None:
                stop(process)
        output.seek(0)
        return Outcome(status, output.read())


def stop(process: subprocess.Popen[bytes]) -> None:
    """Asks first, since only mpirun can end its ranks."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def excerpt(lines: list[str]) -> str:
    return "\n".join(PATH_TO_LAB.sub("", line)[:LINE_WIDTH] for line in lines)
