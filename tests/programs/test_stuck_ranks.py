"""A rank that hangs, dies or fails ends the whole job."""

import os
import re
import signal
import time

import pytest
from jobs import BUILD, mpirun, run
from live_job import ENDLESS, LiveJob
from records import png, write_files
from saved import SOFTMAX, needs_images
from test_cuda import gpusim

TIMEOUT = ("--timeout", 3)


def assert_timed_out(job, rank):
    job.assert_refused(f"timed out after 3 s waiting for rank {rank} on ", "which is not answering", status=1)
    assert re.search(r": step \d+: timed out", job.stderr)


@pytest.mark.parametrize("collective", ["ring", "native"])
def test_a_stopped_rank_is_named_and_not_its_neighbours(data, tmp_path, collective):
    with LiveJob(mpirun(4), data, tmp_path / "run", *ENDLESS, *TIMEOUT, "--collective", collective) as live:
        live.send(signal.SIGSTOP, rank=2)
        job = live.end()
    assert_timed_out(job, 2)
    assert job.summary["status"] == "failed"
    assert job.summary["error"] in job.stderr


@pytest.mark.slow
def test_another_rank_speaks_when_rank_0_is_stopped(data, tmp_path):
    with LiveJob(mpirun(3), data, tmp_path / "run", *ENDLESS, *TIMEOUT) as live:
        live.send(signal.SIGSTOP, rank=0)
        assert_timed_out(live.end(), 0)


@pytest.mark.parametrize(
    ("gpus", "link", "collective"),
    [
        (3, "nccl", "ring"),
        pytest.param(3, "nccl", "native", marks=pytest.mark.slow),
        pytest.param(1, "staged", "ring", marks=pytest.mark.slow),
    ],
)
def test_a_stopped_rank_on_simulated_gpus_is_named(data, tmp_path, gpus, link, collective):
    flags = (*ENDLESS, "--timeout", 8, "--device", "cuda", "--image-size", 4, "--batch-size", 3)
    with LiveJob([*gpusim(gpus), *mpirun(3)], data, tmp_path / "run", *flags, "--collective", collective) as live:
        live.wait_for_step(3)  # By now the graph is being replayed.
        live.send(signal.SIGSTOP, rank=1)
        job = live.end()
    job.assert_refused(": step ", "waiting for rank 1 on ", "which is not answering", status=1)
    assert (job.summary["status"], job.summary["link"]) == ("failed", link)


def test_a_rank_that_hangs_in_a_read_is_named(data, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "weights.safetensors").symlink_to(SOFTMAX / "model.safetensors")
    os.mkfifo(tmp_path / "elsewhere" / "weights.safetensors")  # Nobody writes to it.
    program = [BUILD / "train_mnist", "--device", "cpu", "--model", "softmax", "--data", data, *TIMEOUT]
    program += ["--init", "weights.safetensors"]
    command = [*mpirun(2), "--wdir", tmp_path, *program, ":", "-np", 1, "--wdir", tmp_path / "elsewhere", *program]
    run(command, None).assert_refused("waiting for rank 2 on ", "still busy with start-up", status=1)


@pytest.mark.slow
def test_a_job_that_is_suspended_as_a_whole_goes_on(data, tmp_path):
    with LiveJob(mpirun(2), data, tmp_path / "run", *ENDLESS, *TIMEOUT) as live:
        for rank in (1, 0):
            live.send(signal.SIGSTOP, rank)
            time.sleep(0.3)  # Rank 0 begins to wait.
        time.sleep(3.5)
        for rank in (0, 1):
            live.send(signal.SIGCONT, rank)
            time.sleep(0.3)
        time.sleep(2.5)  # Long enough for a verdict.
        live.wait_for_step(live.steps() + 10)
        assert live.stderr.read_text() == ""


@needs_images
def test_an_image_that_breaks_under_one_rank_ends_all(tmp_path):
    images = {f"{name}/{number}.png": png(bytes(64), 8, 8) for name in ("a", "b") for number in range(3)}
    photos = write_files(tmp_path / "photos", images)
    flags = (*ENDLESS, "--batch-size", 6, "--no-shuffle", "--val-split", 0, "--cache-mb", 0)
    with LiveJob(mpirun(3), photos, tmp_path / "run", *flags) as live:
        os.truncate(photos / "b" / "2.png", 20)
        job = live.end()
    job.assert_refused("rank 2: ", "2.png")
    assert job.summary["status"] == "failed"
    assert job.summary["error"] in job.stderr


def test_a_killed_rank_ends_the_job(data, tmp_path):
    with LiveJob(mpirun(3), data, tmp_path / "run", *ENDLESS) as live:
        live.send(signal.SIGKILL, rank=1)
        job = live.end()
    assert job.status == 128 + signal.SIGKILL
    assert "rank 1" in job.stderr
