#!/usr/bin/env python3
"""Times training on several CPU ranks beside PyTorch's DistributedDataParallel, on the same cores, taking turns.

Example: bench/ddp_step.py --ranks 8 --model cnn --batch-size 256
"""

import argparse
import os
import statistics
import sys
import tempfile

import launch
from common import ROOT, parser_for, positive


def ringlet_speed(threads: str, args: argparse.Namespace) -> float:
    return float(launch.train(args.ranks, ["--device=cpu", threads], args)["samples_per_second"])


def pytorch_speed(peer: str, threads: str, args: argparse.Namespace) -> float:
    command = [sys.executable, str(ROOT / "bench" / "torch_ddp.py"), *launch.step_flags(args), threads]
    command += ["--compile"] if peer == "compiled" else []
    with tempfile.TemporaryDirectory() as folder:
        return float(launch.on_ranks(args.ranks, [*command, f"--meet={folder}/meet"], args).split()[-1])


def main() -> None:
    parser = parser_for(__doc__)
    launch.add_flags(parser)
    parser.add_argument("--ranks", type=positive, default=8, help="default: 8")
    parser.add_argument("--peers", nargs="+", choices=["eager", "compiled"], default=["eager"], help="default: eager")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    args = parser.parse_args()
    if args.batch_size % args.ranks != 0:
        parser.error(f"PyTorch needs a batch that divides among the ranks, not {args.batch_size} on {args.ranks}")

    cpus = len(os.sched_getaffinity(0))
    threads = f"--threads={max(1, cpus // args.ranks)}"
    speeds: dict[str, list[float]] = {name: [] for name in ["Ringlet", *args.peers]}
    for _ in range(args.rounds):
        speeds["Ringlet"].append(ringlet_speed(threads, args))
        for peer in args.peers:
            speeds[peer].append(pytorch_speed(peer, threads, args))

    print(f"{args.model}, batch {args.batch_size}, {args.ranks} ranks on {cpus} CPUs, {args.rounds} rounds")
    print(f"  {'Ringlet':<16}{statistics.median(speeds['Ringlet']):10.1f} samples/s")
    for peer in args.peers:
        ratios = [ours / theirs for ours, theirs in zip(speeds["Ringlet"], speeds[peer], strict=True)]
        ratio = f"ratio {statistics.median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})"
        print(f"  {'DDP, ' + peer:<16}{statistics.median(speeds[peer]):10.1f} samples/s, {ratio}")


if __name__ == "__main__":
    main()
