#!/usr/bin/env python3
"""Sets what was measured on a GPU beside the targets for an H100. tools/gpu_check.sh ends with this.

Takes the files of bench_gpu --precision bf16 --benchmark_out, and of train_step.py --figures.

Example: bench/targets.py kernels.json steps.json
"""

import json
import re
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from common import parser_for


class Target(NamedTuple):
    title: str
    names: str  # A pattern for the figures that it is about. The worst of them counts.
    limit: float
    is_time: bool = False


NARROW = "(cnn/conv[12]|alexnet/conv1|flowers/conv(1a|1b|2a))/"  # At most 64 channels in and out.
WIDE = rf"(?!{NARROW})\w+/conv\w+/"
TARGETS = (
    Target("Products of 4096 and 8192 over cuBLASLt", "sgemm/(4096|8192)", 0.97),
    Target("Wide convolutions over cuDNN, bare passes", WIDE + "(forward|dx|dw)", 0.9),
    Target("Wide convolutions over cuDNN, as trained", WIDE + r"fused_\w+", 0.9),
    Target("Narrow convolutions over cuDNN, bare passes", NARROW + "(forward|dx|dw)", 1.3),
    Target("Narrow convolutions over cuDNN, as trained", NARROW + r"fused_\w+", 1.3),
    Target("cnn over PyTorch's best", "cnn, batch 128", 2),
    Target("flowers over PyTorch's best", "flowers, batch 32", 1.5),
    Target("alexnet over PyTorch's best, batch 32", "alexnet, batch 32", 1.3),
    Target("alexnet over PyTorch's best, batch 256", "alexnet, batch 256", 1.1),
    Target("resnet18 over PyTorch's best, batch 256", "resnet18, batch 256", 1),
    Target("Batch norm over the copy rate", r"resnet18/\w+/norm_\w+", 0.85),
    Target("Seconds of training for MNIST to 99%", "seconds to 99%", 0.25, is_time=True),
)


def read_figures(path: Path) -> dict[str, float]:
    try:
        report = json.loads(path.read_text())
    except (OSError, ValueError) as error:  # A benchmark that ran out of time leaves half a file.
        print(f"Leaving out {path}: {error}", file=sys.stderr)
        return {}
    if "benchmarks" not in report:
        return dict(report)
    runs = {run["name"].partition("/iterations:")[0]: run for run in report["benchmarks"]}
    figures = {name: run.get("roofline" if "/norm_" in name else "vs_vendor") for name, run in runs.items()}
    return {name: figure for name, figure in figures.items() if figure is not None}


def verdict(target: Target, figures: dict[str, float]) -> str:
    own = {name: figure for name, figure in figures.items() if re.fullmatch(target.names, name)}
    if not own:
        return "not measured"
    worst = (max if target.is_time else min)(own, key=own.__getitem__)
    met = own[worst] <= target.limit if target.is_time else own[worst] >= target.limit
    text = f"{own[worst]:.3f}, {'met' if met else 'missed'}"
    if worst != target.names:
        text += f" ({worst}; the median of {len(own)} is {statistics.median(own.values()):.3f})"
    return text


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    figures = {name: figure for path in parser.parse_args().files for name, figure in read_figures(path).items()}
    print(f"{'':<45}Target  Measured")
    for target in TARGETS:
        print(f"{target.title:<45}{target.limit:6}  {verdict(target, figures)}")


if __name__ == "__main__":
    main()
