"""Ringlet as others get it: installed and moved, packed, or fetched by another CMake project."""

import os
import re
import shutil
import tarfile

import pytest
from jobs import BUILD, ROOT, gpusim, mpirun, run, write_digits


def output(*command, **options):
    job = run(command, None, **options)
    assert job.status == 0, job.stdout + job.stderr
    return job.stdout


def cached(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved elsewhere")


def train_a_copy_of_the_example(tmp_path, *options):
    source, build, out = (
        shutil.copytree(ROOT / "examples/own_network", tmp_path / "mine"),
        tmp_path / "b",
        tmp_path / "run",
    )
    compiler = [f"-D{name}={cached(name)}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS")]
    output("cmake", "-S", source, "-B", build, "-G", cached("CMAKE_GENERATOR"), *compiler, *options)
    output("cmake", "--build", build, "--parallel", os.cpu_count(), timeout=2400)
    flags = ("--device", "cpu", "--data", write_digits(tmp_path / "data", train=1000, test=200), "--epochs", 4)
    return run([*mpirun(2), build / "own_network", "train", *flags, "--out", out], out).summary


def test_the_moved_package_trains_on_its_own_mnist_on_eight_ranks(prefix, tmp_path):
    command = [*mpirun(8), prefix / "bin/train_mnist", "--model", "softmax", "--max-steps", 100, "--out", "run"]
    job = run(command, tmp_path / "run", cwd=tmp_path)
    assert str(prefix / "share/ringlet/mnist") in job.stdout
    assert (job.summary["ranks"], job.summary["test"]["count"]) == (8, 10_000)
    assert job.summary["test"]["accuracy"] > 0.85


def test_nothing_installed_needs_the_checkout(prefix):
    for file in [*prefix.glob("bin/*"), *prefix.glob("lib/*.so")]:
        libraries = output("ldd", file)
        assert [word for word in (f"{BUILD}/", "not found") if word in libraries] == [], file
    for file in prefix.glob("lib/cmake/Ringlet/*"):
        assert f"{ROOT}/" not in file.read_text(), file


def test_one_header_is_installed(prefix):
    assert [file for file in (prefix / "include").rglob("*") if file.is_file()] == [
        prefix / "include/ringlet/ringlet.h"
    ]


def test_the_programs_tell_the_version(prefix):
    for program in ("ringlet", "train_mnist"):
        assert output(prefix / "bin" / program, "--version") == f"Ringlet {cached('CMAKE_PROJECT_VERSION')}\n"


def test_the_moved_package_decodes_images(prefix, tmp_path):
    if cached("RINGLET_IMAGES") != "ON":
        pytest.skip("built without libvips")
    image = pytest.importorskip("PIL.Image")
    for shade in (0, 255):
        (tmp_path / "data" / str(shade)).mkdir(parents=True)
        image.new("L", (4, 4), shade).save(tmp_path / "data" / str(shade) / "a.png")
    flags = ("--model", "softmax", "--data", tmp_path / "data", "--val-split", 0, "--max-steps", 1, "--out", "run")
    assert (
        run([prefix / "bin/ringlet", "train", *flags], tmp_path / "run", cwd=tmp_path).summary["status"] == "finished"
    )


def test_the_installed_simulator_runs_the_installed_kernels(prefix, data, tmp_path):
    _, *simulated = gpusim(1)
    flags = ("--model", "softmax", "--data", data, "--max-steps", 1, "--no-eval", "--out", tmp_path / "run")
    job = run([prefix / "bin/gpusim", *simulated, prefix / "bin/train_mnist", *flags], tmp_path / "run")
    assert (job.summary["device"], job.summary["status"]) == ("cuda", "finished")


def test_the_archive_holds_what_is_installed(prefix, tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [archive] = tmp_path.glob("ringlet-*.tar.gz")
    with tarfile.open(archive) as packed:
        names = {name.partition("/")[2] for name in packed.getnames()}
    assert names == {str(file.relative_to(prefix)) for file in prefix.rglob("*")}


def test_another_project_trains_its_network_through_find_package(prefix, tmp_path):
    assert train_a_copy_of_the_example(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")["test"]["accuracy"] > 0.7


@pytest.mark.slow
def test_another_project_trains_its_network_through_fetch_content(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    commit = output("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    options = (f"-DRINGLET_GIT={ROOT.as_uri()}", f"-DRINGLET_TAG={commit}", "-DRINGLET_CUDA=OFF")
    assert train_a_copy_of_the_example(tmp_path, *options)["test"]["accuracy"] > 0.7
