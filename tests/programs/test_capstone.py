"""The labs' code, linked into one train_mnist, trains as ours does."""

import importlib
import json
import re
import sys

import pytest
from jobs import ADAM, BUILD, ROOT, gpusim, mpirun, run

FLAGS = (*ADAM, "--clip-norm", 0.5, "--image-size", 8, "--batch-size", 10, "--max-steps", 3, "--no-eval")


@pytest.mark.parametrize(
    ("ranks", "flags", "tolerance"),
    [
        (8, ("--device", "cpu"), 1e-4),
        (2, ("--device", "cuda", "--precision", "fp32"), 1e-4),
        pytest.param(2, ("--device", "cuda", "--precision", "bf16"), 1e-2, marks=pytest.mark.slow),
    ],
)
def test_with_our_solutions_it_follows_train_mnist(train, data, tmp_path, ranks, flags, tolerance):
    report, out = tmp_path / "report.json", tmp_path / "capstone"
    under = (*gpusim(ranks)[:-1], "--report-json", report, "--") if "cuda" in flags else ()
    command = [*under, *mpirun(ranks), BUILD / "capstone", "--data", data, "--log-every", 1, "--out", out]
    job = run([*command, *FLAGS, *flags], out)
    assert job.losses == pytest.approx(train(*FLAGS).losses, abs=tolerance)
    assert len(job.losses) == 3
    assert "with the labs' kernels" in job.stdout
    if under:
        launched = " ".join(
            kernel["name"] for kernel in json.loads(report.read_text())["kernels"] if kernel["launches"]
        )
        rungs = ("tensor_cores", "ldmatrix") if "bf16" in flags else ("shared_tiles", "register_tiles")
        for name in (*rungs, "sum_squares", "cross_entropy_backward"):
            assert f"{name}_kernel" in launched
        assert "add_kernel(float const*" in launched


def capstone(solutions, out):
    return run(
        [sys.executable, ROOT / "labs/capstone.py", solutions, "--out", out, "--build", BUILD], None, timeout=2400
    )


def hand_out(folder, *arguments):
    assert run([sys.executable, ROOT / "labs/generate.py", "--untimed", "--out", folder, *arguments], None).status == 0


def test_skeletons_are_no_solutions_and_a_users_folder_is_left_alone(tmp_path):
    hand_out(tmp_path / "labs", "ring", "tape")
    assert "holds no solution" in capstone(tmp_path / "labs", tmp_path / "out").stderr
    hand_out(tmp_path / "labs", "mpi", "--solution")
    job = capstone(tmp_path / "labs", tmp_path)
    assert job.status == 2
    assert "holds other files" in job.stderr
    assert re.findall(r"(\w+) +yours", job.stdout) == ["mpi"]


def test_an_edit_of_the_copied_source_is_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "labs")
    script = importlib.import_module("capstone")
    copy = tmp_path / "source/dist/ring.cpp"
    for version in (b"first", b"second"):
        script.copy_sources({"dist/ring.cpp": version}, tmp_path)
        assert copy.read_bytes() == version
    copy.write_bytes(b"mended")
    with pytest.raises(script.SetupError, match="was edited"):
        script.copy_sources({"dist/ring.cpp": b"second"}, tmp_path)
    assert copy.read_bytes() == b"mended"
    script.copy_sources({"dist/ring.cpp": b"mended"}, tmp_path)


@pytest.mark.slow
def test_the_solutions_of_all_labs_pass_and_a_wrong_one_shows(tmp_path):
    hand_out(tmp_path / "labs", "all", "--solution")
    job = capstone(tmp_path / "labs", tmp_path / "out")
    assert job.status == 0, job.stderr
    assert job.stdout.count("yours\n") == len(list(ROOT.glob("labs/*/lab.json")))

    conv = tmp_path / "labs/conv_backward/kernels/reference/conv.cpp"
    conv.write_text(
        conv.read_text().replace(
            "return at(dz, out.pixel(n, p, q), f) * at(w,", "return -at(dz, out.pixel(n, p, q), f) * at(w,"
        )
    )
    job = capstone(tmp_path / "labs", tmp_path / "out")
    assert job.status == 1
    assert "differs" in job.stdout
