"""`ringlet doctor` on this machine, and on machines that are made to look wrong in one way each."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from jobs import BUILD, ENVIRONMENT, gpusim, mpirun, run
from saved import needs_images

CPUS = len(os.sched_getaffinity(0))


class Visit:
    def __init__(self, *topics, under=(), env=None, device="cpu"):
        only = ["--only", ",".join(topics)] if topics else []
        job = run([*under, BUILD / "ringlet", "doctor", "--json", "--device", device, *only], None, env=env)
        assert job.stdout, job.stderr
        report = json.loads(job.stdout)  # So it was printed once.
        self.findings = report["findings"]
        self.problems = [finding for finding in self.findings if finding["level"] == "problem"]
        assert (job.status, report["problems"]) == (1 if self.problems else 0, len(self.problems))
        assert all(("remedy" in finding) == (finding["level"] != "ok") for finding in self.findings)

    def all(self, words):
        return [finding for finding in self.findings if words in finding["text"]]

    def expect(self, level, words, remedy=""):
        assert len(self.all(words)) == 1, self.findings
        (finding,) = self.all(words)
        assert (finding["level"], remedy in finding.get("remedy", "")) == (level, True), finding
        return finding


def with_mpirun(folder, script):
    (folder / "mpirun").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "mpirun").chmod(0o755)
    return {"PATH": f"{folder}:{ENVIRONMENT['PATH']}"}


def replacing(folder, source):
    """An environment in which these C functions take the place of a library's."""
    library = folder / "stand-in.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", "-x", "c", "-", "-o", library], input=source, text=True, check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def with_mounts(script):
    """Runs a command in a private view of the file system, which the script sets up."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh"]
    if not shutil.which("unshare") or run([*unshare, "true"], None).status != 0:
        pytest.skip("file systems cannot be mounted here")
    return unshare


def with_card(vendor="0x10de"):
    card = "/sys/bus/pci/devices/card"
    return with_mounts(
        f"mount -t tmpfs none /sys/bus; mkdir -p {card}; echo {vendor} > {card}/vendor; echo 0x030200 > {card}/class"
    )


def test_a_sound_machine_has_no_problem_and_its_kernels_are_timed():
    visit = Visit()
    assert visit.problems == []
    visit.expect("ok", "starts two ranks")
    visit.expect("ok", "60,000 + 10,000 images")
    figures = visit.expect("ok", ": correct")["figures"]
    assert len(figures) == 4
    assert all(speed > 0 for speed in figures.values())


def test_the_text_gives_the_remedy_and_a_count(tmp_path):
    job = run([BUILD / "ringlet", "doctor", "--only", "mpi"], None, env={"PATH": str(tmp_path)})
    assert "\nproblem  mpi      there is no mpirun on the PATH" in job.stdout
    assert "Remedy: install it" in job.stdout
    assert ": 1 problem, " in job.stdout.splitlines()[-1]
    job.assert_refused("1 problem", status=1)


@pytest.mark.parametrize("version", ["HYDRA build details:", "mpirun (Open MPI) 3.1.6"])
def test_an_mpirun_of_another_mpi_is_a_problem(tmp_path, version):
    Visit("mpi", env=with_mpirun(tmp_path, f"echo '{version}'")).expect("problem", version, "first on the PATH")


def test_an_mpirun_that_fails_is_quoted(tmp_path):
    script = f'[ "$1" = --version ] && exec {shutil.which("mpirun")} "$1"\necho "-----\nno daemon" >&2; exit 1'
    Visit("mpi", env=with_mpirun(tmp_path, script)).expect("problem", "two ranks: no daemon", "the whole message")


def test_an_mpi_without_threads_is_a_problem(tmp_path):
    env = replacing(
        tmp_path,
        """int PMPI_Init_thread(int*, char***, int, int*);
        int MPI_Init_thread(int* c, char*** v, int asked, int* got) { return PMPI_Init_thread(c, v, 0, got); }""",
    )
    Visit("mpi", env=env).expect("problem", "without MPI_THREAD_MULTIPLE", "supports threads")


def test_root_is_told_how_to_use_mpirun():
    as_root = () if os.geteuid() == 0 else with_mounts("true")
    visit = Visit("mpi", under=as_root, env={"OMPI_ALLOW_RUN_AS_ROOT": "0"})
    visit.expect("note", "you are root", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")


@pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")
def test_a_small_container_is_told_what_it_lacks(tmp_path):
    container = with_mounts(
        """mount -t tmpfs -o size=64m none /dev/shm
        mount -t tmpfs none /sys/fs/cgroup; echo 50000 100000 > /sys/fs/cgroup/cpu.max"""
    )
    visit = Visit("mpi", "cpu", under=container, env={**with_mpirun(tmp_path, "true"), "OMP_NUM_THREADS": "2"})
    visit.expect("note", "/dev/shm has 64 MiB", "--shm-size")
    visit.expect("note", "the time of 0.5 CPUs", "--threads 1")


@pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")
def test_idle_cores_are_noted():
    Visit("cpu", env={"OMP_NUM_THREADS": "1"}).expect("note", "holds Ringlet to 1 thread", "unset")
    Visit("cpu", under=["taskset", "-c", min(os.sched_getaffinity(0))]).expect("note", "bound to 1 of", "taskset")
    Visit("ranks", under=["mpirun", "-np", 1, "--bind-to", "hwthread"]).expect(
        "note", "bound to 1 of", "--bind-to none"
    )


@needs_images
def test_the_image_decoder_is_tried():
    Visit("files").expect("ok", "image files can be decoded")


def test_missing_mnist_is_a_problem():
    folder = Visit("files").expect("ok", "MNIST")["text"].partition(" in ")[2]
    Visit("files", under=with_mounts(f"mount -t tmpfs none '{folder}'")).expect("problem", "MNIST cannot be", "--data")


def test_under_mpirun_the_ranks_are_placed_and_sum_over_a_ring():
    visit = Visit("cpu", "ranks", under=mpirun(3))
    visit.expect("ok", "of memory")
    visit.expect("ok", "3 ranks on 1 host, computing on the CPU")
    visit.expect("ok", "rank 2 has")
    assert visit.expect("ok", "over MPI is correct")["figures"]["all-reduce ms"] > 0


def test_each_host_is_examined_by_one_of_its_ranks():
    far = ["unshare", "--uts", "sh", "-ec", 'echo far > /proc/sys/kernel/hostname; exec "$@"', "sh"]
    if not shutil.which("unshare") or run([*far, "true"], None).status != 0:
        pytest.skip("host names cannot be set here")
    near = [BUILD / "ringlet", "doctor", "--json", "--device", "cpu", "--only", "cpu,ranks"]
    visit = Visit("cpu", "ranks", under=[*mpirun(1), *near, ":", "-np", 2, *far])
    assert [finding["host"] for finding in visit.all("of memory")] == [os.uname().nodename, "far"]
    visit.expect("ok", "3 ranks on 2 hosts")
    visit.expect("ok", "on far, rank 1 has")


def test_ranks_of_another_launcher_are_found_to_run_alone(train):
    first, second = ({"PMI_RANK": rank, "PMI_SIZE": "2"} for rank in "01")
    Visit("ranks", env=first).expect("problem", "2 ranks were started, but each runs alone", "use the mpirun")
    assert run([BUILD / "ringlet", "doctor", "--only", "ranks"], None, env=second).stdout == ""
    assert (
        "2 ranks were started, but each trains alone" in train("--model", "softmax", "--max-steps", 1, env=first).stdout
    )


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_no_gpu_is_no_problem_but_an_idle_one_is():
    Visit("gpu", device="auto", under=with_card("0x8086")).expect("ok", "there is no NVIDIA GPU")
    Visit("gpu", device="cuda", under=with_card("0x8086")).expect("problem", "--device cuda needs a GPU")
    has_cuda = "RINGLET_CUDA:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
    visit = Visit("gpu", device="auto", under=with_card())
    visit.expect("problem", "1 NVIDIA GPU will stay idle", "driver" if has_cuda else "-DRINGLET_CUDA=ON")


def test_an_old_driver_is_a_problem(tmp_path):
    simulator = gpusim(1)
    env = replacing(
        tmp_path,
        """int cudaGetDeviceCount(int* count) { return 35; /* cudaErrorInsufficientDriver */ }
        int cudaDriverGetVersion(int* version) { *version = 12040; return 0; }""",
    )
    visit = Visit("gpu", device="auto", under=[*with_card(), *simulator], env=env)
    visit.expect("problem", "supports CUDA 12.4", "update the driver")


def test_hidden_gpus_are_noted():
    visit = Visit("gpu", device="auto", under=gpusim(2), env={"CUDA_VISIBLE_DEVICES": "7"})
    visit.expect("note", 'CUDA_VISIBLE_DEVICES is "7"', "unset")


@pytest.mark.parametrize(("arch", "gpus", "modes"), [("sm_75", 2, 1), ("sm_90a", 1, 4)])
def test_every_gpu_is_checked_in_each_mode_that_it_has(arch, gpus, modes):
    visit = Visit("gpu", "kernels", device="auto", under=gpusim(gpus, arch))
    assert visit.problems == []
    assert len(visit.all("correct, and not timed")) == gpus * modes
    visit.expect("ok", f"GPU {gpus - 1} is gpusim {arch}")
    assert visit.all("NCCL 2.") != []


def test_a_ring_on_the_cpu_does_not_pass_for_one_on_gpus():
    visit = Visit("ranks", device="cuda", under=mpirun(2), env={"CUDA_VISIBLE_DEVICES": ""})
    visit.expect("problem", "--device cuda needs a GPU for every rank", "--only gpu")


def test_kernels_that_write_nothing_fail_both_the_comparison_and_the_ring(tmp_path):
    under = [*gpusim(2, "sm_75"), *mpirun(2)]
    launches = ("cudaLaunchKernel", "__cudaLaunchKernel", "cudaLaunchKernelExC")
    env = replacing(tmp_path, "".join(f"int {name}(void) {{ return 0; }}\n" for name in launches))
    visit = Visit("kernels", "ranks", device="auto", under=under, env=env)
    visit.expect("problem", "GPU 1, fp32 simt: matmul gives nan", "report")
    visit.expect("problem", "wrong sums on 2 ranks", "do not train")


@pytest.mark.parametrize(("gpus", "link"), [(2, "NCCL"), (1, "MPI")])
def test_the_ring_is_checked_over_the_link_that_training_would_use(gpus, link):
    visit = Visit("ranks", device="auto", under=[*gpusim(gpus), *mpirun(2)])
    visit.expect("ok", f"rank 1 has GPU {gpus - 1}")
    visit.expect("ok", f"over {link} is correct")
    assert len(visit.all("share a GPU")) == (link == "MPI")
