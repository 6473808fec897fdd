#!/usr/bin/env python3
"""The ring's cost model. As a program, it projects AlexNet to many GPUs: a calculation, not a measurement.

Example: bench/ring_model.py --gpus 16 128 --network 12.5 20
"""

import argparse
import math
from dataclasses import dataclass

from common import parser_for, positive

MICRO, MILLI, GIGA = 1e-6, 1e-3, 1e9

# AlexNet in bf16 on an H100. docs/benchmarks.md says where the figures come from.
PARAMETERS = 61_100_840
GRADIENT_BYTES, WEIGHT_BYTES = 4, 2
BATCH_PER_GPU = 256
ADAM_SHARE, CONVOLUTION_SHARE = 0.29, 0.68  # Of one GPU's step.
GPUS_PER_HOST = 8  # And as many network cards.

# As in dist/buckets.cpp. The last bucket holds the convolutions, and cannot hide behind them.
BUCKET_BYTES_PER_GPU = 32 << 20  # For up to a host's.
LAST_BUCKET_SHARE = 1 / 16


@dataclass(frozen=True)
class Link:
    rate: float  # Bytes a second.
    latency: float  # Seconds.

    def lap(self, ranks: int, size: float, buckets: int = 1) -> float:
        """Seconds for a reduce-scatter or an all-gather: each bucket takes n - 1 turns, which carry a slice each."""
        return (ranks - 1) * (buckets * self.latency + size / ranks / self.rate)

    def all_reduce(self, ranks: int, size: float) -> float:
        return 2 * self.lap(ranks, size)


def fit(ranks: int, seconds: dict[int, float]) -> Link:
    """The link whose all-reduces of these sizes have the least squared relative error."""
    # A turn takes latency + slice / rate: a straight line, each of whose points is weighted by 1 / turn^2.
    points = [(size / ranks, time / (2 * (ranks - 1))) for size, time in seconds.items()]
    weight = sum(1 / y**2 for _, y in points)
    mean_x = sum(x / y**2 for x, y in points) / weight
    mean_y = sum(1 / y for _, y in points) / weight
    covariance = sum((x - mean_x) * (y - mean_y) / y**2 for x, y in points)
    slope = covariance / sum((x - mean_x) ** 2 / y**2 for x, y in points)
    return Link(rate=1 / slope, latency=mean_y - slope * mean_x)


def two_levels(gpus: int, nvlink: Link, network: Link, size: float, buckets: int = 1) -> float:
    """A lap within each host, and then one through all hosts for each GPU's part, as in dist/two_level_ring.h."""
    row = min(gpus, GPUS_PER_HOST)
    return nvlink.lap(row, size, buckets) + network.lap(math.ceil(gpus / row), size / row, buckets)


@dataclass(frozen=True)
class Step:
    compute: float
    communication: float
    wait: float  # The part of the communication that the convolutions do not hide.


def project(gpus: int, nvlink: Link, network: Link, alone: float) -> Step:
    """A step of AlexNet, from the seconds that one GPU takes alone."""
    bucket = BUCKET_BYTES_PER_GPU * min(gpus, GPUS_PER_HOST)
    dense_buckets = math.ceil(PARAMETERS * (1 - LAST_BUCKET_SHARE) * GRADIENT_BYTES / bucket)
    convolutions = alone * CONVOLUTION_SHARE
    communication = wait = 0.0
    for width, cover in ((GRADIENT_BYTES, convolutions * 2 / 3), (WEIGHT_BYTES, convolutions / 3)):  # Backward, forward
        dense = two_levels(gpus, nvlink, network, PARAMETERS * width * (1 - LAST_BUCKET_SHARE), dense_buckets)
        last = two_levels(gpus, nvlink, network, PARAMETERS * width * LAST_BUCKET_SHARE)
        communication += dense + last
        wait += max(0, dense - cover) + last
    return Step(alone * (1 - ADAM_SHARE + ADAM_SHARE / gpus), communication, wait)


def above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return float(text)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--gpus", nargs="+", type=positive, default=[8, 64, 512], help="default: 8 64 512")
    parser.add_argument("--step-ms", type=above_zero, default=1.8, help="one GPU's, at batch 256; default: 1.8")
    for name, default in (("--nvlink", [320, 10]), ("--network", [25, 20])):
        text = f"rate and latency; default: {default[0]} {default[1]}"
        parser.add_argument(name, nargs=2, type=above_zero, default=default, metavar=("GB/S", "US"), help=text)
    args = parser.parse_args()
    nvlink, network = (Link(rate * GIGA, latency * MICRO) for rate, latency in (args.nvlink, args.network))
    alone = args.step_ms * MILLI

    print(
        f"PROJECTION, not a measurement: AlexNet in bf16, {BATCH_PER_GPU} samples a GPU, "
        f"an assumed {args.step_ms} ms on one"
    )
    print(f"{'GPUs':>5}{'compute ms':>12}{'communication':>15}{'wait':>8}{'samples/s':>12}{'speed-up':>10}")
    for gpus in args.gpus:
        step = project(gpus, nvlink, network, alone)
        seconds = step.compute + step.wait
        times = f"{step.compute / MILLI:12.2f}{step.communication / MILLI:15.2f}{step.wait / MILLI:8.2f}"
        print(f"{gpus:5}{times}{gpus * BATCH_PER_GPU / seconds:12,.0f}{gpus * alone / seconds:10.1f}")


if __name__ == "__main__":
    main()
