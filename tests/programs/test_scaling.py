"""The ring's cost model, and the benchmark that fits it."""

import subprocess
import sys

import pytest
from jobs import BUILD, ENVIRONMENT, ROOT

from ring_model import PARAMETERS, Link, fit, project


def test_the_fit_finds_the_link_that_made_the_times():
    seconds = {size: 2 * 7 * 5e-6 + 2 * 7 / 8 * size / 3e9 for size in (4096, 65536, 2**22)}
    link = fit(8, seconds)
    assert (link.latency, link.rate) == pytest.approx((5e-6, 3e9))
    assert link.all_reduce(8, 65536) == pytest.approx(seconds[65536])


def test_one_gpu_is_projected_to_take_its_own_time():
    step = project(1, Link(rate=1e9, latency=1e-3), Link(rate=1e9, latency=1e-3), alone=2e-3)
    assert (step.compute, step.communication, step.wait) == pytest.approx((2e-3, 0, 0))


def test_a_fast_link_hides_all_but_the_last_bucket():
    step = project(4, Link(rate=1e13, latency=0), Link(rate=1, latency=1), alone=2e-3)
    assert step.communication == pytest.approx(3 / 4 * PARAMETERS * (4 + 2) / 1e13)
    assert step.wait == pytest.approx(step.communication / 16)


@pytest.mark.slow
def test_the_scaling_benchmark_prints_a_row_for_each_number_of_ranks():
    if not (BUILD / "bench_allreduce").exists():
        pytest.skip("built without the benchmarks")
    command = [sys.executable, ROOT / "bench" / "scaling.py", "--model", "softmax", "--ranks", "1", "2"]
    table = subprocess.run([*command, "--build", BUILD], env=ENVIRONMENT, capture_output=True, text=True, check=True)
    rows = [line.split() for line in table.stdout.splitlines()[2:]]
    assert [(row[0], len(row)) for row in rows] == [("1", 5), ("2", 9)]
