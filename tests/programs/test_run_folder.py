"""What a run prints and leaves behind."""

import math
import re

import pytest
from jobs import BUILD, mpirun, run


def test_train_mnist_finds_its_data_from_any_folder_and_makes_a_new_run_folder(tmp_path):
    job = run([BUILD / "train_mnist", "--model", "softmax", "--device", "cpu", "--epochs", 1], None, cwd=tmp_path)
    (job.out,) = (tmp_path / "runs").iterdir()
    assert "60,000 train, 10,000 test; 28x28x1; 10 classes" in job.stdout
    files = {"metrics.jsonl", "model.safetensors", "summary.json", "report.html", "checkpoints", "tensorboard", ".lock"}
    assert {file.name for file in job.out.iterdir()} == files
    assert (job.summary["status"], job.summary["steps"], job.summary["device"]) == ("finished", 469, "cpu")
    assert job.summary["test"]["count"] == 10000
    assert job.summary["test"]["accuracy"] > 0.9
    assert sum(line["count"] for line in job.metrics()) == 60000


def test_output_through_mpirun_is_said_once_in_whole_lines(data, tmp_path):
    command = [
        *mpirun(2),
        BUILD / "train_mnist",
        "--data",
        data,
        "--device",
        "cpu",
        "--max-steps",
        2,
        "--out",
        tmp_path,
    ]
    text = run(command, tmp_path).stdout
    assert "\x1b" not in text
    for pattern in (
        r"conv2 .* 7x7x64 +51,264",
        r"2 ranks, \d+ thread",
        "128 global, 64 per rank",
        r"loss .* samples/s .* left",
    ):
        assert len(re.findall(pattern, text)) == 1, text


def test_a_logged_loss_is_from_before_the_update(train):
    assert train("--model", "softmax", "--max-steps", 1).losses == pytest.approx([math.log(10)])


def test_evaluation_follows_eval_every_and_keeps_the_test_split_for_the_end(train):
    job = train("--model", "softmax", "--max-steps", 5, "--eval-every", 2, "--val-split", 10)
    assert [line["step"] for line in job.metrics("validation")] == [2, 4, 5]
    assert [line["step"] for line in job.metrics("test")] == [5]
    assert "test" not in train("--model", "softmax", "--max-steps", 1, "--no-eval").summary


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), {"optimizer": "adam", "lr": 0.003, "schedule": "cosine", "warmup_steps": 2}),
        (("--schedule", "constant"), {"lr": 0.003, "warmup_steps": 0}),
        (("--optimizer", "AdamW"), {"lr": 0.001, "weight_decay": 0.01, "schedule": "constant", "warmup_steps": 0}),
        (("--optimizer", "sgd", "--epochs", 1), {"lr": 0.001, "momentum": 0, "max_steps": 10}),
    ],
)
def test_flags_override_the_recipe(train, flags, expected):
    settings = train("--image-size", 4, "--batch-size", 10, "--max-steps", 20, *flags).summary["settings"]
    assert {name: settings[name] for name in expected} == expected


def test_flags_win_over_the_config_file(train, tmp_path):
    (tmp_path / "job.toml").write_text(
        'model = "softmax"\nmax-steps = 2\nlr = 0.5\nno-shuffle = true\nbatch-size = 9\n'
    )
    settings = train("--config", tmp_path / "job.toml", "--lr", 0.25, "--batch-per-rank", "010", ranks=2).summary[
        "settings"
    ]
    assert settings["batch_size"] == 20
    assert [settings[name] for name in ("model", "max_steps", "lr", "shuffle")] == ["softmax", 2, 0.25, False]


def test_init_goes_on_from_a_saved_model(train):
    first = train("--max-steps", 2)
    second = train("--max-steps", 1, "--lr", 0, "--seed", 9, "--init", first.out / "model.safetensors", ranks=2)
    assert second.model == first.model
