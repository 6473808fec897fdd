"""Ringlet replaces only files that it wrote."""

import shutil

import pytest
from saved import SAMPLES, SOFTMAX, output, ringlet, split_model

BRIEF = ("--model", "softmax", "--max-steps", 2)
MINE = {
    "summary.json": b'{"format_version": 1, "status": "mine"}',
    "metrics.jsonl": b'{"step":1,"loss":2}\n{"note": "mine"}\n',
    "report.html": b"<p>Mine</p>",
    "model.safetensors": b"\2\0\0\0\0\0\0\0{}",
}


@pytest.mark.parametrize("name", MINE)
def test_a_users_file_in_the_run_folder_is_kept(train, tmp_path, name):
    (tmp_path / "mine").mkdir()
    for out in (tmp_path / "mine", train(*BRIEF).out):
        (out / name).write_bytes(MINE[name])
        before = sorted(out.iterdir())
        train(*BRIEF, "--max-steps", 3, "--out", out).assert_refused("--out", name, "not replaced")
        assert ((out / name).read_bytes(), sorted(out.iterdir())) == (MINE[name], before)


def test_files_of_other_names_are_neither_in_the_way_nor_touched(train, tmp_path):
    files = [tmp_path / name for name in ("notes.txt", "summary.json.partial", "checkpoints/step-00000001.safetensors")]
    flags = (*BRIEF, "--out", tmp_path, "--keep-checkpoints", 1)
    assert train(*flags).status == 0
    for file in files:
        file.write_text("mine")
    assert train(*flags, "--max-steps", 3).status == 0
    assert [file.read_text() for file in files] == ["mine"] * 3


def test_weights_with_a_checkpoints_name_are_not_set_aside(train):
    out = train(*BRIEF).out
    mine = shutil.copy(SOFTMAX / "model.safetensors", out / "checkpoints" / "step-00000009.safetensors")
    train(*BRIEF, "--max-steps", 3, "--out", out).assert_refused(mine.name, "not a checkpoint")
    assert mine.exists()


def test_export_replaces_only_an_earlier_export(train, tmp_path):
    registered = shutil.copytree(SAMPLES / "registry/digits/1", tmp_path / "1") / "model.onnx"
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    (tmp_path / "torch.onnx").write_bytes(b"\x08\x07\x12\x07pytorch")
    for file in (registered.with_name("model.safetensors"), tmp_path / "data.csv", tmp_path / "torch.onnx", registered):
        before = file.read_bytes()
        ringlet("export", SOFTMAX, "--onnx", file).assert_refused("--onnx", str(file))
        assert file.read_bytes() == before
    ringlet("export", SOFTMAX, "--onnx", tmp_path).assert_refused("--onnx")

    earlier, model = shutil.copy(registered, tmp_path / "earlier.onnx"), train(*BRIEF).out
    output("export", model, "--onnx", earlier)
    assert earlier.read_bytes() != registered.read_bytes()
    assert split_model(model / "model.safetensors")[0]["__metadata__"]["seen_rows"].encode() not in earlier.read_bytes()
