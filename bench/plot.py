#!/usr/bin/env python3
"""Draws what bench_gpu or bench_cpu wrote with --benchmark_out: speed over the fastest peer's, and the roofline.

Example: bench/plot.py cnn.json cnn.png
"""

import json
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator, PercentFormatter

from common import parser_for

AHEAD, BEHIND, NEUTRAL = "#0072b2", "#d55e00", "#777777"  # Distinct without colour vision too.
INCHES_A_ROW = 0.22


@dataclass
class Row:
    name: str
    ratio: float | None
    roofline: float | None


def read(path: Path) -> tuple[str, list[Row]]:
    """The machine, and the kernels that have something to draw."""
    report = json.loads(path.read_text())
    rows = []
    for run in report["benchmarks"]:
        ratio = min((value for key, value in run.items() if key.startswith("vs_")), default=None)
        if ratio is not None or "roofline" in run:
            rows.append(Row(run["name"].partition("/iterations:")[0], ratio, run.get("roofline")))
    return report["context"]["Ringlet"], rows


def draw_ratios(axes: Axes, rows: list[Row]) -> None:
    """Bars grow from 1 on a logarithmic axis, so that twice as fast and twice as slow are equally long."""
    ratios = {place: row.ratio for place, row in enumerate(rows) if row.ratio is not None}
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *ratios.values()) / 2, max(1, *ratios.values()) * 2)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_title("Our speed over the fastest peer's", fontsize=10)


def draw_roofline(axes: Axes, rows: list[Row]) -> None:
    shares = {place: row.roofline for place, row in enumerate(rows) if row.roofline is not None}
    bars = axes.barh(list(shares), list(shares.values()), color=NEUTRAL)
    axes.bar_label(bars, [f"{share:.0%}" for share in shares.values()], padding=3, fontsize=8)
    axes.set_xlim(0, max(1, *shares.values()) * 1.12)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title("Share of the roofline", fontsize=10)


def draw(machine: str, rows: list[Row]) -> Figure:
    panels = [draw_ratios] if any(row.ratio is not None for row in rows) else []
    panels += [draw_roofline] if any(row.roofline is not None for row in rows) else []
    figure = Figure(figsize=(4 + 4 * len(panels), 1.3 + INCHES_A_ROW * len(rows)), layout="constrained")
    figure.suptitle(machine, fontsize=10)
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(1, len(panels), place + 1)
        panel(axes, rows)
        axes.set_yticks(range(len(rows)), [row.name if place == 0 else "" for row in rows], fontsize=8)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.grid(axis="x", alpha=0.3)
        axes.set_axisbelow(True)
    return figure


def draw_steps(speeds: dict[str, dict[str, float]]) -> Figure:
    """For train_step.py: a panel for each network, with a bar for each contender's samples a second."""
    titles = list(next(iter(speeds.values())))
    figure = Figure(figsize=(2 + 2.2 * len(speeds), 0.8 + 1.4 * INCHES_A_ROW * len(titles)), layout="constrained")
    figure.supxlabel("Training samples a second", fontsize=9)
    for place, (network, contenders) in enumerate(speeds.items()):
        axes = figure.add_subplot(1, len(speeds), place + 1)
        colours = [AHEAD if title.startswith("Ringlet") else NEUTRAL for title in titles]
        bars = axes.barh(range(len(titles)), list(contenders.values()), color=colours)
        labels = [f"{speed:,.{1 if speed < 100 else 0}f}" for speed in contenders.values()]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
        axes.set_title(network, fontsize=10, loc="left")
        axes.set_xlim(0, 1.25 * max(contenders.values()))
        axes.set_xticks([])
        axes.set_yticks(range(len(titles)), [title if place == 0 else "" for title in titles], fontsize=8)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context({"svg.fonttype": "none"}):  # Text stays text, which keeps an SVG small.
        figure.savefig(path, dpi=130)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("results", type=Path, help="the JSON file")
    parser.add_argument("picture", type=Path, help="a .png, .svg or .pdf file to write")
    args = parser.parse_args()
    try:
        machine, rows = read(args.results)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read a benchmark's results from {args.results}: {error!r}")
    if not rows:
        parser.error(f"{args.results} has no ratio and no share of the roofline: nothing was timed beside a peer")
    try:
        save(draw(machine, rows), args.picture)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {args.picture}: {error}")


if __name__ == "__main__":
    main()
