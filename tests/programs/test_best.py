"""A run keeps the model with its lowest validation loss, and can stop once that is long past."""

import pytest
from jobs import BUILD, run, write_digits
from saved import json_lines, output, ringlet, summary_of

OVERFIT = ("--model", "softmax", "--optimizer", "adam", "--lr", 0.02, "--val-split", 0.4, "--eval-every", 2)


@pytest.fixture(scope="module")
def overfitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("best")
    data = write_digits(folder / "data")
    command = [BUILD / "train_mnist", "--device", "cpu", "--data", data, "--out", folder / "run", *OVERFIT]
    job = run([*command, "--max-steps", 40], folder / "run")
    assert 0 < job.summary["best"]["step"] < 30
    return job, data


def test_every_command_takes_the_best_model(overfitted, train, tmp_path):
    job, data = overfitted
    best, name = job.summary["best"], f"{job.out}:best"
    assert name in job.stdout
    assert best["loss"] == min(line["loss"] for line in job.metrics("validation")) < job.summary["validation"]["loss"]
    [score] = json_lines("eval", name, "--data", data, "--split", "validation", "--json")
    assert (score["loss"], score["accuracy"]) == (pytest.approx(best["loss"], abs=1e-5), best["accuracy"])
    assert output("predict", name, data) == output("predict", job.out / "best.safetensors", data)
    output("export", name, "--onnx", tmp_path / "best.onnx")
    assert f"{best['step']}" == output("list", job.out).split()[-3]

    again = train("--model", "softmax", "--init", name, "--lr", 0, "--max-steps", 1, "--val-split", 0.4)
    assert again.summary["validation"]["loss"] == pytest.approx(best["loss"], abs=1e-5)


def test_a_registered_best_model_has_its_own_scores(overfitted, tmp_path):
    job, _ = overfitted
    output("register", f"{job.out}:best", "--name", "digits", "--registry", tmp_path)
    assert (tmp_path / "digits/1/model.safetensors").read_bytes() == (job.out / "best.safetensors").read_bytes()
    summary, best = summary_of(tmp_path / "digits/1"), job.summary["best"]
    assert (summary["steps"], summary["validation"]["loss"], "test" in summary) == (best["step"], best["loss"], False)


def test_patience_finishes_the_run_and_only_more_of_it_goes_on(overfitted, train):
    best = overfitted[0].summary["best"]["step"]
    flags = (*OVERFIT, "--max-steps", 40)
    job = train(*flags, "--patience", 3, ranks=2)
    assert (job.summary["status"], job.summary["steps"], job.summary["stopped_by"]) == (
        "finished",
        best + 6,
        "--patience",
    )
    assert "test" in job.summary
    assert f"is finished, after {best + 6} steps" in train(*flags, "--patience", 3, "--out", job.out).stdout
    train(*flags, "--patience", 4, "--out", job.out)
    assert job.summary["steps"] == best + 8


def test_a_job_that_was_killed_before_it_saved_the_best_model_makes_up_for_it(train):
    job = train(*OVERFIT, "--max-steps", 2)
    saved = (job.out / "best.safetensors").read_bytes()
    for name in ("best", "model"):
        (job.out / f"{name}.safetensors").unlink()
    train(*OVERFIT, "--max-steps", 2, "--out", job.out)
    assert (job.out / "best.safetensors").read_bytes() == saved


def test_without_a_validation_score_there_is_no_best_model(train, data, tmp_path):
    job = train("--model", "softmax", "--max-steps", 1)
    ringlet("eval", f"{job.out}:best", "--data", data).assert_refused("best.safetensors", "--val-split")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/best.safetensors").write_text("somebody's own")
    train(*OVERFIT, "--out", tmp_path / "mine").assert_refused("best.safetensors", "move it")
