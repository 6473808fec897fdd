"""Training from pixel CSV files and tables. tests/unit has the dialects and most messages."""

import gzip
import random

import pytest
from arrays import HELD, HELD_FLAT, LABELS, PIXELS, learnt_from, tinted, what_it_learnt
from jobs import assert_same_losses
from records import SHARED, digit_rows, needs_samples
from saved import output, predictions, ringlet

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


def small_csv(cell=str, separator=",", rows=PIXELS):
    return "".join(separator.join([str(LABELS[i]), *map(cell, row)]) + "\n" for i, row in enumerate(rows)).encode()


SMALL, OTHER = small_csv(), small_csv(rows=HELD)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (small_csv(lambda value: f"{value / 255:.6e}"), ()),
        (small_csv("{:4}".format, " "), ()),
        (small_csv(lambda value: str(value * 16)), ("--pixel-max", 4080)),
    ],
    ids=["fractions", "aligned", "12 bits"],
)
def test_pixels_as_numpy_savetxt_writes_them_are_the_same_bytes(step_on, text, flags):
    assert what_it_learnt(step_on({"rows.txt": text}, *flags, path="rows.txt")) == learnt_from()


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ({"signs_train/signs_train.csv": SMALL, "signs_test/signs_test.csv": OTHER}, "a copy of"),
        ({"signs_train (1).csv": SMALL}, "(1).csv, a copy of"),
        ({"full.csv": SMALL + OTHER}, "full.csv, named for no split"),
    ],
)
def test_copies_and_files_named_for_no_split_are_not_trained_on(step_on, others, said):
    job = step_on({"signs_train.csv": SMALL, "signs_test.csv": OTHER, **others})
    assert what_it_learnt(job) == learnt_from(test=HELD_FLAT)
    assert said in job.stdout


@pytest.mark.parametrize(
    "names",
    [
        ("emnist-digits-train.csv", "emnist-letters-train.csv"),
        ("cifar10_train.csv", "cifar100_train.csv"),
        ("train.csv", "train (1).csv"),
        ("train.csv", "old/train.csv"),
        ("iris.csv", "wine.csv"),
    ],
)
def test_two_sets_in_one_folder_are_refused_and_a_glob_picks_one(step_on, names):
    files = dict(zip(names, (SMALL, OTHER), strict=True))
    step_on(files).assert_refused("several data sets", *names)
    assert what_it_learnt(step_on(files, path=names[0] + "*")) == learnt_from()


@pytest.mark.parametrize("planar", [False, True])
def test_colours_may_be_in_planes_or_pixel_by_pixel(step_on, planar):
    slopes = [bytes(10 * (i // 14) + 9 * row + i % 14 for i in range(196)) for row in range(6)]
    text = small_csv(rows=[tinted(pixels, planar) for pixels in slopes])
    assert what_it_learnt(step_on({"rows.csv": text})) == learnt_from(tinted(b"".join(slopes)), shape=(14, 14, 3))


def test_a_glob_does_not_slip_the_full_set_in_beside_the_training_file(step_on):
    step_on({"train.csv": OTHER, "full.csv": SMALL}, path="*.csv").assert_refused("full.csv says no split")


def test_pixels_may_be_in_one_cell_and_a_column_may_name_the_split(step_on):
    splits = {"PrivateTest": HELD, "Training": PIXELS, "PublicTest": [bytes(196)]}
    rows = [(LABELS[i], " ".join(map(str, row)), usage) for usage in splits for i, row in enumerate(splits[usage])]
    text = "emotion,pixels,Usage\n" + "".join(f"{label},{cell},{usage}\n" for label, cell, usage in rows)
    job = step_on({"fer2013.csv": text.encode()})
    assert what_it_learnt(job) == learnt_from(test=HELD_FLAT)
    assert job.summary["validation"]["count"] == 1


def test_a_submission_keeps_the_ids_of_pixel_rows_as_written(step_on, tmp_path):
    model = step_on({"train.csv": SMALL}).out
    rows = [["id", *(f"pixel{i}" for i in range(196))], ["007", *PIXELS[0]], ["25", *PIXELS[1]]]
    lines = output("predict", model, write_csv(tmp_path / "test.csv", rows), "--format", "kaggle").splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "007", "25"]


def test_an_identifier_stays_out_of_the_model_unless_it_is_kept(train, tmp_path):
    rows = [["email", "size", "price"], *([f"user{i}@example.org", i % 7, i % 5] for i in range(40))]
    flags = ("--model", "linear", "--max-steps", 1, "--target", "price", "--data", write_csv(tmp_path / "t.csv", rows))
    assert b"example.org" not in train(*flags).model
    assert b"example.org" in train(*flags, "--keep", "email").model


@pytest.mark.parametrize(("colours", "words"), [("01", "training never saw"), (["", ""], "empty in every row")])
def test_a_column_that_is_wholly_unknown_or_empty_is_refused_unless_ignored(train, points, tmp_path, colours, words):
    model = train("--model", "linear", "--data", points, "--target", "sum", "--ignore", "side", "--max-steps", 1).out
    new = write_csv(tmp_path / "new.csv", [["x", "y", "colour"], *([1, 2, colour] for colour in colours)])
    ringlet("predict", model, new).assert_refused('"colour"', words, "--ignore")
    assert len(predictions(model, new, "--ignore", "colour")) == 2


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
