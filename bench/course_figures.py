#!/usr/bin/env python3
"""Measures and draws the figures of docs/course/, and prints their numbers. It takes some minutes on an idle machine.

Example: bench/course_figures.py --out docs/course/figures reductions ring
"""

import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from common import ROOT, add_build_flag, output_of, parser_for
from plot import AHEAD, BEHIND, NEUTRAL, save
from ring_model import MICRO, MILLI, fit

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np"]
RANKS = (1, 2, 4, 8)
MIB = 1 << 20
PROFILE_ROW = re.compile(
    r"^  (\S.*?) +(forward|backward) +([\d.]+) +[\d.]+%(?: +([\d.]+) +\d+% +([\d.]+))?", re.MULTILINE
)

Json = dict[str, Any]
Points = Mapping[int, float]


def bars(panels: Mapping[str, Mapping[str, float]]) -> Figure:
    """Side by side, with the same rows in each."""
    print(json.dumps(panels))
    rows = list(next(iter(panels.values())))
    figure = Figure(figsize=(2 + 2.4 * len(panels), 0.6 + 0.28 * len(rows)), layout="constrained")
    for place, (title, values) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), place + 1)
        drawn = axes.barh(range(len(rows)), list(values.values()), color=AHEAD)
        labels = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values.values()]
        axes.bar_label(drawn, labels, padding=3, fontsize=8)
        axes.set_title(title, fontsize=10, loc="left")
        axes.set_xlim(0, 1.35 * max(values.values()))
        axes.set_xticks([])
        axes.set_yticks(range(len(rows)), [row if place == 0 else "" for row in rows], fontsize=9)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def curves(x_label: str, y_label: str, series: Mapping[str, Points], log_y: bool = True) -> Figure:
    print(json.dumps(series))
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, xscale="log", yscale="log" if log_y else "linear")
    for (name, points), colour in zip(series.items(), (AHEAD, BEHIND, NEUTRAL), strict=False):
        axes.plot(list(points), list(points.values()), "o-", color=colour, label=name, markersize=4)
    places = list(next(iter(series.values())))
    axes.set_xticks(places, [f"{place:,}" for place in places], fontsize=8)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(frameon=False, fontsize=9)
    axes.grid(alpha=0.3)
    return figure


def counted(build: Path, command: Sequence[str], arch: str = "sm_80") -> Json:
    """gpusim's counts, summed over the kernels that ran. The occupancy is the first one's."""
    with tempfile.NamedTemporaryFile() as report:
        output_of([f"{build}/gpusim", "--arch", arch, "--report-json", report.name, "--", *command])
        kernels = [kernel for kernel in json.load(report)["kernels"] if kernel["launches"] > 0]
    counts = {name: sum(kernel[name] for kernel in kernels) for name, count in kernels[0].items() if type(count) is int}
    return counts | {"occupancy": kernels[0]["occupancy"][0]["percent"]}


def rungs(build: Path, names: str, workload: str = "sgemm/256") -> Figure:
    bench = [f"{build}/bench_gpu", f"--benchmark_filter=^{workload}", "--rung"]
    counts = {name: counted(build, [*bench, name], "sm_90a") for name in names.split()}
    return bars(
        {
            "Instructions, thousands": {name: count["warp_instructions"] / 1000 for name, count in counts.items()},
            "Fetched, MiB": {name: count["fetched_bytes"] / MIB for name, count in counts.items()},
            "Shared requests, thousands": {name: count["shared_requests"] / 1000 for name, count in counts.items()},
        }
    )


def train(build: Path, ranks: int, *flags: str) -> tuple[str, Json]:
    with tempfile.TemporaryDirectory() as run:
        command = [*MPIRUN, str(ranks), f"{build}/train_mnist", "--device=cpu", "--no-eval", f"--out={run}", *flags]
        return output_of(command), json.loads(Path(run, "summary.json").read_text())


def autograd(build: Path) -> Figure:
    rows = PROFILE_ROW.findall(train(build, 1, "--max-steps=40", "--profile")[0])
    times = {(op, direction): float(ms) for op, direction, ms, *_ in rows}
    ops = [op for op, direction in times if direction == "forward" and (op, "backward") in times]
    return bars({f"{way.title()}, ms": {op: times[op, way] for op in ops} for way in ("forward", "backward")})


def cpu_rate(build: Path, instructions: str, threads: int) -> float:
    command = [
        "env",
        f"OMP_NUM_THREADS={threads}",
        f"{build}/bench_cpu",
        f"--instructions={instructions}",
        "--no-peers",
    ]
    (run,) = json.loads(output_of([*command, "--benchmark_filter=^sgemm/512", "--benchmark_format=json"]))["benchmarks"]
    return float(run["GFLOP/s"])


def cpu(build: Path) -> Figure:
    flags = Path("/proc/cpuinfo").read_text().split()
    sets = ["portable", *(name for name, flag in (("AVX2", "avx2"), ("AVX-512", "avx512vl")) if flag in flags)]
    titles = {1: "GFLOP/s on one thread", 2: "On two"}
    return bars({title: {name: cpu_rate(build, name, count) for name in sets} for count, title in titles.items()})


def first_kernel(build: Path) -> Figure:
    sizes = (1, 8, 32, 48, 256, 1024)
    counts = {f"{size} a block": counted(build, [f"{build}/examples/first_kernel", str(size)]) for size in sizes}
    titles = {"blocks": "Blocks", "warp_instructions": "Instructions of warps", "occupancy": "Occupancy, %"}
    return bars({title: {size: count[name] for size, count in counts.items()} for name, title in titles.items()})


def reductions(build: Path) -> Figure:
    ways = {
        way: counted(build, [f"{build}/examples/sums", way]) for way in ("interleaved", "strided", "halves", "shuffles")
    }
    names = ("divergent_branches", "bank_conflicts", "warp_instructions")
    return bars({name.replace("_", " ").capitalize(): {way: ways[way][name] for way in ways} for name in names})


def atomics(build: Path) -> Figure:
    sums = [f"{build}/gpusim", "--shuffle-blocks", "--", f"{build}/examples/sums"]
    results = {way: Counter(output_of([*sums, way, "100"]).split()) for way in ("atomic", "shuffles")}
    print(json.dumps(results))
    figure = Figure(figsize=(6, 2.6), layout="constrained")
    axes = figure.add_subplot(xlabel="The sum", ylabel="Launches, of 100")
    for (way, counts), colour in zip(results.items(), (BEHIND, AHEAD), strict=True):
        axes.vlines([float(value) for value in counts], 0, list(counts.values()), color=colour, label=way, linewidth=3)
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(axis="x", nbins=4)
    axes.legend(frameon=False, fontsize=9)
    return figure


def roofline(build: Path) -> Figure:
    """The dense layer's forward pass, whose intensity grows with the batch."""
    points = {}
    for batch in (1, 2, 4, 8, 16, 32, 64, 128, 256):
        profile, _ = train(build, 1, "--max-steps=40", "--profile", f"--batch-size={batch}", "--lr=0.0001")
        ((flops, bytes_),) = (row[3:] for row in PROFILE_ROW.findall(profile) if row[:2] == ("linear fc1", "forward"))
        points[batch] = (float(flops) / float(bytes_), float(flops))
    print(json.dumps(points))
    peak, rate = max(y for _, y in points.values()), max(y / x for x, y in points.values())
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="FLOP for each byte", ylabel="GFLOP/s", xscale="log", yscale="log")
    roof = [0.3, peak / rate, 150]
    axes.plot(roof, [min(peak, rate * x) for x in roof], color=NEUTRAL, label=f"{rate:.0f} GB/s and {peak:.0f} GFLOP/s")
    axes.plot(*zip(*points.values(), strict=True), "o", color=AHEAD, label="fc1 forward, by batch size")
    for batch, point in points.items():
        axes.annotate(str(batch), point, xytext=(3, -11), textcoords="offset points", fontsize=8)
    axes.legend(frameon=False, fontsize=9)
    return figure


def mpi(build: Path) -> Figure:
    def speed_ups(*flags: str) -> Points:
        script = [sys.executable, f"{ROOT}/bench/scaling.py", f"--build={build}", "--threads=1", "--batch-size=64"]
        runs = [[float(row.split()[1]) for row in output_of([*script, *flags]).splitlines()[2:]] for _ in range(3)]
        rates = [max(each) for each in zip(*runs, strict=True)]
        return {ranks: rate / rates[0] for ranks, rate in zip(RANKS, rates, strict=True)}

    cores = len(os.sched_getaffinity(0))
    series = {"Weak: 64 samples a rank": speed_ups("--weak"), "Strong: 64 in all": speed_ups()}
    series[f"Cores at work, of {cores}"] = {ranks: min(ranks, cores) for ranks in RANKS}
    return curves("Ranks, of one thread each", "Samples a second, over one rank's", series, log_y=False)


def ring(build: Path) -> Figure:
    table = output_of([*MPIRUN, "4", f"{build}/bench_allreduce", "--min-bytes=4KiB", "--max-bytes=16MiB"])
    seconds = {
        int(size): float(time) * MICRO for size, time in re.findall(r"^ *(\d+) +([0-9.]+) ", table, re.MULTILINE)
    }
    link = fit(4, seconds)
    model = f"The model, with a = {link.latency / MICRO:.0f} µs and B = {link.rate / 1e9:.1f} GB/s"
    series = {"Measured on 4 ranks": seconds, model: {size: link.all_reduce(4, size) for size in seconds}}
    in_units = {name: {size >> 10: time / MILLI for size, time in points.items()} for name, points in series.items()}
    return curves("KiB", "Milliseconds for an all-reduce", in_units)


def sharding(build: Path) -> Figure:
    runs = {ranks: train(build, ranks, "--optimizer=adam", "--max-steps=1")[1] for ranks in RANKS}
    sizes = {f"{ranks} rank{'s' * (ranks > 1)}": run["optimizer_state_bytes"] / 1e6 for ranks, run in runs.items()}
    return bars({"Adam's moments on a rank, MB": sizes})


def batch_norm(_: Path) -> Figure:
    """The variance of 8 ranks' values, in f32 by both formulas. It is near 1."""
    noise = np.random.default_rng(0).standard_normal((50, 8, 128))
    plain, merged = {}, {}
    for mean in (1, 10, 100, 1000, 10000):
        x = (noise + mean).astype(np.float32)
        exact = x.astype(np.float64).var(axis=(1, 2))
        plain[mean] = float(np.abs((x * x).mean(axis=(1, 2)) - x.mean(axis=(1, 2)) ** 2 - exact).mean())
        merged[mean] = float(np.abs(x.var(axis=2).mean(axis=1) + x.mean(axis=2).var(axis=1) - exact).mean())
    return curves(
        "The values' mean", "Mean error of the variance", {"Merged moments": merged, "Sums of x and x²": plain}
    )


FIGURES: dict[str, Callable[[Path], Figure]] = {
    "autograd": autograd,
    "cpu": cpu,
    "first-kernel": first_kernel,
    "matmul": lambda build: rungs(build, "naive coalesced shared_tiles"),
    "reductions": reductions,
    "atomics": atomics,
    "roofline": roofline,
    "register-tiles": lambda build: rungs(build, "shared_tiles register_tiles vector_loads prefetch simt"),
    "tensor-cores": lambda build: rungs(build, "tensor_cores ldmatrix mma warpgroups tma producer wgmma"),
    "convolution": lambda build: rungs(build, "direct im2col implicit_gemm conv_simt conv_mma conv_halo", "cnn/conv2/"),
    "mpi": mpi,
    "ring": ring,
    "sharding": sharding,
    "batch-norm": batch_norm,
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"default: all of {', '.join(FIGURES)}")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the SVG files")
    add_build_flag(parser)
    args = parser.parse_args()
    if unknown := set(args.figures) - set(FIGURES):
        parser.error(f"there is no figure {min(unknown)}")
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.figures or FIGURES:
        print(name, flush=True)
        save(FIGURES[name](args.build), args.out / f"{name}.svg")


if __name__ == "__main__":
    main()
