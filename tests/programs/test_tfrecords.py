"""TFRecord sets as people keep them, and as they get damaged."""

import gzip
import zlib

import pytest
from arrays import LABELS, PIXELS, learnt_from, packed, what_it_learnt
from records import (
    SHARED,
    digit_records,
    frame,
    header,
    needs_samples,
    png,
    raw_features,
    record,
    write_files,
    write_records,
)

QUICK = ("--model", "softmax", "--max-steps", 2, "--batch-size", 50, "--threads", 1)
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def assert_trains_as_idx_does(train, folder, *flags, **how):
    job, clean = train(*QUICK, "--data", folder, *flags, **how), train(*QUICK)
    assert job.losses == clean.losses
    assert job.summary["test"] == clean.summary["test"]
    return job


@pytest.mark.parametrize(
    ("features", "flags", "said"),
    [
        (lambda pixels, label: {**raw_features(pixels, label), "extra": 0.5}, [], 'feature "label"'),
        (lambda pixels, label: {"image_raw": pixels, "label": label}, [], "28x28x1"),
        (lambda pixels, label: raw_features(png(pixels), label), [], "28x28x1"),
        (lambda pixels, label: {"image": png(pixels), "class": label, "label": NAMES[label]}, [], "zero, one, two"),
        (lambda pixels, label: {"image/encoded": png(pixels), "image/class/label": label + 1}, [], "start at 1"),
        (
            lambda pixels, label: {"scan": png(pixels), "digit": float(label), "label": 77},
            ["--image-feature", "scan", "--label-feature", "digit"],
            'feature "digit"',
        ),
        (lambda pixels, label: {"image": pixels, "label": f"digit {label}"}, [], "digit 0, digit 1"),
    ],
)
def test_every_layout_of_features_trains_alike(train, tmp_path, features, flags, said):
    assert said in assert_trains_as_idx_does(train, write_records(tmp_path / "set", features), *flags).stdout


def test_shards_may_be_compressed_misnamed_empty_or_more_than_can_be_open(train, tmp_path):
    packings = [bytes, gzip.compress, zlib.compress]
    files = {f"Training/{row:03}.bin": packings[row % 3](one) for row, one in enumerate(digit_records("train"))}
    test = digit_records("test")
    files["TEST/part-00000-of-00002"] = gzip.compress(b"".join(test[:9])) + gzip.compress(b"".join(test[9:]))
    files["TEST/part-00001-of-00002"] = b""
    files |= {"README.txt": b"BMW", "Training/._000.bin": b"junk", "logs/events.out.tfevents.1": frame(b"event")}
    folder = write_files(tmp_path / "set", files)
    assert_trains_as_idx_does(train, folder, under=["prlimit", "--nofile=90"])


def test_a_lone_file_is_for_training_and_a_test_split_without_labels_is_set_aside(train, tmp_path):
    folder = write_records(tmp_path / "set")
    assert "24 train, 6 validation;" in train(*QUICK, "--data", folder / "test.tfrecords").stdout
    (folder / "test.tfrecords").write_bytes(b"".join(digit_records("test", lambda pixels, _: {"image_raw": pixels})))
    assert "80 train, 20 validation, 30 unlabelled" in train(*QUICK, "--data", folder).stdout


def test_less_usual_split_names_are_held_out_and_a_name_that_says_nothing_is_not_trained_on(train, tmp_path):
    names = ("myTrainingSet", "dev", "holdout", "more")
    folder = write_files(tmp_path / "set", {f"{name}.tfrec": b"".join(digit_records("train")) for name in names})
    said = train(*QUICK, "--data", folder, "--no-eval").stdout
    assert "100 train, 100 validation, 100 test" in said
    assert "more.tfrec, named for no split" in said


def small_records(image=lambda pixels: pixels, label=lambda number: number, **more):
    rows = zip(PIXELS, LABELS, strict=True)
    return b"".join(record({"image_raw": image(pixels), "label": label(number), **more}) for pixels, number in rows)


def test_missing_shards_are_refused_unless_a_glob_names_those_that_are_there(step_on):
    files = {"train-00001-of-00004": small_records()}
    step_on(files).assert_refused("1 of the 4 shards", "glob")
    assert what_it_learnt(step_on(files, path="train-*")) == learnt_from()


def fractions(pixels):
    return [value / 255 for value in pixels]


@pytest.mark.parametrize(
    "records",
    [
        small_records(lambda pixels: packed(fractions(pixels), "<f4")),
        small_records(lambda pixels: packed(fractions(pixels), "<f4"), height=14, width=14),
        small_records(lambda pixels: packed(pixels, "<f8"), height=14, width=14, depth=1),
        small_records(lambda pixels: packed(pixels, "<i4")),
        small_records(fractions),
        small_records(label=lambda number: packed([number], "<i8")),
    ],
    ids=["float32", "without depth", "float64", "int32", "FloatList", "raw label"],
)
def test_pixels_and_labels_may_be_wider_than_bytes(step_on, records):
    assert what_it_learnt(step_on({"digits.tfrecords": records})) == learnt_from()


def test_labels_that_are_bytes_or_have_two_names_are_refused(step_on):
    step_on({"a.tfrec": small_records(label=lambda number: bytes([number]))}).assert_refused("raw bytes")
    files = {"0.tfrec": small_records(class_name="cat"), "1.tfrec": small_records(class_name="dog")}
    step_on(files).assert_refused('"dog" here, and "cat" before', "--label-feature label")
    assert "12 train" in step_on(files, "--label-feature", "label").stdout


def test_sets_in_different_folders_are_joined_only_by_a_glob(train, tmp_path):
    for name in ("small", "large"):
        write_records(tmp_path / "sets" / name, lambda *row, name=name: {**raw_features(*row), "set": name})
    train(*QUICK, "--data", tmp_path / "sets").assert_refused("several data sets", "sets/large", "sets/small")
    assert "200 train, 60 test" in train(*QUICK, "--data", tmp_path / "sets/*/*.tfrecords").stdout


@pytest.mark.parametrize("length", [35615, 40056])
def test_a_plain_file_that_starts_like_a_compressed_one_is_read_as_plain(train, tmp_path, length):
    def padded(size):
        return record({**raw_features(bytes(784), 0), "padding": bytes(size)})

    first = padded(30000 + length + 16 - len(padded(30000)))
    assert first[:2] in (b"\x1f\x8b", b"\x78\x9c")
    folder = write_files(tmp_path / "set", {"digits": first + b"".join(digit_records("train"))})
    assert "101 train" in train(*QUICK, "--data", folder, "--val-split", 0).stdout


def changed(**features):
    return record({**raw_features(bytes(784), 1), **features})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda good: good + changed()[:5], ["record 100", "cut short within its header"]),
        (lambda good: good[:-1], ["record 99", "cut short"]),
        (lambda good: good[:-30] + b"!" + good[-29:], ["record 99", "checksum of its data"]),
        (lambda good: good + b"!" + changed()[1:], ["record 100", "checksum of its length"]),
        (lambda good: gzip.compress(good)[:-3], ["record 100", "cut short"]),
        (lambda good: zlib.compress(good)[:-4] + bytes(4), ["damaged"]),
        (lambda good: good + header(2**63), ["record 100", "limit of 256 MiB"]),
        (lambda good: good + frame(b"\xff\xff"), ["record 100", "not a tf.train.Example"]),
        (lambda good: good + changed(label=-1), ["record 100", "label -1"]),
        (lambda good: good + changed(label=2**40), ["record 100", "out of range"]),
        (lambda good: good + changed(label="seven"), ["record 100", '"label"', "whole number"]),
        (lambda good: good + changed(image_raw=bytes(783)), ["record 100", "783 bytes", "28x28x1"]),
        (lambda good: good + changed(height=2**62), ["record 100", "limits"]),
        (lambda good: good + record({"image_raw": bytes(784)}), ["record 100", 'no feature "label"']),
        (lambda good: record({"scan": b"", "digit": 1}), ['"digit", "scan"', "--image-feature"]),
        (lambda good: record({"image_raw": bytes(784)}), ["no label", "--label-feature"]),
        (lambda good: b"", ["empty"]),
        (lambda good: b"<!DOCTYPE html><title>403</title>", ["web page"]),
    ],
)
def test_a_damaged_file_is_named_with_its_record(train, tmp_path, damage, words):
    file = write_records(tmp_path / "set") / "train.tfrecords"
    file.write_bytes(damage(file.read_bytes()))
    train(*QUICK, "--data", file.parent).assert_refused("train.tfrecords", *words)


def test_a_broken_image_ends_all_ranks_or_is_skipped_if_asked(train, tmp_path):
    file = (
        write_records(tmp_path / "set", lambda pixels, label: {"image": png(pixels), "class": label})
        / "train.tfrecords"
    )
    file.write_bytes(file.read_bytes() + record({"image": png(bytes(784))[:50], "class": 1}))
    flags = ("--model", "softmax", "--epochs", 1, "--data", file.parent)
    train(*flags, ranks=3).assert_refused("train.tfrecords: record 100", "damaged")
    assert "100 train" in train(*flags, "--skip-bad-images", ranks=3).stdout


@needs_samples
@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_softmax_on_the_sample_records_has_the_reference_losses(train, ranks):
    job = train(
        *("--model", "softmax", "--data", SHARED / "mnist-tfrecords", "--optimizer", "sgd", "--lr", 0.5),
        *("--val-split", 0, "--batch-size", 500, "--max-steps", 101, "--eval-every", 100),
        ranks=ranks,
    )
    losses = [job.losses[updates] for updates in (0, 1, 10, 100)]
    assert losses == pytest.approx([2.302585, 1.742793, 0.621569, 0.159856], abs=1e-4)
