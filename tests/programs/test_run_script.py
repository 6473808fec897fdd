"""What tools/run.sh decides, on machines that are made of stand-ins for the programs that it calls."""

import shutil

import pytest
from jobs import ROOT, run

REAL = [
    "bash",
    "cat",
    "dirname",
    "env",
    "grep",
    "head",
    "mkdir",
    "nproc",
    "paste",
    "printf",
    "rm",
    "sed",
    "sort",
    "tr",
    "uname",
    "wc",
    "awk",
]


@pytest.fixture
def run_script(tmp_path):
    """Returns the job and the calls of the stand-ins, a line each."""

    def on(*flags, gpus=(), driver="12.4", nvcc=None, nccl=True, release="noble", mpi="Open MPI", env=None):
        details = "echo FIND_PACKAGE_MESSAGE_DETAILS_NCCL >$RINGLET_BUILD/CMakeCache.txt"
        programs = {
            "nvidia-smi": f"[ $# = 0 ] && echo 'CUDA Version: {driver}' || printf '%s\\n' {' '.join(gpus)}",
            "mpirun": f"[ $1 != --version ] || echo {mpi}",
            "cmake": f"mkdir -p $RINGLET_BUILD; {details if nccl else ''}",
            "micromamba": "mkdir -p $5",
            "dpkg-query": "printf installed",
            "apt-get": "",
            "nvcc": f"echo release {nvcc or '11.8'}, V",
        }
        folder = tmp_path / "bin"
        shutil.rmtree(tmp_path)
        folder.mkdir(parents=True)
        for name, body in programs.items():
            (folder / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{tmp_path}/calls\n{body}\n')
            (folder / name).chmod(0o755)
        for name in REAL:
            (folder / name).symlink_to(shutil.which(name))
        (tmp_path / "os-release").write_text(f"VERSION_CODENAME={release}\n")
        machine = {"PATH": str(folder), "XDG_CACHE_HOME": str(tmp_path), "RINGLET_BUILD": f"{tmp_path}/build"}
        machine |= {"RINGLET_OS_RELEASE": f"{tmp_path}/os-release", **(env or {})}
        job = run([ROOT / "tools/run.sh", *flags], None, env=machine)
        return job, (tmp_path / "calls").read_text().replace(f"{tmp_path}/build/", "")

    return on


def test_without_a_gpu_it_starts_8_ranks_with_the_flags_that_mpirun_knows(run_script):
    _, calls = run_script("--epochs", "1")
    assert calls.endswith("mpirun -np 8 --oversubscribe --bind-to none train_mnist --epochs 1\n")
    assert "-DRINGLET_CUDA=OFF" in calls
    assert "micromamba" not in calls
    assert run_script("-np", "3", mpi="HYDRA")[1].endswith("mpirun -np 3 train_mnist\n")


def test_each_gpu_gets_a_rank_that_may_not_fall_back_on_the_cpu(run_script):
    machine = {"gpus": ("8.9", "8.9", "9.0"), "nvcc": "12.4", "mpi": "HYDRA"}
    _, calls = run_script(**machine)
    assert calls.endswith("mpirun -np 3 train_mnist --device cuda\n")
    assert "-DCMAKE_CUDA_ARCHITECTURES=89;90a" in calls
    assert "micromamba" not in calls
    assert "mpirun -np 2 " in run_script(**machine, env={"CUDA_VISIBLE_DEVICES": "0,2"})[1]
    assert "mpirun -np 8 " in run_script("--device", "cpu", **machine)[1]


@pytest.mark.parametrize(
    ("machine", "cuda"),
    [
        ({"release": "jammy", "nvcc": "12.8"}, "12.8"),
        ({"nvcc": "12.0"}, "12.8"),
        ({"nvcc": "13.0"}, "12.8"),
        ({"nvcc": "12.8", "nccl": False}, "12.8"),
        ({"driver": "13.1"}, "13.0"),
    ],
)
def test_what_the_distribution_lacks_comes_from_conda_forge(run_script, machine, cuda):
    job, calls = run_script(gpus=("7.5", "7.5"), **machine)
    assert job.status == 0, job.stderr
    assert f"gxx=11 cuda-version={cuda} cuda-nvcc" in calls
    assert calls.endswith("train_mnist --device cuda\n")


def test_a_driver_that_is_too_old_is_an_error(run_script):
    job, calls = run_script(gpus=("7.5",), driver="11.4")
    job.assert_refused("CUDA 11.4", "--device cpu", status=1)
    assert "mpirun" not in calls
