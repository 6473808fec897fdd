"""Signals, kills, a full disk and no memory, each brought about for real."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from jobs import BUILD, mpirun, write_digits
from live_job import LiveJob, about, family, wait_until
from saved import json_lines

# A constant rate, so that where the run ends makes no difference to the steps before.
NETWORK = ("--image-size", 8, "--batch-size", 16, "--optimizer", "adam", "--threads", 1, "--no-eval")
FOR_EVER = ("--max-steps", 10**9)


def saved_steps(out):
    return sorted(int(file.stem.removeprefix("step-")) for file in (out / "checkpoints").glob("*.safetensors"))


def assert_goes_on_unharmed(train, out, ranks):
    steps = saved_steps(out)[-1] + 3
    resumed = train(*NETWORK, "--max-steps", steps, "--out", out, ranks=ranks)
    resumed.out = out
    whole = train(*NETWORK, "--max-steps", steps, ranks=ranks)
    assert "Warning" not in resumed.stdout
    assert resumed.summary["resumed_from"] == steps - 3
    assert resumed.metrics() == whole.metrics()
    assert resumed.model == whole.model


@pytest.mark.parametrize(("number", "name"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")])
def test_a_signal_saves_and_stops_one_process(train, data, tmp_path, number, name):
    with LiveJob([], data, tmp_path / "run", *NETWORK, *FOR_EVER) as live:
        live.launcher.send_signal(number)
        job = live.end()
    assert (job.status, job.summary["status"], job.summary["stopped_by"]) == (0, "stopped", name)
    assert saved_steps(job.out) == [job.summary["steps"]]
    assert_goes_on_unharmed(train, job.out, None)


@pytest.mark.parametrize("rank", [None, 2], ids=["to mpirun", "to one rank"])
def test_sigusr1_stops_all_ranks_at_one_step(train, data, tmp_path, rank):
    with LiveJob(mpirun(3), data, tmp_path / "run", *NETWORK, *FOR_EVER) as live:
        if rank is None:
            live.launcher.send_signal(signal.SIGUSR1)
        else:
            live.send(signal.SIGUSR1, rank)
        job = live.end()
    assert (job.status, job.summary["status"], job.summary["stopped_by"]) == (0, "stopped", "SIGUSR1")
    assert saved_steps(job.out) == [job.summary["steps"]] == [len(job.losses)]
    if rank is None:
        assert_goes_on_unharmed(train, job.out, 3)


def test_sigterm_to_mpirun_never_harms_the_last_checkpoint(train, data, tmp_path):
    with LiveJob(mpirun(2), data, tmp_path / "run", *NETWORK, *FOR_EVER, "--checkpoint-every", 1) as live:
        live.wait_for_step(3)
        live.launcher.terminate()
        job = live.end()
    assert_goes_on_unharmed(train, job.out, 2)


def test_the_time_limit_saves_and_stops(train):
    job = train(*NETWORK, *FOR_EVER, "--time-limit", "0.01m", ranks=2)
    assert (job.status, job.summary["status"], job.summary["stopped_by"]) == (0, "stopped", "--time-limit")
    assert f"Stopped by --time-limit after step {saved_steps(job.out)[-1]}" in job.stdout


def test_a_second_job_in_the_same_folder_is_refused(train, data, tmp_path):
    with LiveJob([], data, tmp_path / "run", *NETWORK, *FOR_EVER) as live:
        live.launcher.send_signal(signal.SIGSTOP)  # It keeps its lock, and leaves the cores alone.
        train(*NETWORK, *FOR_EVER, "--out", live.out).assert_refused(str(live.out), "in use by another job")
        train(*NETWORK, "--checkpoint-dir", live.out / "checkpoints").assert_refused("--checkpoint-dir", "in use")
        live.launcher.send_signal(signal.SIGCONT)
        live.launcher.send_signal(signal.SIGUSR1)
        job = live.end()
    assert [line["step"] for line in job.metrics()] == list(range(1, job.summary["steps"] + 1))


def test_a_job_with_a_killed_rank_is_listed_as_failed(data, tmp_path):
    with LiveJob(mpirun(2), data, tmp_path / "run", *NETWORK, *FOR_EVER) as live:
        assert [run["status"] for run in json_lines("list", live.out, "--json")] == ["running"]
        live.send(signal.SIGKILL, 1)
        live.end()
    (run,) = json_lines("list", live.out, "--json")
    assert (run["status"], "killed" in run["error"]) == ("failed", True)


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_kills_lose_only_the_steps_since_the_last_checkpoint(train, data, tmp_path, kills):
    chance = random.Random(7)
    out, every, during_a_save = tmp_path / "run", 2, 0
    for _ in range(kills):
        before = saved_steps(out)[-1:] or [0]
        with LiveJob(mpirun(2), data, out, *NETWORK, *FOR_EVER, "--checkpoint-every", every) as live:
            wait_until(lambda known=before: saved_steps(out)[-1:] > known)
            live.processes = family(live.launcher.pid)
            time.sleep(chance.uniform(0, 0.05))
            ranks = [pid for pid in live.processes if "OMPI_COMM_WORLD_RANK=" in about(pid, "environ")]
            for pid in ranks:
                os.kill(pid, signal.SIGKILL)
            assert live.end().status != 0
        assert 0 <= live.steps() - saved_steps(out)[-1] <= every
        during_a_save += any((out / "checkpoints").glob("*.partial"))
        assert not any((out / "checkpoints").glob("*.damaged"))
    print(f"{during_a_save} of {kills} kills came during a save")
    assert kills < 100 or during_a_save >= 20
    assert_goes_on_unharmed(train, out, 2)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 12 MiB, mounted where only a process of ours can see it, and reached through that."""
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=12m tmpfs "$0" && echo ready && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("no file system can be mounted here")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}/disk")


def processes_naming(path):
    return [entry.name for entry in Path("/proc").glob("[0-9]*") if str(path) in about(entry.name, "cmdline")]


def test_a_full_disk_names_the_path_and_keeps_the_old_checkpoint(train, small_disk):
    out = small_disk / "run"
    job = train(*NETWORK, "--max-steps", 9, "--checkpoint-every", 1, "--out", out, ranks=2)  # About 4 MiB each.
    job.out = out
    job.assert_refused(f"{out}/checkpoints/step-00000004", "No space left on device", status=1)
    assert (job.summary["status"], processes_naming(out)) == ("failed", [])
    assert sorted(file.name for file in (out / "checkpoints").iterdir())[-1] == "step-00000003.safetensors"

    for step in (1, 2):
        (out / "checkpoints" / f"step-{step:08}.safetensors").unlink()
    assert_goes_on_unharmed(train, out, 2)


@pytest.mark.skipif(
    b"libasan" in (BUILD / "train_mnist").read_bytes(), reason="the sanitizer needs unlimited addresses"
)
def test_out_of_memory_says_what_was_asked_and_suggests_a_smaller_batch(train, tmp_path):
    data = write_digits(tmp_path / "many", train=2000, test=0)
    flags = ("--model", "flowers", "--data", data, "--image-size", 256, "--batch-size", 2000, "--val-split", 0)
    job = train(*flags, "--threads", 1, ranks=2, under=["prlimit", f"--as={3 << 30}"])
    job.assert_refused("out of memory", "4000 MiB", "smaller --batch-size", status=1)
    assert (job.summary["status"], processes_naming(job.out)) == ("failed", [])
