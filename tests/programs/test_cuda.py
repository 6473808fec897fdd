"""Training on CUDA follows training on the CPU, with dropout on."""

import pytest
from jobs import ADAM, BUILD, SGD, assert_same_losses

THREE_STEPS = (*ADAM, "--batch-size", 7, "--max-steps", 3, "--no-eval")
SMALL = (*THREE_STEPS, "--image-size", 12)
CUDA = ("--device", "cuda", "--precision", "fp32")


def gpusim(gpus, arch="sm_80"):
    if "RINGLET_CUDA:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("built without CUDA")
    return (BUILD / "gpusim", "--gpus", gpus, "--arch", arch, "--")


@pytest.mark.parametrize("collective", ["ring", "native"])
@pytest.mark.parametrize(("gpus", "link"), [(3, "nccl"), (2, "staged")])
def test_three_ranks_on_simulated_gpus(train, gpus, link, collective):
    flags = (*SMALL, "--collective", collective, "--clip-norm", 0.5)
    job = train(*flags, *CUDA, ranks=3, under=gpusim(gpus))
    assert_same_losses(job, train(*flags))
    assert (job.summary["device"], job.summary["link"]) == ("cuda", link)
    assert ("ranks share a GPU" in job.stdout) == (link == "staged")


def test_auto_takes_a_gpu_and_evaluates_on_it(train):
    flags = ("--model", "softmax", *SGD, "--max-steps", 4, "--batch-size", 48)
    job, on_cpu = train(*flags, "--device", "auto", under=gpusim(1, "sm_75")), train(*flags)
    assert job.summary["device"] == "cuda"
    assert_same_losses(job, on_cpu)
    assert job.summary["test"] == pytest.approx(on_cpu.summary["test"], abs=1e-4)


def test_two_ranks_on_this_machines_own_gpus(train):
    job = train(*THREE_STEPS, *CUDA, ranks=2)
    if "no GPU" in job.stderr:
        pytest.skip("no GPU")
    assert_same_losses(job, train(*THREE_STEPS))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gpus", "ranks", "model"),
    [
        (3, 3, ("cnn",)),
        (1, 3, ("cnn",)),
        (8, 8, ("cnn",)),
        (2, 2, ("alexnet", "--image-size", 63)),
        (2, 2, ("flowers", "--image-size", 32)),
    ],
)
def test_whole_networks_on_simulated_gpus(train, gpus, ranks, model):
    flags = (*THREE_STEPS, "--model", *model)
    assert_same_losses(train(*flags, *CUDA, ranks=ranks, under=gpusim(gpus), timeout=2500), train(*flags))
