"""Each mistake gives one message that names it, whatever the number of ranks, and ends the job."""

import gzip
import json
import struct

import pytest
from jobs import BUILD, TEST_IMAGES, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, idx, mpirun, run, write_digits
from saved import SOFTMAX, split_model

WEB_PAGE = b"\n<!DOCTYPE html>\n<html><title>403 Forbidden</title></html>"


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        (TRAIN_IMAGES, lambda old: old[:5000], ["cut short", "78400", "4984"]),
        (TRAIN_IMAGES, lambda old: gzip.compress(old)[:5000], ["cut short"]),
        (TRAIN_IMAGES, lambda old: gzip.compress(old)[:-4], ["cut short"]),
        (TRAIN_IMAGES, lambda old: flip(gzip.compress(old), -6), ["damaged"]),
        (TRAIN_IMAGES, lambda old: old + b"\0", ["longer"]),
        (TRAIN_IMAGES, lambda old: b"", ["empty"]),
        (TRAIN_IMAGES, lambda old: WEB_PAGE, ["web page"]),
        (TRAIN_IMAGES, lambda old: idx([100], [1] * 100), ["swapped"]),
        (TRAIN_IMAGES, lambda old: idx([2**32 - 1, 28, 28], b""), ["limit"]),
        (TRAIN_IMAGES, lambda old: idx([0, 28, 28], b""), ["holds nothing"]),
        (TRAIN_LABELS, lambda old: idx([1, 28, 28], [0] * 784), ["swapped"]),
        (TRAIN_LABELS, lambda old: idx([99], old[8:-1]), ["100 images", "99 labels"]),
        (TRAIN_LABELS, lambda old: old[:-1] + bytes([200]), ["row 99: label 200", "0 to 9"]),
        (TRAIN_LABELS, lambda old: idx([100], old[8:-1] + b"\xff", 0x09), ["row 99: label -1"]),
        (TEST_LABELS, lambda old: old[:-1] + bytes([10]), ["row 29: label 10", "0 to 9"]),
        (TEST_IMAGES, lambda old: idx([30, 14, 56], old[16:]), ["14x56x1", "28x28x1"]),
    ],
)
def test_a_damaged_file_is_named(train, data, name, damage, words):
    (data / name).write_bytes(damage((data / name).read_bytes()))
    train(ranks=3).assert_refused(name, *words)


@pytest.mark.parametrize("name", [TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS])
def test_a_missing_file_is_named(train, data, name):
    (data / name).unlink()
    train().assert_refused(name, "missing")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--learning-rate", 1], ["--learning-rate"]),
        (["--model", "resnet"], ["--model", "resnet", "alexnet"]),
        (["--batch-size", 0], ["--batch-size", '"0"']),
        (["--epochs", 1.5], ["--epochs", "whole", "1.5"]),
        (["--init", ""], ["--init", "empty"]),
        (["--lr", "nan"], ["--lr", "nan"]),
        (["--dropout", 1], ["--dropout", "below 1"]),
        (["--momentum", 0.9], ["--momentum", "sgd"]),
        (["--batch-size", 8, "--batch-per-rank", 4], ["not both"]),
        (["--val-split", 100], ["--val-split", "none of the 100 rows"]),
        (["--model", "alexnet", "--image-size", 32], ["63", "--image-size"]),
        (["--data", "/nowhere"], ["/nowhere", "no such"]),
        (["--config", "/nowhere.toml"], ["/nowhere.toml"]),
        (["--init", "/nowhere.safetensors"], ["/nowhere.safetensors", "No such file"]),
        (["--out", "/proc/run"], ["--out", "/proc/run"]),
        (["--out", "/proc"], ["--out", "/proc"]),
        (["--precision", "bf16"], ["--precision bf16", "needs a GPU"]),
        (["--kernels", "mma"], ["--kernels mma", "needs a GPU"]),
        (["--device", "cuda"], ["--device cuda", "no GPU"]),
    ],
)
def test_a_wrong_flag_is_named(train, flags, words):
    job = train(*flags, ranks=2, env={"CUDA_VISIBLE_DEVICES": ""})
    job.assert_refused(*words)
    assert not job.out.exists()


def test_an_unknown_setting_in_a_config_file_is_named(train, tmp_path):
    (tmp_path / "job.toml").write_text("epoch = 3\n")
    train("--config", tmp_path / "job.toml").assert_refused("job.toml", "epoch")


def test_ringlet_needs_a_command_a_model_and_data():
    run([*mpirun(2), BUILD / "ringlet", "fit"], None).assert_refused('"fit"')
    run([BUILD / "ringlet", "train"], None).assert_refused("--model is required")
    run([BUILD / "ringlet", "train", "--model", "cnn"], None).assert_refused("--data is required")


def test_wrong_weights_are_refused(train, tmp_path):
    saved = train("--model", "softmax", "--max-steps", 1)
    weights = saved.out / "model.safetensors"
    train("--model", "softmax", "--image-size", 14, "--init", weights, ranks=2).assert_refused(
        "fc.weight", "[10, 784]", "[10, 196]"
    )
    train("--init", weights).assert_refused("conv1.weight", "another model")
    for content, words in (
        (saved.model[:-1], "cut short"),
        (WEB_PAGE, "web page"),
        (b"PK\3\4" + bytes(60), "torch.save"),
    ):
        (tmp_path / "bad").write_bytes(content)
        train("--model", "softmax", "--init", tmp_path / "bad").assert_refused("bad", words)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.module.", "module._orig_mod."])
def test_weights_saved_under_ddp_or_torch_compile_load_as_without(train, tmp_path, prefix):
    header, weights = split_model(SOFTMAX / "model.safetensors")
    text = json.dumps({prefix + name: entry for name, entry in header.items() if name != "__metadata__"}).encode()
    (tmp_path / "weights").write_bytes(struct.pack("<Q", len(text)) + text + weights)
    job = train("--model", "softmax", "--init", tmp_path / "weights", "--max-steps", 1, "--lr", 0)
    assert split_model(job.out / "model.safetensors")[1] == weights


def test_a_trained_model_is_never_overwritten(train):
    first = train("--model", "softmax", "--max-steps", 1, "--checkpoint-every", 0)
    before = first.model, first.summary, first.metrics()
    train("--model", "softmax", "--max-steps", 2, "--out", first.out).assert_refused("holds a trained model")
    assert (first.model, first.summary, first.metrics()) == before


@pytest.mark.parametrize(("rows", "words"), [(None, "no such"), (60, "different data")])
def test_data_that_one_rank_lacks_or_sees_differently_ends_all(data, tmp_path, rows, words):
    (tmp_path / "elsewhere").mkdir()
    if rows:
        write_digits(tmp_path / "elsewhere" / data.name, train=rows)
    program = [BUILD / "train_mnist", "--data", data.name, "--out", tmp_path / "run"]
    command = [*mpirun(2), "--wdir", data.parent, *program, ":", "-np", 1, "--wdir", tmp_path / "elsewhere", *program]
    run(command, None).assert_refused("rank 2", words)


@pytest.mark.parametrize("log_every", [1, 1000])
def test_a_loss_that_is_not_finite_stops_every_rank_and_saves_no_model(train, log_every):
    job = train("--optimizer", "sgd", "--lr", 1e30, "--max-steps", 6, "--log-every", log_every, "--no-eval", ranks=3)
    job.assert_refused("not finite at step 2", status=1)
    assert job.summary["status"] == "failed"
    assert list(job.out.rglob("*.safetensors*")) == []
    assert "not finite at step 2" in (job.out / "report.html").read_text()
