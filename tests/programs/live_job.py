"""A job that is left running, so that a test can do something to it."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from jobs import BUILD, ENVIRONMENT, Job

ENDLESS = ("--model", "softmax", "--max-steps", 10**9, "--no-eval")
PATIENCE = 120  # Seconds. Only a test that fails waits so long.


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def about(pid, name):
    """A file of /proc, which is empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def family(pid):
    children = " ".join(about(pid, f"task/{task.name}/children") for task in Path(f"/proc/{pid}").glob("task/*"))
    return [pid, *(member for child in children.split() for member in family(int(child)))]


class LiveJob:
    """train_mnist under a launcher. Entering returns when it has trained a step."""

    def __init__(self, launcher, data, out, *flags):
        program = [BUILD / "train_mnist", "--device", "cpu", "--data", data, "--log-every", 1, "--out", out, *flags]
        self.command = list(map(str, [*launcher, *program]))
        self.out = out
        self.stderr = out.with_suffix(".stderr")

    def __enter__(self):
        with self.stderr.open("w") as stderr:
            self.launcher = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=stderr, env=ENVIRONMENT
            )
        self.processes = [self.launcher.pid]
        with contextlib.ExitStack() as unless_started:
            unless_started.push(self)
            self.wait_for_step(1)
            self.processes = family(self.launcher.pid)
            unless_started.pop_all()
        return self

    def __exit__(self, *_):
        for pid in self.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.launcher.wait()

    def steps(self):
        metrics = self.out / "metrics.jsonl"
        return metrics.read_bytes().count(b"\n") if metrics.exists() else 0

    def wait_for_step(self, step):
        wait_until(lambda: self.steps() >= step or self.launcher.poll() is not None)
        assert self.launcher.poll() is None, self.stderr.read_text()

    def alive(self):
        return [pid for pid in self.processes if about(pid, "cmdline")]

    def send(self, number, rank):
        (pid,) = (pid for pid in self.processes if f"OMPI_COMM_WORLD_RANK={rank}" in about(pid, "environ").split("\0"))
        os.kill(pid, number)

    def end(self):
        """Waits for the job to end by itself, with no process left."""
        status = self.launcher.wait(PATIENCE)
        wait_until(lambda: not self.alive())
        return Job(status, "", self.stderr.read_text(errors="replace"), self.out)
