"""A run is its network, its data and its settings. A flag that would have no effect is refused."""

import shutil

import pytest
from jobs import TEST_IMAGES, TRAIN_IMAGES
from saved import SAMPLES, json_lines, predictions, ringlet, summary_of, trained, write_flats

BRIEF = ("--model", "softmax", "--max-steps", 2)
RENT = ("--target", "rent", "--max-steps", 40)


def train_table(out, data, *flags):
    return ringlet("train", "--model", "linear", "--data", data, "--out", out, "--device", "cpu", *RENT, *flags)


def change_a_pixel(file, row):
    pixels = bytearray(file.read_bytes())
    pixels[16 + 784 * row] += 1
    file.write_bytes(pixels)


def test_one_changed_pixel_is_other_data_and_another_path_is_not(train, data, tmp_path):
    out = train(*BRIEF).out
    assert "is finished" in train(*BRIEF, "--out", out, "--data", shutil.copytree(data, tmp_path / "moved")).stdout
    change_a_pixel(data / TRAIN_IMAGES, 1)
    for steps in (2, 4):
        train(*BRIEF, "--out", out, "--max-steps", steps).assert_refused("other data")


def test_another_test_split_is_not_given_the_old_score_but_a_run_goes_on_with_it(train, data):
    out = train(*BRIEF).out
    change_a_pixel(data / TEST_IMAGES, 1)
    train(*BRIEF, "--out", out).assert_refused("scored on other data", "ringlet eval")
    assert "Resuming" in train(*BRIEF, "--out", out, "--max-steps", 3).stdout


def test_other_units_names_or_cells_are_other_data(tmp_path):
    flats = write_flats(tmp_path / "flats.csv")
    out, text = trained(tmp_path / "run", "linear", flats, *RENT), flats.read_text()
    header, *rows = text.splitlines()
    for changed in (
        "\n".join([header, *(f"{row}000" for row in rows)]),
        text.replace("north", "nord"),
        text.replace("area", "size"),
        text.replace("27,north", "27,centre", 1),
        "\n".join([f"floor,{header}", *(f"{i % 4},{row}" for i, row in enumerate(rows))]),
    ):
        flats.write_text(changed)
        train_table(out, flats).assert_refused("other data")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--lr", 0.5), "with lr 0.01, so 0.5 would have no effect"),
        (("--no-shuffle",), "shuffle"),
        (("--log-every", 2), "log_every"),
        (("--max-steps", 1), "past the end"),
    ],
)
def test_with_no_step_left_another_setting_is_refused(train, tmp_path, flags, words):
    shared = (*BRIEF, "--checkpoint-dir", tmp_path / "shared")
    first = train(*shared)
    train(*shared, *flags, "--out", first.out).assert_refused(words)
    elsewhere = train(*shared, *flags)
    elsewhere.assert_refused(words)
    assert not elsewhere.out.exists()


def test_fewer_epochs_than_a_checkpoint_has_are_refused(train, tmp_path):
    shared = ("--model", "softmax", "--checkpoint-dir", tmp_path / "shared")
    first = train(*shared, "--epochs", 3)
    train(*shared, "--epochs", 2).assert_refused("past the end")
    retry = train(*shared, "--epochs", 3)
    assert (retry.model, retry.summary["settings"]) == (first.model, first.summary["settings"])


def test_the_summary_has_every_change_of_settings_with_its_step(train):
    out = train(*BRIEF).out
    for steps, rate in ((3, 0.5), (4, 0.25)):
        train(*BRIEF, "--out", out, "--max-steps", steps, "--lr", rate)
    first, second = summary_of(out)["changes"]
    assert first.startswith("after step 2: ")
    assert "lr 0.01 to 0.5" in first
    assert second.startswith("after step 3: ")
    assert "lr 0.5 to 0.25" in second


def test_a_run_goes_on_only_with_the_init_that_it_began_with(train, tmp_path):
    one, other = (train(*BRIEF, "--lr", rate).out for rate in (0.1, 0.2))
    init = shutil.copy(one / "model.safetensors", tmp_path / "init.safetensors")
    out = train(*BRIEF, "--init", init).out
    train(*BRIEF, "--out", one, "--max-steps", 3, "--init", init).assert_refused("without --init")
    train(*BRIEF, "--out", out, "--max-steps", 3).assert_refused(f"with --init {init}")
    shutil.copy(other / "model.safetensors", init)
    train(*BRIEF, "--out", out, "--max-steps", 3, "--init", init).assert_refused(f"with --init {init}")
    init.unlink()
    assert "Resuming" in train(*BRIEF, "--out", out, "--max-steps", 3, "--init", init).stdout
    assert "Resuming" in train(*BRIEF, "--out", out, "--max-steps", 4, "--init", one / "model.safetensors").stdout


@pytest.mark.parametrize(
    "flags",
    [
        ("--hidden", 8),
        ("--dropout", 0.5),
        ("--eval-every", 1, "--no-eval"),
        ("--image-feature", "x"),
        ("--label-feature", "y"),
    ],
    ids=lambda flags: flags[0],
)
def test_a_flag_that_the_run_has_no_use_for_is_refused(train, flags):
    job = train(*BRIEF, *flags)
    job.assert_refused(flags[0])
    assert not job.out.exists()


def test_init_keeps_a_table_models_columns_and_encoding(tmp_path):
    flats = write_flats(tmp_path / "flats.csv")
    first = trained(tmp_path / "first", "linear", flats, *RENT)
    other = tmp_path / "other.csv"
    other.write_text("district,floor,rent,area\n" + "north,1,9000,300\ncentre,2,9900,400\neast,3,9500,350\n")
    flags = ("--init", first / "model.safetensors", "--lr", 0, "--val-split", 0)
    assert "taken as empty, in 1 training row" in train_table(tmp_path / "second", other, *flags).stdout
    assert train_table(tmp_path / "second", other, *flags, "--max-steps", 41).status == 0
    assert predictions(tmp_path / "second", flats) == predictions(first, flats)

    for unlike in (("--target", "floor"), ("--log-target",), ("--ignore", "area"), ("--keep", "floor")):
        train_table(tmp_path / "third", other, *flags, *unlike).assert_refused(unlike[0], "--init")


def test_a_table_run_of_format_1_is_scored_and_goes_on_with_all_its_columns(tmp_path):
    """The sample is 40 steps of this command, and has the names among its inputs."""
    out = shutil.copytree(SAMPLES / "table-run", tmp_path / "run")
    data = shutil.copy(SAMPLES / "tenants.csv", tmp_path)
    (score,) = json_lines("eval", out, "--data", data, "--json")
    assert score == pytest.approx({"split": "validation", **summary_of(out)["validation"]}, rel=1e-4)
    assert "is finished" in train_table(out, data).stdout

    header, *rows = (SAMPLES / "tenants.csv").read_text().splitlines()
    (tmp_path / "cents.csv").write_text("\n".join([header, *(f"{row}00" for row in rows)]))
    train_table(out, tmp_path / "cents.csv", "--max-steps", 41).assert_refused("other data")
    (tmp_path / "sorted.csv").write_text("\n".join([header, *sorted(rows, reverse=True)]))
    ringlet("eval", out, "--data", tmp_path / "sorted.csv", "--split", "validation").assert_refused("held out")

    for steps in (41, 42):
        assert f"Resuming after step {steps - 1}" in train_table(out, data, "--max-steps", steps).stdout


def test_a_model_is_not_run_as_another_network_of_its_name(train, data):
    model = train("--image-size", 4, "--max-steps", 1).out / "model.safetensors"
    model.write_bytes(model.read_bytes().replace(b"relu(", b"tanh(", 1))
    ringlet("eval", model, "--data", data).assert_refused("another network", "tanh")
