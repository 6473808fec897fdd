"""What a step asks of a GPU, as gpusim counts it. Counts repeat exactly, so a budget is no timed test."""

import json
import subprocess
import sys

import pytest
from jobs import BUILD, ENVIRONMENT, ROOT, gpusim


def step_counts(*flags):
    gpusim(1, "sm_90a")  # Skips the test in a build without it.
    command = [sys.executable, ROOT / "bench" / "step_counts.py", "--build", BUILD, *map(str, flags)]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def assert_within(counts, launches, issue_us, fetched_mb):
    assert 0 < counts["launches"] <= launches
    assert 0 < counts["issue_us"] <= issue_us
    assert 0 < counts["fetched_mb"] <= fetched_mb


def test_a_small_cnn_step_keeps_to_its_budget():
    assert_within(step_counts("--batch-size", 16, "--image-size", 16), launches=22, issue_us=4.7, fetched_mb=33)


@pytest.mark.slow
def test_a_whole_cnn_step_keeps_to_its_budget():
    assert_within(step_counts("--batch-size", 128), launches=22, issue_us=24, fetched_mb=140)


@pytest.mark.slow
def test_an_alexnet_step_keeps_to_its_budget():
    assert_within(step_counts("--model", "alexnet", "--batch-size", 32), launches=45, issue_us=140, fetched_mb=2600)


def test_a_layers_counts_stand_beside_its_floor(tmp_path):
    if not (BUILD / "bench_counts").exists():
        pytest.skip("built without CUDA or without the benchmarks")
    simulator = (*gpusim(1, "sm_90a")[:-1], "--report-json", tmp_path / "report.json", "--")
    command = [*map(str, simulator), BUILD / "bench_counts", "cnn/conv1/fused_forward"]
    _, row = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    name, launches, issue_us, floor_us, fetched_mb, least_mb = row.split()
    assert (name, launches, floor_us, least_mb) == ("cnn/conv1/fused_forward", "1", "0.6", "1.8")
    assert 0 < float(issue_us) <= 2.5
    assert 0 < float(fetched_mb) <= 2.5
