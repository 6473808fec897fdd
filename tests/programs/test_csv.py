"""Training from pixel CSV files and tables. tests/unit has the dialects and most messages."""

import gzip
import random

import pytest
from jobs import assert_same_losses
from records import SHARED, digit_rows, needs_samples

KAGGLE, TAXI = SHARED / "mnist-kaggle", SHARED / "taxi" / "trips.csv"
QUICK = ("--model", "softmax", "--max-steps", 3, "--batch-size", 40)
PIXEL_NAMES = [f"pixel{i}" for i in range(784)]
LEAST_SQUARES_ERROR = 0.519033


def write_csv(path, rows):
    path.parent.mkdir(exist_ok=True)
    text = "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def pixel_rows(split):
    return [[label, *pixels] for pixels, label in digit_rows(split)]


@pytest.fixture
def kaggle(tmp_path):
    folder = tmp_path / "kaggle"
    write_csv(folder / "train.csv", [["label", *PIXEL_NAMES], *pixel_rows("train")])
    write_csv(folder / "test.csv", [PIXEL_NAMES, *(row[1:] for row in pixel_rows("test"))])
    write_csv(folder / "sample_submission.csv", [["ImageId", "Label"], [1, 0]])
    return folder


@pytest.fixture
def points(tmp_path):
    """`sum` is linear in the other columns, and `side` is not."""
    generator = random.Random(1)
    rows = [["x", "y", "colour", "sum", "side"]]
    for _ in range(400):
        x, y, colour = generator.uniform(-1, 1), generator.uniform(-1, 1), generator.choice(["red", "blue"])
        rows.append([x, 1000 * y, colour, 500 + 30 * x - 20 * y + 10 * (colour == "red"), "in" if x * y > 0 else "out"])
    return write_csv(tmp_path / "points" / "points.csv", rows)


def test_pixel_csv_in_one_file_or_gzipped_parts_trains_as_idx_does(train, kaggle, tmp_path):
    rows = pixel_rows("train")
    write_csv(tmp_path / "parts" / "train-0.csv.gz", rows[:60])
    write_csv(tmp_path / "parts" / "train-1.csv.gz", rows[60:])
    expected = train(*QUICK)
    for folder in (kaggle, tmp_path / "parts"):
        assert_same_losses(train(*QUICK, "--data", folder, "--val-split", 0), expected)


def test_kaggles_unlabelled_test_file_is_neither_scored_nor_trained_on(train, kaggle):
    summary = train(*QUICK, "--data", kaggle).summary
    assert summary["validation"]["count"] == 20
    assert "test" not in summary
    train(*QUICK, "--data", kaggle / "test.csv").assert_refused("test.csv", "ringlet predict")


def test_a_short_row_ends_all_ranks_with_one_message(train, kaggle):
    with (kaggle / "train.csv").open("a") as file:
        file.write("1" + ",0" * 783 + "\n")
    train(*QUICK, "--data", kaggle, ranks=3).assert_refused("train.csv:102: expected 785 columns, found 784")


def test_a_table_given_to_an_image_model_points_to_the_models_for_tables(train, points):
    train(*QUICK, "--data", points).assert_refused("--model linear or mlp", "--target")


def test_linear_recovers_a_linear_target_in_its_own_units(train, points):
    job = train("--model", "linear", "--data", points, "--target", "sum", "--ignore", "side")
    assert job.summary["validation"]["count"] == 80
    assert job.summary["validation"]["mse"] < 0.01


def test_mlp_learns_classes_that_no_line_separates(train, points):
    flags = ("--data", points, "--target", "side", "--ignore", "sum")
    assert train("--model", "mlp", *flags).summary["validation"]["accuracy"] >= 0.9
    assert train("--model", "linear", *flags).summary["validation"]["loss"] > 0.6  # Guessing gives ln 2.


def test_a_table_trains_alike_on_any_number_of_ranks(train, points):
    flags = ("--model", "mlp", "--hidden", "7,5,3", "--data", points, "--target", "sum", "--max-steps", 3)
    job = train(*flags, ranks=3)
    assert_same_losses(job, train(*flags))
    assert b"fc4.weight" in job.model


@needs_samples
@pytest.mark.parametrize("ranks", [None, 3])
def test_softmax_on_the_kaggle_sample_gives_the_reference_losses(train, ranks):
    flags = ("--optimizer", "sgd", "--lr", 0.5, "--val-split", 0, "--batch-size", 500, "--max-steps", 101)
    losses = train("--model", "softmax", "--data", KAGGLE, *flags, ranks=ranks).losses
    expected = {0: 2.302585, 1: 1.738751, 10: 0.618344, 100: 0.132814}
    assert {updates: losses[updates] for updates in expected} == pytest.approx(expected, abs=1e-4)


@needs_samples
@pytest.mark.parametrize("ranks", [None, 3])
def test_linear_on_the_taxi_trips_comes_within_a_percent_of_least_squares(train, ranks):
    flags = ("--target", "trip_duration", "--log-target", "--val-split", 0)
    score = train("--model", "linear", "--data", TAXI, *flags, ranks=ranks).summary["train"]
    assert score["count"] == 6494
    assert score["mse"] == pytest.approx(LEAST_SQUARES_ERROR, rel=0.01)


@pytest.mark.slow
def test_alexnet_trains_from_pixel_csv_on_eight_ranks(train, kaggle):
    flags = ("--batch-size", 8, "--max-steps", 2, "--optimizer", "sgd", "--lr", 0.01, "--no-eval")
    job = train("--model", "alexnet", "--data", kaggle, *flags, ranks=8)
    assert job.summary["ranks"] == 8
    assert job.losses == pytest.approx([2.3, 2.3], abs=0.1)
