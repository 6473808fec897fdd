"""`ringlet register` and `ringlet list`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from jobs import BUILD, run
from saved import SAMPLES, SOFTMAX, json_lines, output, ringlet, serving, softmax_with, summary_of


def copy_of_run(folder, **changes):
    shutil.copytree(SOFTMAX, folder)
    (folder / "summary.json").write_text(json.dumps({**summary_of(SOFTMAX), **changes}))
    return folder


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_version_holds_the_model_its_onnx_file_its_scores_and_its_origin(tmp_path):
    assert "digits:1" in output("register", SOFTMAX, "--name", "digits", cwd=tmp_path)
    version = tmp_path / "registry" / "digits" / "1"
    assert names_in(version) == ["entry.json", "model.onnx", "model.safetensors", "summary.json"]
    assert (version / "model.safetensors").read_bytes() == (SOFTMAX / "model.safetensors").read_bytes()
    (record,) = json_lines("list", "--json", cwd=tmp_path)
    assert (record["name"], record["version"], record["run"]) == ("digits", 1, str(SOFTMAX.resolve()))
    assert record["test"] == summary_of(SOFTMAX)["test"]


def test_a_name_means_its_latest_version_and_outlives_its_run(tmp_path, data):
    second = copy_of_run(tmp_path / "second")
    softmax_with(second / "model.safetensors", classes=json.dumps(list("abcdefghij")))
    for folder in (SOFTMAX, second):
        output("register", folder, "--name", "data", cwd=tmp_path)  # A folder of that name is no obstacle.
    shutil.rmtree(second)

    def first_name(model, **options):
        return json_lines("predict", model, data, "--format", "jsonl", **options)[0]["name"]

    assert [first_name(name, cwd=tmp_path) for name in ("data", "data:1", "data:2", "data:latest")] == list("h7hh")
    assert first_name("data", env={"RINGLET_REGISTRY": str(tmp_path / "registry")}) == "h"
    ringlet("predict", "data:3", data, cwd=tmp_path).assert_refused("no version 3", "latest is 2")
    ringlet("predict", "data:../1", data, cwd=tmp_path).assert_refused("a version is a number")
    ringlet("predict", "other", data, cwd=tmp_path).assert_refused("other", "registry")


def test_a_released_registry_still_opens(data):
    registry = SAMPLES / "registry"
    assert "92.07%" in output("list", "--registry", registry)
    assert output("eval", "digits:1", "--registry", registry, "--data", data) == output("eval", SOFTMAX, "--data", data)
    with serving("digits", "--registry", registry) as server:
        assert server.ask("/v1/models/digits/versions/1")[0] == 200


def test_registrations_at_once_get_a_version_each(tmp_path):
    with ThreadPoolExecutor(12) as pool:
        said = list(pool.map(lambda _: output("register", SOFTMAX, "--name", "m", "--registry", tmp_path), range(12)))
    assert sorted(line.split()[1] for line in said) == sorted(f"m:{version}" for version in range(1, 13))
    assert [line["version"] for line in json_lines("list", "--registry", tmp_path, "--json")] == list(range(1, 13))
    assert len(names_in(tmp_path / "m")) == 12


def test_a_crash_leaves_no_half_version(tmp_path):
    register = ["register", SOFTMAX, "--name", "m", "--registry", tmp_path]
    killed = run(["sh", "-c", 'ulimit -c 0; ulimit -f 8; exec "$@"', "sh", BUILD / "ringlet", *register], None)
    assert killed.status != 0
    assert output("list", "--registry", tmp_path) == ""
    assert "m:1" in output(*register)


@pytest.mark.parametrize("status", ["running", "stopped", "failed"])
def test_an_unfinished_run_is_refused(tmp_path, status):
    folder = copy_of_run(tmp_path / "run", status=status)
    ringlet("register", folder, "--name", "m", cwd=tmp_path).assert_refused(status)
    assert names_in(tmp_path) == ["run"]
    (folder / "model.safetensors").unlink()
    ringlet("serve", folder).assert_refused(status, "checkpoints")


def test_a_run_with_a_cut_model_is_refused(tmp_path):
    model = copy_of_run(tmp_path / "run") / "model.safetensors"
    model.write_bytes(model.read_bytes()[:-1])
    ringlet("register", "run", "--name", "m", cwd=tmp_path).assert_refused("cut short")
    assert names_in(tmp_path) == ["run"]


@pytest.mark.parametrize("name", ["../up", "a/b", "..", ".hidden", "a:1", "a b", "", "x" * 101])
def test_a_name_cannot_leave_the_registry(tmp_path, name):
    ringlet("register", SOFTMAX, "--name", name, cwd=tmp_path).assert_refused("--name")
    assert names_in(tmp_path) == []


def test_a_later_format_is_refused(tmp_path, data):
    registry = shutil.copytree(SAMPLES / "registry", tmp_path / "registry")
    (registry / "digits" / "1" / "entry.json").write_text('{"format_version": 99}')
    ringlet("eval", "digits", "--data", data, cwd=tmp_path).assert_refused("99", "upgrade")


def test_runs_are_listed_side_by_side_and_a_damaged_one_is_passed_over(tmp_path):
    copy_of_run(tmp_path / "runs" / "try-10", status="failed", test=None)
    copy_of_run(tmp_path / "runs" / "try-9", validation={"count": 5, "mse": 0.25})
    (copy_of_run(tmp_path / "runs" / "cut") / "summary.json").write_text('{"format_v')
    job = ringlet("list", cwd=tmp_path)
    header, first, second = job.stdout.splitlines()
    assert first.split()[:3] == ["runs/try-9", "finished", "softmax"]
    assert first[header.index("val mse") :].split() == ["0.25", "0.2839", "92.07%"]
    assert second[header.index("status") :].startswith("failed")
    assert "runs/cut/summary.json: damaged" in job.stderr
    ringlet("list", "nowhere", cwd=tmp_path).assert_refused("nowhere")
