"""A score is of rows that the model has not seen, unless the user names the training split."""

import random
import shutil

import pytest
from saved import json_lines, output, ringlet, summary_of, trained

NOISE = ("--target", "y", "--max-steps", 5, "--seed", 7)


def noise(count, seed):
    chance = random.Random(seed)
    return [f"{chance.random():.5f},{chance.random():.5f},{chance.choice('ab')}" for _ in range(count)]


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["u,v,y", *rows]) + "\n")
    return path


def score(model, data, *flags):
    (result,) = json_lines("eval", model, "--data", data, "--json", "--device", "cpu", *flags)
    return result


def refused(model, data, *flags, words):
    ringlet("eval", model, "--data", data, "--device", "cpu", *flags).assert_refused(words)


OWN = noise(200, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A run on OWN, whose file lies beside it."""
    folder = tmp_path_factory.mktemp("noise")
    return trained(folder / "run", "linear", write(folder / "own.csv", OWN), *NOISE)


def test_the_runs_own_data_is_scored_on_the_held_out_rows_also_by_a_copy_of_the_model(model, tmp_path):
    data, copy = model.parent / "own.csv", shutil.copy(model / "model.safetensors", tmp_path)
    held_out = pytest.approx({"split": "validation", **summary_of(model)["validation"]}, abs=1e-5)
    assert score(model, data) == held_out
    assert score(copy, data) == held_out
    assert score(copy, data, "--split", "validation", "--val-split", 0.2) == held_out
    assert "on 40 validation rows" in output("eval", model, "--data", data)
    assert score(model, data, "--ignore", "u")["count"] == 40
    refused(model, data, "--seed", 8, words="--seed 7")


def test_the_training_rows_are_scored_when_named(model, tmp_path):
    data = model.parent / "own.csv"
    assert [score(model, data, "--split", "train")[key] for key in ("split", "count")] == ["train", 160]
    assert score(model, data, "--split", "train", "--val-split", 0)["count"] == 200
    whole = trained(tmp_path / "run", "linear", data, *NOISE, "--val-split", 0)
    refused(whole, data, words="--split train")


@pytest.mark.parametrize(
    "rows", [sorted(OWN), OWN[:60], OWN + noise(100, seed=2), OWN[1:]], ids=["sorted", "some", "more", "all but one"]
)
def test_the_training_rows_are_known_in_any_other_file(model, tmp_path, rows):
    data = write(tmp_path / "test.csv", rows)
    refused(model, data, words="--split train")
    refused(model, data, "--split", "validation", words="held out")


def test_new_rows_are_all_scored(model, tmp_path):
    result = score(model, write(tmp_path / "new.csv", noise(200, seed=3)))
    assert (result["split"], result["count"]) == ("all", 200)


def test_new_rows_that_equal_training_rows_by_chance_are_scored(tmp_path):
    def coarse(seed):
        chance = random.Random(seed)
        return [f"{chance.randrange(9)},{chance.randrange(9)},{chance.choice('ab')}" for _ in range(300)]

    model = trained(tmp_path / "run", "linear", write(tmp_path / "old.csv", coarse(1)), *NOISE)
    assert score(model, write(tmp_path / "new.csv", coarse(2)))["count"] == 300


def test_a_test_split_of_training_rows_is_refused(tmp_path):
    write(tmp_path / "set" / "train.csv", OWN)
    write(tmp_path / "set" / "test.csv", OWN[:50])
    command = ("train", "--model", "linear", "--data", tmp_path / "set", "--out", tmp_path / "run", *NOISE)
    ringlet(*command).assert_refused("100% of its test rows", "--no-eval")
    assert ringlet(*command, "--no-eval").status == 0
    ringlet(*command, "--max-steps", 6).assert_refused("100% of its test rows")


def test_the_rows_of_the_init_model_count_as_seen(model, tmp_path):
    data, flags = model.parent / "own.csv", (*NOISE, "--init", model / "model.safetensors")
    command = ("train", "--model", "linear", "--data", data, "--out", tmp_path / "again", *flags)
    ringlet(*command, "--seed", 8).assert_refused("--init", "--val-split 0.2 --seed 7")
    assert ringlet(*command).status == 0
    tuned = trained(tmp_path / "tuned", "linear", write(tmp_path / "new.csv", noise(50, seed=4)), *flags)
    refused(tuned, data, words="was trained on")
