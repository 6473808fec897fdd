#!/usr/bin/env python3
"""Counts one training step on a simulated H100, kernel by kernel, as the difference between runs of two steps and one.

Example: bench/step_counts.py --model cnn --batch-size 128

Every flag but --build goes to train_mnist. The last line has the totals, as JSON. See docs/benchmarks.md.
"""

import json
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import add_build_flag, output_of, parser_for

ISSUED_PER_US = 132 * 4 * 1755  # Multiprocessors, warp instructions a clock, and clocks.
FLAGS = "--device cuda --optimizer adam --no-eval --no-graph --log-every 1000 --checkpoint-every 0 --val-split 0"


def short(name: str) -> str:
    """Without namespaces, return type and parameters."""
    name = re.sub(r"\(anonymous namespace\)::|\w+::|^void |_kernel|__nv_", "", name)
    return re.sub(r"\(\w+\)(?=\d)", "", name).split("(")[0].replace(" ", "")


def counts_of_run(build: Path, flags: list[str], steps: int) -> Counter[tuple[str, str]]:
    """By kernel and counter."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "counts.json")
        simulator = [str(build / "gpusim"), "--arch", "sm_90a", "--report-json", str(report), "--"]
        train = [str(build / "train_mnist"), *FLAGS.split(), *flags, "--max-steps", str(steps)]
        output_of([*simulator, *train, "--out", f"{folder}/run"])
        kernels = json.loads(report.read_text())["kernels"]
    counts: Counter[tuple[str, str]] = Counter()
    for kernel in kernels:
        name = short(kernel["name"])
        counts[name, "launches"] += kernel["launches"]
        counts[name, "instructions"] += sum(kernel["instructions"].values())
        counts[name, "bytes"] += kernel["fetched_bytes"]
    return counts


def main() -> None:
    parser = parser_for(__doc__)
    parser.allow_abbrev = False
    add_build_flag(parser)
    arguments, flags = parser.parse_known_args()
    with ThreadPoolExecutor() as pool:
        one, two = pool.map(lambda steps: counts_of_run(arguments.build, flags, steps), (1, 2))
    step = two - one

    names = sorted({name for name, _ in step}, key=lambda name: -step[name, "instructions"])
    rows = [
        (step[name, "launches"], step[name, "instructions"] / ISSUED_PER_US, step[name, "bytes"] / 1e6)
        for name in names
    ]
    print("launches  issue us  fetched MB  kernel")
    for name, (launches, issue_us, fetched_mb) in zip(names, rows, strict=True):
        print(f"{launches:8} {issue_us:9.1f} {fetched_mb:11.1f}  {name}")
    totals = (round(sum(column), 2) for column in zip(*rows, strict=True))
    print(json.dumps(dict(zip(("launches", "issue_us", "fetched_mb"), totals, strict=True))))


if __name__ == "__main__":
    main()
