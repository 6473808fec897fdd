"""Holds gpusim's counts to a check's `at_most` and `at_least`."""

import math
from collections import Counter
from dataclasses import dataclass

from grader.process import Json, excerpt

UNUSED = "percent_of_fetched_bytes_unused"


@dataclass
class Miss:
    problem: str
    points: float  # The limit over the count, or for `at_least` the count over the limit.


def students_line(source: str, files: list[str]) -> str:
    """Of "a.h:1, inlined at b.cu:2", the first place that is in one of these files."""
    places = source.split(", inlined at ")
    return next((place for place in places if place.rpartition(":")[0].endswith(tuple(files))), places[-1])


def count_by_line(count: str, kernels: list[Json], files: list[str]) -> Counter[str]:
    lines: Counter[str] = Counter()
    for line in (line for kernel in kernels for line in kernel["lines"]):
        amount = line["fetched_bytes"] - line["used_bytes"] if count == UNUSED else line[count]
        lines[students_line(line["source"], files)] += amount
    return lines


def miss_of(count: str, relation: str, limit: int, got: float, where: str) -> Miss:
    problem = excerpt([f"{count.replace('_', ' ')}: expected {relation} {limit}, got {got:.0f}", where])
    return Miss(problem, math.floor(100 * min(limit, got) / max(limit, got)) / 100)


def first_miss(check: Json, report: Json, files: list[str]) -> Miss | None:
    kernels = [kernel for kernel in report["kernels"] if kernel["launches"] > 0]
    for count, limit in check.get("at_most", {}).items():
        lines = count_by_line(count, kernels, files)
        got: float = lines.total()
        if count == UNUSED:
            got *= 100 / max(sum(kernel["fetched_bytes"] for kernel in kernels), 1)
        if got > limit:
            line, amount = lines.most_common(1)[0]
            return miss_of(count, "at most", limit, got, f"{amount / lines.total():.0%} of that is from {line}")
    for count, limit in check.get("at_least", {}).items():
        if count == "occupancy":
            lowest = min((each for kernel in kernels for each in kernel[count]), key=lambda each: each["percent"])
            got, where = lowest["percent"], f"That is in percent, and limited by {lowest['limit']}"
        else:
            got, where = sum(kernel[count] for kernel in kernels), "That is the sum over all launches"
        if got < limit:
            return miss_of(count, "at least", limit, got, where)
    return None
