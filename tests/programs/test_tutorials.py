"""The configs in examples/ run, and reach the figures in docs/training.md."""

import math

import pytest
from jobs import ROOT, assert_same_losses
from records import SHARED, digit_rows, needs_samples, write_image_folders, write_records

EXAMPLES = ROOT / "examples"


def write_csv(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def write_kaggle(path):
    rows = ([label, *pixels] for pixels, label in digit_rows("train"))
    return write_csv(path.with_suffix(".csv"), [["label", *(f"pixel{i}" for i in range(784))], *rows])


def write_trips(path):
    rows = ([i % 7, "YN"[i % 2], 60 + 100 * (i % 7)] for i in range(40))
    return write_csv(path.with_suffix(".csv"), [["trip_distance", "flag", "trip_duration"], *rows])


JOBS = {
    "sagemaker": (write_records, []),
    "kaggle": (write_kaggle, ["--image-size", 63, "--batch-size", 2, "--no-eval", "--checkpoint-every", 0]),
    "watson": (lambda path: ROOT / "data" / "mnist", []),
    "tpu-flowers": (lambda path: write_image_folders(path, test=None), ["--image-size", 16]),
    "azure": (write_trips, []),
}


@pytest.mark.parametrize(
    "name", ["sagemaker", pytest.param("kaggle", marks=pytest.mark.slow), "watson", "tpu-flowers", "azure"]
)
def test_each_config_trains(train, tmp_path, name):
    write, flags = JOBS[name]
    job = train("--config", EXAMPLES / f"{name}.toml", "--data", write(tmp_path / "set"), "--max-steps", 1, *flags)
    assert len(job.losses) == 1
    assert f'model = "{job.summary["settings"]["model"]}"' in (EXAMPLES / f"{name}.toml").read_text()


@pytest.mark.slow
def test_softmax_on_all_of_mnist_scores_92_percent(train):
    job = train("--config", EXAMPLES / "watson.toml", "--data", ROOT / "data" / "mnist")
    assert (job.summary["steps"], job.summary["validation"]["count"]) == (1000, 5000)
    assert 0.918 <= job.summary["test"]["accuracy"] <= 0.925


@needs_samples
def test_the_first_loss_on_the_flowers_is_near_ln_5_on_any_number_of_ranks(train):
    flags = ("--model", "flowers", "--image-size", 32, "--data", SHARED / "flowers", "--max-steps", 1, "--no-eval")
    alone = train(*flags)
    assert "daisy, dandelion, roses, sunflowers, tulips" in alone.stdout
    assert alone.losses[0] == pytest.approx(math.log(5), abs=0.05)
    assert_same_losses(train(*flags, ranks=3), alone)


@pytest.mark.slow
@needs_samples
def test_flowers_at_64_pixels_reaches_55_percent(train):
    job = train("--model", "flowers", "--image-size", 64, "--data", SHARED / "flowers")
    assert len(job.metrics("validation")) <= 15
    assert job.summary["validation"]["accuracy"] >= 0.55
