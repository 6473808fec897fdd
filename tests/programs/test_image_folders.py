"""Folders of images as people keep them."""

import math
import shutil

import pytest
from records import SHARED, needs_samples, png, write_files, write_image_folders

# One batch holds every row, so their order does not matter.
QUICK = ("--model", "softmax", "--max-steps", 2, "--batch-size", 100, "--threads", 1)
GREY = png(bytes(784))


@pytest.mark.parametrize("splits", [("train", "test"), ("archive/seg_train/seg_train", "archive/Testing")])
def test_folders_train_as_the_same_digits_in_idx_do_whatever_lies_among_them(train, tmp_path, splits):
    folder = write_image_folders(tmp_path / "set", *splits)
    strays = ["digit 1/.hidden.png", "digit 1/Thumbs.db", ".ipynb_checkpoints/1.png", "notes/todo.txt", "LICENSE"]
    write_files(folder / splits[0], dict.fromkeys(strays, b"junk"))
    write_files(folder, {"__MACOSX/train/digit 1/1.png": b"junk", "labels.csv": b"a,b\n1,2\n", "preview.png": GREY})
    (folder / splits[0] / "digit 7" / "0.png").rename(folder / splits[0] / "digit 7" / "no extension")
    (folder / splits[0] / "digit 2" / "loop").symlink_to("..")
    job, clean = train(*QUICK, "--data", folder), train(*QUICK)
    assert job.losses == pytest.approx(clean.losses, abs=1e-5)
    assert job.summary["test"] == pytest.approx(clean.summary["test"], abs=1e-5)


def test_classes_are_matched_by_name_where_a_split_lacks_some(train, tmp_path):
    dark, light = png(bytes([0, 255] * 392)), png(bytes([255, 0] * 392))
    folder = write_files(tmp_path / "set", {"train/a/1.png": dark, "train/b/1.png": light, "val/b/1.png": light})
    assert train(*QUICK, "--data", folder).summary["validation"]["accuracy"] == 1
    write_files(folder, {"val/c/1.png": light})
    train(*QUICK, "--data", folder, ranks=2).assert_refused("val/c/1.png", 'unknown class "c"', "a, b")


def test_a_class_may_be_called_train(train, tmp_path):
    folder = write_files(tmp_path / "set", {f"{name}/1.png": GREY for name in ("train", "bus", "Car")})
    assert "Car, bus, train" in train(*QUICK, "--data", folder, "--val-split", 0).stdout


@pytest.mark.parametrize("place", ["test", "test/unknown"])
def test_test_images_without_classes_are_set_aside(train, tmp_path, place):
    folder = write_files(write_image_folders(tmp_path / "set", test=None), {f"{place}/1.png": GREY})
    assert "80 train, 20 validation, 1 unlabelled" in train(*QUICK, "--data", folder).stdout


def test_mixed_sizes_and_colours_are_brought_to_one_shape(train, tmp_path):
    folder = write_files(tmp_path / "set", {"a/1.png": GREY, "b/1.png": png(bytes(5 * 9 * 4), 5, 9, 4)})
    flags = (*QUICK, "--data", folder, "--val-split", 0)
    assert "all are resized to 64x64" in train(*flags).stdout
    assert "20x20x3" in train(*flags, "--image-size", 20).stdout


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a/1.png": GREY, "b/1.png": GREY[:60]}, ["b/1.png", "cut short"]),
        ({"a/1.png": GREY, "b/1.jpg": b""}, ["b/1.jpg", "empty"]),
        ({"a/1.png": GREY, "b/1.jpg": b"<html>"}, ["b/1.jpg", "web page"]),
        ({"a/1.png": GREY, "b/1.png": png(bytes(784), 30000, 30000)}, ["b/1.png", "30000x30000", "limit"]),
        ({"1.png": GREY, "2.png": GREY}, ["no labels", "each class needs a folder"]),
        ({"a/1.png": GREY}, ["only one class"]),
        ({"test/a/1.png": GREY, "val/a/1.png": GREY}, ["nothing to train on"]),
        ({"a/notes.txt": b"none yet"}, ["no data found"]),
    ],
)
def test_what_is_wrong_with_a_folder_is_named(train, tmp_path, files, words):
    train(*QUICK, "--data", write_files(tmp_path / "set", files), "--val-split", 0).assert_refused(*words)


def test_a_model_for_tables_refuses_images(train):
    train("--model", "linear", "--target", "label").assert_refused("IDX files", "for tables")


@needs_samples
def test_the_sample_photos_train_with_a_cut_one_skipped(train, tmp_path):
    folder = shutil.copytree(SHARED / "flower-folders", tmp_path / "set", copy_function=shutil.copyfile)
    photo = next((folder / "roses").glob("*.jpg"))
    photo.write_bytes(photo.read_bytes()[:-2000])
    flags = ("--model", "flowers", "--image-size", 32, "--max-steps", 1, "--val-split", 0, "--data", folder)
    train(*flags).assert_refused(photo.name, "cut short")
    job = train(*flags, "--skip-bad-images")
    assert "19 train; 32x32x3" in job.stdout
    assert job.losses[0] == pytest.approx(math.log(5), abs=0.05)
    assert job.stderr == ""
