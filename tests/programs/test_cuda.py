"""Training on CUDA follows training on the CPU, with dropout on."""

import json
import re
from collections import Counter

import pytest
from jobs import ADAM, ROOT, SGD, assert_same_losses, gpusim, write_digits
from records import write_image_folders

THREE_STEPS = (*ADAM, "--batch-size", 7, "--max-steps", 3, "--no-eval")
SMALL = (*THREE_STEPS, "--image-size", 12)
CUDA = ("--device", "cuda", "--precision", "fp32")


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


@pytest.mark.parametrize(
    ("precision", "arch", "ranks"), [("auto", "sm_80", 2), ("auto", "sm_90a", 2), ("tf32", "sm_90a", 1)]
)
def test_tensor_cores_follow_the_fp32_losses(train, precision, arch, ranks):
    flags = (*SGD, "--lr", 0.05, "--batch-size", 8, "--image-size", 8, "--max-steps", 6, "--no-eval")
    job = train(*flags, "--device", "cuda", "--precision", precision, ranks=ranks, under=gpusim(ranks, arch))
    on_cpu = train(*flags)
    assert job.summary["settings"]["precision"] == precision.replace("auto", "bf16")
    assert job.losses == pytest.approx(on_cpu.losses, rel=0.002)
    assert job.losses != on_cpu.losses


@pytest.mark.slow
@pytest.mark.parametrize("gpus", [1, 2])
def test_the_default_kernels_on_hopper_follow_the_cpu_for_20_steps_of_mnist(train, gpus):
    """The first 20 of the default run's 938 steps, and so with its warm-up."""
    flags = ("--data", ROOT / "data" / "mnist", "--max-steps", 20, "--warmup-steps", 93, "--no-eval", "--timeout", 0)
    job = train(*flags, "--device", "auto", ranks=gpus, under=gpusim(gpus, "sm_90a"), timeout=2500)
    assert "bf16, wgmma" in job.stdout
    assert job.summary["graph"]
    assert job.losses == pytest.approx(train(*flags).losses, rel=0.02)


def test_bf16_saves_the_fp32_master_weights(train):
    start = train("--model", "softmax", "--max-steps", 2)
    flags = ("--model", "softmax", "--max-steps", 3, "--lr", 0, "--init", start.out / "model.safetensors")
    assert train(*flags, "--device", "cuda", "--precision", "bf16", ranks=2, under=gpusim(2)).model == start.model


@pytest.mark.parametrize(("ranks", "precision"), [(1, "fp32"), (3, "bf16")])
def test_replayed_and_eager_steps_give_the_same_bits(train, tmp_path, ranks, precision):
    """With dropout, a changing rate, a short batch, and an evaluation between replays."""
    flags = ("--data", write_digits(tmp_path / "few", train=11, test=3), "--image-size", 4, "--batch-size", 4)
    flags += ("--max-steps", 5, "--warmup-steps", 2, "--device", "cuda", "--precision", precision)
    replayed, eager = (train(*flags, *more, ranks=ranks, under=gpusim(ranks)) for more in ((), ("--no-graph",)))
    assert (replayed.summary["graph"], eager.summary["graph"]) == (True, False)
    assert len({line["lr"] for line in replayed.metrics()}) > 3
    assert (replayed.metrics(), replayed.metrics("test")) == (eager.metrics(), eager.metrics("test"))
    assert replayed.model == eager.model


SOFTMAX = ("--model", "softmax", "--image-size", 6, "--batch-size", 8, *ADAM, "--lr", 0.01, "--val-split", 4)


def continued(train, job, *flags, **options):
    later = train(*flags, "--out", job.out, **options)
    later.out = job.out
    return later


def test_a_run_goes_on_from_the_cpu_to_gpus_and_back(train):
    job = train(*SOFTMAX, "--max-steps", 2)
    continued(train, job, *SOFTMAX, *CUDA, "--max-steps", 5, ranks=2, under=gpusim(2))
    job = continued(train, job, *SOFTMAX, "--max-steps", 7)
    assert job.summary["resumed_from"] == 5
    assert_same_losses(job, train(*SOFTMAX, "--max-steps", 7))


def test_a_bf16_run_resumes_with_the_same_bits(train):
    flags = (*SOFTMAX, "--device", "cuda", "--precision", "bf16", "--random-flip", "--checkpoint-every", 1)
    gpus = {"ranks": 2, "under": gpusim(2)}
    job = continued(train, train(*flags, "--max-steps", 3, **gpus), *flags, "--max-steps", 6, **gpus)
    assert job.summary["resumed_from"] == 3
    assert job.model == train(*flags, "--max-steps", 6, **gpus).model


@pytest.mark.parametrize("passes", [1, 2])
def test_a_table_on_a_gpu_follows_the_cpu_in_fp32_by_default(train, tmp_path, passes):
    rows = (f"{i},{'abcde'[i % 5]},{i % 7 / 4}\n" for i in range(30))
    (tmp_path / "t.csv").write_text("size,kind,price\n" + "".join(rows))
    flags = ("--model", "mlp", "--hidden", 9, "--data", tmp_path / "t.csv", "--target", "price", "--max-steps", 4)
    job = train(*flags, "--device", "cuda", "--accumulate", passes, under=gpusim(1))
    assert (job.summary["settings"]["precision"], job.summary["graph"]) == ("fp32", passes == 1)
    assert_same_losses(job, train(*flags))


@pytest.mark.parametrize("source", ["resident", "streamed", "table"])
def test_a_step_is_one_launch_and_the_host_runs_ahead(train, tmp_path, source):
    """Only streamed images are copied, on a stream of their own. 40 more steps go once round the mailbox."""
    flags = (*SOFTMAX, "--random-flip")
    if source == "streamed":  # Image files are decoded as they are needed.
        flags += ("--data", write_image_folders(tmp_path / "photos"))
    if source == "table":  # Whose batch in bf16 is not a whole number of words.
        (tmp_path / "t.csv").write_text("size,price\n" + "".join(f"{i % 11},{i % 7 / 4}\n" for i in range(30)))
        flags = ("--model", "linear", "--data", tmp_path / "t.csv", "--target", "price", "--batch-size", 3)
    flags += ("--device", "cuda", "--precision", "bf16", "--no-eval", "--log-every", 1000)
    report = tmp_path / "report.json"
    calls = Counter()
    for steps, sign in ((5, -1), (45, 1)):
        job = train(*flags, "--max-steps", steps, under=(*gpusim(1, "sm_90a")[:-1], "--report-json", report, "--"))
        calls.update({name: sign * count for name, count in json.loads(report.read_text())["calls"].items()})

    assert calls.pop("cudaGraphLaunch") == 40
    assert calls.pop("cudaMemcpyAsync") == (40 if source == "streamed" else 0)
    assert calls.pop("cudaEventSynchronize") == 2  # For a step that lies 16 back.
    assert not [name for name in +calls if re.search("Launch|Mem|Synchronize|Query", name)]
    assert job.model == train(*flags, "--max-steps", 45, "--no-graph", under=gpusim(1, "sm_90a")).model


def count_step_kernels(train, report, *flags):
    """A step that allocated or synchronised could not be captured, so that it ran as a graph shows that it does not."""
    launches = []
    for steps in (1, 2):
        simulator = (*gpusim(1)[:-1], "--report-json", report, "--")
        assert train(*flags, "--device", "cuda", "--max-steps", steps, "--no-eval", under=simulator).summary["graph"]
        launches.append(sum(kernel["launches"] for kernel in json.loads(report.read_text())["kernels"]))
    return launches[1] - launches[0]


def test_a_cnn_step_is_at_most_25_kernels(train, tmp_path):
    assert 0 < count_step_kernels(train, tmp_path / "report.json", "--batch-size", 2, "--image-size", 8) <= 25


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_full_size_cnn_step_is_at_most_25_kernels(train, tmp_path, precision):
    flags = ("--data", write_digits(tmp_path / "more", train=256), "--precision", precision)
    assert 0 < count_step_kernels(train, tmp_path / "report.json", *flags) <= 25


def test_a_precision_that_the_gpu_lacks_is_refused(train):
    train("--device", "cuda", "--precision", "bf16", ranks=2, under=gpusim(2, "sm_75")).assert_refused("bf16", "sm_75")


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
    flags = (*THREE_STEPS, "--timeout", 0, "--model", *model)  # A simulated step can take minutes.
    assert_same_losses(train(*flags, *CUDA, ranks=ranks, under=gpusim(gpus), timeout=2500), train(*flags))
