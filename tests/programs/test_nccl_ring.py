"""The ring over NCCL, on simulated GPUs."""

import json
from collections import Counter

import pytest
from jobs import ADAM, BUILD, assert_same_losses, gpusim, mpirun, run

FLAGS = (*ADAM, "--batch-size", 9, "--max-steps", 3, "--no-eval", "--image-size", 8, "--clip-norm", 0.5)
CUDA = ("--device", "cuda", "--precision", "fp32")


@pytest.mark.parametrize("gpus", [2, pytest.param(8, marks=pytest.mark.slow)])
def test_losses_are_one_ranks(train, gpus):
    job = train(*FLAGS, *CUDA, ranks=gpus, under=gpusim(gpus))
    assert (job.summary["link"], job.summary["graph"]) == ("nccl", True)
    assert_same_losses(job, train(*FLAGS))


def test_two_hosts_of_two_train_and_save_as_one_rank_does(train, data, tmp_path):
    """The hosts take turns in the order of the ranks, as under --map-by node."""
    out = tmp_path / "hosts"
    on_host = ("sh", "-c", 'NCCL_HOSTID=$((OMPI_COMM_WORLD_RANK % 2)) exec "$@"', "sh")
    program = (BUILD / "train_mnist", "--data", data, "--log-every", 1, "--out", out, *FLAGS, *CUDA)
    job = run([*gpusim(4), *mpirun(4), *on_host, *program], out)
    assert job.summary["link"] == "nccl"
    assert_same_losses(job, train(*FLAGS))
    assert "Resuming" in train(*FLAGS, "--max-steps", 5, "--out", out).stdout
    assert_same_losses(job, train(*FLAGS, "--max-steps", 5))


def kernels_in_a_step(train, report, gpus, *flags):
    """NCCL's and the ring's adds, on each rank."""
    counts = Counter()
    for steps, sign in ((1, -1), (2, 1)):
        simulator = (*gpusim(gpus)[:-1], "--report-json", report, "--")
        step = (
            "--max-steps",
            steps,
            "--no-graph",
            "--no-eval",
            "--checkpoint-every",
            0,
            "--log-every",
            9,
            "--timeout",
            0,
        )
        assert train("--device", "cuda", *flags, *step, ranks=gpus, under=simulator, timeout=2500).status == 0
        found = json.loads(report.read_text())
        counts["nccl"] += sign * found["calls"]["ncclKernel"]
        counts["adds"] += sign * sum(one["launches"] for one in found["kernels"] if "::add_kernel" in one["name"])
    return counts["nccl"] / gpus, counts["adds"] / gpus


def test_a_turn_is_a_kernel_for_each_link_and_one_add(train, tmp_path):
    """Two buckets go round twice, in three turns."""
    assert kernels_in_a_step(train, tmp_path / "report.json", 4, "--batch-size", 4, "--image-size", 4) == (24, 6)


@pytest.mark.slow
def test_an_alexnet_step_on_8_gpus_has_56_nccl_kernels_and_14_adds(train, tmp_path):
    flags = ("--model", "alexnet", "--image-size", 63, "--batch-size", 8, "--optimizer", "sgd")
    assert kernels_in_a_step(train, tmp_path / "report.json", 8, *flags) == (56, 14)
