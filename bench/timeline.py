#!/usr/bin/env python3
"""Trains for a few steps on the GPU, and lists the kernels of the median step with their times. Needs CUPTI.

A kernel that starts early spends its first microseconds waiting, so `alone` is the better measure of its cost: the time
by which it ends after everything that began before it.

Example: bench/timeline.py --model cnn alexnet
"""

import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import MNIST, add_build_flag, parser_for, positive
from train_step import BATCH_SIZES, STEPS_ONLY, write_photos

STEPS = 40
FIRST_KERNEL = "deliver_kernel"  # Of a step that is replayed as a graph.


class Launch(NamedTuple):
    start: int  # This and the end are in nanoseconds.
    end: int
    stream: int
    blocks: int
    threads: int
    name: str


def read_trace(text: str) -> list[Launch]:
    rows = (line.split("\t") for line in text.splitlines())
    return sorted(Launch(int(row[0]), int(row[1]), int(row[2]), int(row[3]), int(row[4]), row[5]) for row in rows)


def short_name(name: str) -> str:
    """Without namespaces, return type and parameters."""
    name = re.sub(r"\(anonymous namespace\)::|\w+::|^void |_kernel|__nv_", "", name)
    return re.sub(r"\(\w+\)(?=\d)", "", name).partition("(")[0].replace(" ", "")


def describe_median_step(launches: list[Launch]) -> str:
    """A step lasts until the next begins, so the gap between two graphs counts."""
    firsts = [place for place, launch in enumerate(launches) if FIRST_KERNEL in launch.name]
    steps = sorted((launches[b].start - launches[a].start, launches[a:b]) for a, b in itertools.pairwise(firsts))
    if not steps:
        raise SystemExit(f"the trace has {len(launches)} launches, but no whole step that ran as a graph")
    length, step = steps[len(steps) // 2]

    lines = [f"  The median of {len(steps)} steps takes {length / 1e3:.1f} us, in {len(step)} launches"]
    lines.append(f"  {'start':>8}{'took':>8}{'alone':>8}{'stream':>8}{'blocks':>8}{'threads':>8}")
    origin = ended = step[0].start
    for start, end, stream, blocks, threads, name in step:
        times = "".join(f"{time / 1e3:8.1f}" for time in (start - origin, end - start, max(end - max(ended, start), 0)))
        lines.append(f"  {times}{stream:8}{blocks:8}{threads:8}  {short_name(name)}")
        ended = max(ended, end)
    lines.append(f"  {(origin + length - ended) / 1e3:.1f} us pass before the next step")
    return "\n".join(lines)


def record(build: Path, library: Path, model: str, batch_size: int) -> list[Launch]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = write_photos(folder) if model == "flowers" else MNIST
        command = [str(build / "ringlet"), "train", "--device=cuda", f"--model={model}", f"--data={data}", *STEPS_ONLY]
        command += [f"--batch-size={batch_size}", f"--max-steps={STEPS}", f"--out={folder / 'run'}"]
        trace = folder / "trace"
        environment = os.environ | {"CUDA_INJECTION64_PATH": str(library.resolve()), "RINGLET_TIMELINE": str(trace)}
        if status := subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=False).returncode:
            raise SystemExit(f"{' '.join(command)} failed with status {status}")
        if not trace.exists():
            raise SystemExit(f"no CUDA driver loaded {library}; ldd shows whether it finds libcupti")
        return read_trace(trace.read_text())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", nargs="+", choices=list(BATCH_SIZES), default=["cnn"], help="default: cnn")
    parser.add_argument("--batch-size", type=positive, help="default: 128 for softmax and cnn, else 32")
    add_build_flag(parser)
    args = parser.parse_args()
    library = args.build / "lib" / "libringlet_timeline.so"
    if not library.is_file():
        parser.error(f"{library} does not exist; build with -DRINGLET_BENCH=ON and a CUDA Toolkit that has CUPTI")
    for model in args.model:
        batch_size = args.batch_size or BATCH_SIZES[model]
        print(f"{model}, batch {batch_size}", flush=True)
        print(describe_median_step(record(args.build, library, model, batch_size)), flush=True)


if __name__ == "__main__":
    main()
