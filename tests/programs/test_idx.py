"""IDX sets as people keep them."""

import gzip
import shutil
import struct

import pytest
from arrays import FLAT, LABELS, learnt_from, packed, what_it_learnt
from jobs import BUILD, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, idx, run, write_digits

QUICK = ("--model", "softmax", "--max-steps", 2, "--batch-size", 40)
LAYOUTS = {
    "gzipped": lambda name: [f"{name}.gz"],
    "dotted": lambda name: [name.replace("-idx", ".idx")],
    "upper case": lambda name: [name.upper()],
    "torchvision": lambda name: [f"MNIST/raw/{name}", f"MNIST/raw/{name}.gz"],
    "kaggle": lambda name: [name.replace("-idx", ".idx"), f"{name}/{name}"],
    "a folder for each file": lambda name: [f"{name}/{name}"],
    "prefixed": lambda name: [f"emnist-digits-{name.replace('t10k', 'test')}.gz"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts_give_the_same_model(train, data, tmp_path, layout):
    folder = tmp_path / "other set"
    for file in data.iterdir():
        for name in LAYOUTS[layout](file.name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(gzip.compress(file.read_bytes()) if name.endswith(".gz") else file.read_bytes())
    (folder / f"._{TRAIN_IMAGES}").write_text("a resource fork")
    job, clean = train(*QUICK, "--data", folder), train(*QUICK)
    assert job.summary["test"] == clean.summary["test"]
    assert job.model == clean.model


def test_a_file_or_a_glob_picks_one_of_several_sets(train, data):
    clean = train(*QUICK)
    for file in list(data.iterdir()):
        shutil.copy(file, data / f"letters-{file.name}")
    train(*QUICK).assert_refused("several data sets", "letters-*")
    for path in (data / TRAIN_IMAGES, data / "letters-*"):
        assert train(*QUICK, "--data", path).model == clean.model


def test_the_size_the_channels_and_the_classes_come_from_the_files(train, tmp_path):
    (tmp_path / TRAIN_IMAGES).write_bytes(idx([600, 9, 14, 3], (i * 7 % 256 for i in range(600 * 9 * 14 * 3))))
    (tmp_path / TRAIN_LABELS).write_bytes(idx([600], struct.pack(">600i", *(i // 2 for i in range(600))), 0x0C))
    job = train("--data", tmp_path, "--max-steps", 1)
    assert "480 train, 120 validation; 9x14x3; 300 classes" in job.stdout
    assert job.losses[0] == pytest.approx(5.7, abs=0.1)


def test_qmnists_wide_labels_start_with_the_class(step_on):
    labels = packed([value for label in LABELS for value in (label, 4, 2578, 69, 37, 279260, 0, 0)], ">i4")
    files = {"q-train-images-idx3-ubyte": idx([6, 14, 14], FLAT), "q-train-labels-idx2-int": idx([6, 8], labels, 0x0C)}
    assert what_it_learnt(step_on(files)) == learnt_from()


@pytest.mark.parametrize(("amount", "held"), [(0.25, 25), (7, 7)])
def test_val_split_is_a_fraction_or_a_count(train, amount, held):
    job = train("--model", "softmax", "--epochs", 1, "--val-split", amount)
    assert job.summary["validation"]["count"] == held
    assert job.metrics()[0]["count"] == 100 - held
    assert job.summary["test"]["count"] == 30


def test_classes_that_training_lacks_can_be_declared_and_are_pointed_out(train, data):
    (data / TEST_LABELS).write_bytes(idx([30], [11] * 30))
    job = train(*QUICK, "--classes", 12)
    assert job.status == 0
    assert "no training row has the label 10, 11" in job.stdout


def test_job_systems_name_the_folders_in_the_environment(tmp_path):
    write_digits(tmp_path / "input" / "mnist", test=0)
    write_digits(tmp_path / "input" / "another")
    env = {"DATA_DIR": str(tmp_path / "input"), "RESULT_DIR": str(tmp_path / "results")}
    job = run(
        [BUILD / "ringlet", "train", "--model", "softmax", "--device", "cpu", "--MAX_STEPS=3"],
        tmp_path / "results",
        env=env,
    )
    assert job.summary["steps"] == 3
    assert job.summary["validation"]["count"] == 20
