"""Folders of images as people keep them."""

import math
import shutil
import struct

import pytest
from arrays import FLAT, HELD, HELD_FLAT, LABELS, PIXELS, learnt_from, packed, tinted, what_it_learnt
from records import SHARED, needs_samples, png, write_files, write_image_folders
from saved import close_to, predictions, ringlet, serving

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


def small_png(pixels, channels=1):
    return png(pixels, 14, 14, channels)


def by_class(encode=small_png, name="{label}/{row}.png", rows=PIXELS):
    return {name.format(label=LABELS[row], row=row): encode(pixels) for row, pixels in enumerate(rows)}


def drawn_in(ink):
    return lambda pixels: small_png(bytes(value for alpha in pixels for value in (ink, alpha)), 2)


def sixteen_bits(white):
    return lambda pixels: png(packed([round(value * white / 255) for value in pixels], ">u2"), 14, 14, bits=16)


def float_tiff(white):
    tags = {256: 14, 257: 14, 258: 32, 259: 1, 262: 1, 273: 8, 277: 1, 278: 14, 279: 784, 339: 3}
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in tags)
    start = b"II*\0" + struct.pack("<I", 8 + 784)
    return lambda pixels: start + packed([value * white / 255 for value in pixels], "<f4") + directory + bytes(4)


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (by_class(drawn_in(255)), ("--background", "black")),
        (by_class(sixteen_bits(65535)), ()),
        (by_class(sixteen_bits(4095)), ("--pixel-max", 4095)),
        (by_class(float_tiff(1), "{label}/{row}.tif"), ()),
        (by_class(float_tiff(255), "{label}/{row}.tif"), ()),
        (by_class(lambda pixels: b"P5 14 14 255\n" + pixels, "{label}/{row}.pgm"), ()),
        (by_class(lambda row: b"P5 14 14 1020\n" + packed([4 * one for one in row], ">u2"), "{label}/{row}.pgm"), ()),
        (by_class(name="{label}/a/b/c/d/e/f/g/h/{row}.png"), ()),
        (by_class(name="digits/{label}/{row}.png") | by_class(name="digits/digits/{label}/{row}.png"), ()),
        (by_class(name="class{label}_test/{row}.png"), ()),
        (by_class(name="{label}/{row}.png") | {"1/GT-1.csv": b"Filename;ClassId\n2.png;1\n"}, ()),
    ],
    ids=["ink", "16", "12", "float", "float 255", "pgm", "pgm 10", "deep", "nested copy", "split words", "annotated"],
)
def test_the_network_gets_the_same_bytes_however_the_images_were_saved(step_on, files, flags):
    assert what_it_learnt(step_on(files, *flags)) == learnt_from()


def test_one_colour_image_among_many_grey_ones_makes_the_set_colour(step_on):
    files = {f"a/{row}.png": small_png(PIXELS[0]) for row in range(200)}
    assert "14x14x3" in step_on(files | {"b/1.ppm": b"P6 14 14 255\n" + tinted(PIXELS[1])}).stdout


def test_transparent_ink_lies_on_white_in_training_predict_and_the_server(step_on, tmp_path):
    job = step_on(by_class(drawn_in(0)))
    assert what_it_learnt(job) == learnt_from(bytes(255 - value for value in FLAT))
    drawing, flat = drawn_in(0)(PIXELS[0]), small_png(bytes(255 - value for value in PIXELS[0]))
    first, second = predictions(job.out, write_files(tmp_path / "new", {"a.png": drawing, "b.png": flat}))
    assert first["probabilities"] == second["probabilities"]
    with serving(job.out) as server:
        assert server.predict(drawing, "image/png")[0]["probabilities"] == close_to(first["probabilities"])


def test_a_model_keeps_its_background_and_its_value_of_white(step_on, tmp_path):
    files = {"a.png": small_png(PIXELS[0]), "b.png": sixteen_bits(4095)(PIXELS[0]), "c.png": drawn_in(255)(PIXELS[0])}
    folder = write_files(tmp_path / "new", files)
    model = step_on(by_class(sixteen_bits(4095)), "--pixel-max", 4095, "--background", "black").out
    assert len({tuple(line["probabilities"]) for line in predictions(model, folder)}) == 1
    ringlet("predict", model, folder, "--background", "white").assert_refused("c.png", "transparent")


def test_a_dark_image_is_no_fault_in_a_set_that_fills_16_bits(step_on, tmp_path):
    dark = {"2/dark.png": sixteen_bits(4095)(PIXELS[0])}
    model = step_on(by_class(sixteen_bits(65535)) | dark).out
    assert len(predictions(model, write_files(tmp_path / "new", dark))) == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (by_class(drawn_in(255)), ["transparent", "--background"]),
        (by_class(sixteen_bits(4095)), ["from 0 to 4095", "--pixel-max"]),
        (by_class(float_tiff(-1), "{label}/{row}.tif"), ["negative"]),
        (by_class() | {"1/scan.dcm": bytes(200)}, ["scan.dcm", "not a JPEG"]),
        (by_class() | {"1/cut.pgm": b"P5 14 14 255\n" + bytes(100)}, ["cut.pgm", "cut short"]),
        (by_class() | by_class(name="more/{label}/new{row}.png"), ["second data set", "more"]),
        (by_class(name="a/{label}/{row}.png") | by_class(name="b/{label}/{row}.png"), ["several", "--classes 2"]),
        (by_class(name="train/{label}/{row}.png") | by_class(name="old_train/{label}/{row}.png"), ["several"]),
        (by_class() | {"caf\udce9/1.png": small_png(PIXELS[0])}, ["not UTF-8"]),
        ({"freight_train/1.png": GREY, "blood_test/1.png": GREY}, ["taken for splits"]),
        (by_class(name="{row}.png") | {"labels.csv": b"id,label\n0,a\n1,b\n2,a\n9,b\n"}, ["labels.csv:5", '"9"']),
        (by_class(name="{row}.png") | {"labels.csv": b"id,age,dx\n0,5,a\n1,6,b\n"}, ["--label-feature", '"dx"']),
        (by_class() | {"labels.csv": b"id,label\n0,a\n1,b\n2,a\n"}, ["different labels", "--label-feature"]),
    ],
)
def test_images_that_would_be_lost_merged_or_blank_are_refused(step_on, files, words):
    step_on(files).assert_refused(*words)


@pytest.mark.parametrize("flag", ["--pixel-max", "--image-feature", "--label-feature"])
def test_a_flag_that_has_no_effect_on_the_files_is_refused(step_on, train, flag):
    step_on(by_class(), flag, 16).assert_refused(flag)
    train(flag, 16).assert_refused(flag)


def test_eval_reads_a_set_as_training_did(step_on, tmp_path):
    dark = float_tiff(0.1)(HELD[0])
    files = by_class(float_tiff(1), "photos/{row}.tif") | {"photos/6.tif": dark}
    files["labels.csv"] = table_of(["id,label"], "{row},{label}") + b"\n6,2"
    job = ringlet("eval", step_on(files).out, "--data", write_files(tmp_path / "again", files), "--split", "train")
    assert " 7 " in job.stdout, job.stderr


def test_a_class_is_the_same_from_linux_and_from_macos(step_on):
    job = step_on({"train/un/1.png": GREY, "train/z\u00e9ro/1.png": GREY, "val/ze\u0301ro/1.png": png(b"x" * 784)})
    assert "2 train, 1 validation; 28x28x1; 2 classes" in job.stdout


def table_of(header, line):
    return "\n".join([*header, *(line.format(row=row, label=label) for row, label in enumerate(LABELS))]).encode()


FLAT_FOLDERS = by_class(name="train/{row}.png") | by_class(name="test/{row}.png")


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        (FLAT_FOLDERS | {"trainLabels.csv": table_of(["id,label"], "{row},c{label}")}, (), "6 unlabelled"),
        (FLAT_FOLDERS | {"labels.csv": table_of(["kind,photo"], "{label},00{row}")}, (), "6 unlabelled"),
        (FLAT_FOLDERS | {"train.txt": table_of([], "train/{row}.png {label}")}, (), "train.txt"),
        (
            by_class(name="images/{row}.png") | {"meta.csv": table_of([",file,age,dx"], "{row},{row}.png,3,{label}")},
            ("--label-feature", "dx"),
            'column "dx"',
        ),
    ],
)
def test_a_table_may_label_a_flat_folder(step_on, files, flags, said):
    job = step_on(files, *flags)
    assert what_it_learnt(job) == learnt_from()
    assert said in job.stdout


@pytest.mark.parametrize(
    "files",
    [
        by_class(name="train/n{label}/images/{row}.png")
        | by_class(name="test/images/t{row}.png", rows=HELD)
        | {"test/annotations.txt": table_of([], "t{row}.png\tn{label}\t18\t45"), "wnids.txt": b"n0\nn1\nn2\n"},
        by_class(name="Train/0000{label}/{row}.png")
        | by_class(name="Test/{row}.png", rows=HELD)
        | {"Test.csv": table_of(["Width,ClassId,Path"], "14,{label},Test/{row}.png")},
        by_class(name="images/a{row}.png")
        | by_class(name="images/b{row}.png", rows=HELD)
        | {"all.csv": table_of(["id,split,label"], "a{row},train,{label}\nb{row},test,{label}")},
    ],
    ids=["Tiny ImageNet", "GTSRB", "a column of splits"],
)
def test_a_table_may_label_the_test_images(step_on, files):
    assert what_it_learnt(step_on(files)) == learnt_from(test=HELD_FLAT)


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
