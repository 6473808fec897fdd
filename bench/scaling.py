#!/usr/bin/env python3
"""Splits a training step into compute and wait by number of ranks, and fits the ring's cost model to its all-reduces.

Example: bench/scaling.py --ranks 1 2 4 8 --model cnn
"""

import argparse
import re

import launch
from common import parser_for, positive
from ring_model import GIGA, GRADIENT_BYTES, MICRO, MILLI, fit

FITTED_BYTES = (4 << 10, 4 << 20)  # The gradient's own size is not among them, so it tests the fit.


def profile_ms(stdout: str, line: str) -> float:
    found = re.search(rf"^  {line} +([0-9.]+) +[0-9.]+%", stdout, re.MULTILINE)
    if found is None:
        raise SystemExit(f"--profile printed no line for {line}:\n{stdout}")
    return float(found[1])


def all_reduce_seconds(ranks: int, least: int, most: int, args: argparse.Namespace) -> dict[int, float]:
    """The ring's times by size, with nothing else running."""
    flags = [f"--device={args.device}", f"--min-bytes={least}", f"--max-bytes={most}"]
    table = launch.on_ranks(ranks, [str(args.build / "bench_allreduce"), *flags], args)
    return {int(size): float(time) * MICRO for size, time in re.findall(r"^ *(\d+) +([0-9.]+) ", table, re.MULTILINE)}


def measure(ranks: int, args: argparse.Namespace) -> str:
    args = argparse.Namespace(**vars(args) | {"batch_size": args.batch_size * (ranks if args.weak else 1)})
    threads = [f"--threads={args.threads}"] if args.threads else []
    run = launch.train(ranks, [f"--device={args.device}", "--profile", *threads], args)
    step, wait = (profile_ms(run["stdout"], line) for line in ("step", "communication"))
    row = f"{ranks:5}{args.batch_size / step / MILLI:11.0f}{step:9.1f}{step - wait:9.1f}{wait:8.1f}"
    if ranks == 1:
        return row
    size = run["parameters"] * GRADIENT_BYTES
    (measured,) = all_reduce_seconds(ranks, size, size, args).values()
    link = fit(ranks, all_reduce_seconds(ranks, *FITTED_BYTES, args))
    row += f"{measured / MILLI:15.1f}{link.all_reduce(ranks, size) / MILLI:8.1f}"
    return row + f"{link.latency / MICRO:12.1f}{link.rate / GIGA:11.2f}"


def main() -> None:
    parser = parser_for(__doc__)
    launch.add_flags(parser)
    parser.add_argument("--ranks", nargs="+", type=positive, default=[1, 2, 4, 8], help="default: 1 2 4 8")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=positive, help="for each rank; default: its share of the cores")
    parser.add_argument("--weak", action="store_true", help="--batch-size is each rank's, so the batch grows with them")
    args = parser.parse_args()

    batch = f"batch {args.batch_size} for each rank" if args.weak else f"global batch {args.batch_size}"
    print(f"{args.model}, {batch}, {args.device}; times are ms a step on rank 0")
    print(f"{'ranks':>5}{'samples/s':>11}{'step':>9}{'compute':>9}{'wait':>8}", end="")
    print(f"{'communication':>15}{'model':>8}{'latency us':>12}{'link GB/s':>11}")
    for ranks in args.ranks:
        print(measure(ranks, args), flush=True)


if __name__ == "__main__":
    main()
