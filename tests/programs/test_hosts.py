"""Several hosts: here network namespaces, with a virtual cable between them and no other link."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest
from jobs import BUILD, ROOT, SGD, assert_same_losses, mpirun, run
from live_job import ENDLESS, LiveJob

ADDRESSES = {"near": "192.0.2.1", "far": "192.0.2.2"}  # Set aside for examples.
CABLE = "cable"


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class Host:
    """Exists until its shell's input is closed."""

    def __init__(self, name, cleanup):
        shell = ["unshare", "--net", "--uts", "sh", "-c", f"echo {name} > /proc/sys/kernel/hostname && echo up && cat"]
        process = cleanup.enter_context(subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not process.stdout.readline():
            pytest.skip("network namespaces cannot be made here")
        self.pid = process.pid
        self.enter = ["nsenter", "--target", str(self.pid), "--net", "--uts"]

    def ip(self, command, check=True):
        return subprocess.run([*self.enter, "ip", *command.split()], check=check).returncode == 0


@pytest.fixture
def hosts():
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("needs ip, unshare and nsenter")
    with contextlib.ExitStack() as cleanup:
        hosts = {name: Host(name, cleanup) for name in ADDRESSES}
        cable = f"link add name {CABLE} type veth peer name {CABLE} netns {hosts['far'].pid}"
        if not hosts["near"].ip(cable, check=False):
            pytest.skip("this kernel has no virtual Ethernet devices")
        for name, host in hosts.items():
            host.ip(f"address add {ADDRESSES[name]}/24 dev {CABLE}")
            host.ip(f"link set dev {CABLE} up")
            host.ip("link set dev lo up")
        yield hosts


@pytest.fixture
def launcher(hosts, tmp_path):
    """mpirun on the near host. In place of ssh, it reaches the far one through nsenter."""
    agent = write_script(tmp_path / "agent", f'shift; exec {" ".join(hosts["far"].enter)} sh -c "$*"')
    hostfile = tmp_path / "hostfile"
    hostfile.write_text("".join(f"{address} slots=2\n" for address in ADDRESSES.values()))
    settings = ["--hostfile", hostfile, "--mca", "plm_rsh_agent", agent, "--mca", "btl", "self,tcp"]
    return [*hosts["near"].enter, *mpirun(4), *settings]


def test_two_hosts_match_one_process(train, launcher):
    flags = (*SGD, "--max-steps", 10, "--batch-size", 20, "--image-size", 12, "--threads", 1)
    job, alone = train(*flags, under=launcher), train(*flags)
    assert_same_losses(job, alone)
    assert job.summary["ranks"] == 4
    assert job.summary["test"] == pytest.approx(alone.summary["test"], abs=1e-4)


def test_cutting_the_link_ends_the_job_on_both_hosts(hosts, launcher, data, tmp_path):
    """Without abort_across_hosts() in dist/job/mpi_watchdog.cpp, mpirun goes on waiting for the far host."""
    with LiveJob(launcher, data, tmp_path / "run", *ENDLESS, "--timeout", 3) as live:
        assert len(live.processes) >= 6  # mpirun, its daemon on the far host, and the ranks.
        hosts["far"].ip(f"link set dev {CABLE} down")
        job = live.end()
    job.assert_refused("timed out after 3 s waiting for rank 2 on far, rank 3 on far, which are not", status=1)
    assert re.match(r"step \d+: ", job.summary["error"])
    assert job.summary["status"] == "failed"


def test_the_slurm_example_requeues_a_stopped_run_and_not_a_finished_one(data, tmp_path):
    """With stand-ins for Slurm's two commands."""
    (tmp_path / "build").symlink_to(BUILD)
    write_script(tmp_path / "srun", f'shift 3; exec {" ".join(map(str, mpirun(2)))} "$@"')
    write_script(tmp_path / "scontrol", 'echo "$@" >> asked')
    slurm = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "1"}
    script = [ROOT / "examples" / "cluster" / "slurm.sh", "--device", "cpu", "--data", data, "--model", "softmax"]

    for flags, status in ((("--time-limit", 0.001), "stopped"), ((), "finished")):
        job = run([*script, "--max-steps", 5, *flags], tmp_path / "runs" / "slurm-7", cwd=tmp_path, env=slurm)
        assert (job.status, job.summary["status"]) == (0, status)
        assert (tmp_path / "asked").read_text() == "requeue 7\n"
    assert job.summary["resumed_from"] == 1
