"""NumPy files, CIFAR, and the way in from Parquet."""

import json
import pickle
import re
import struct
import subprocess
import sys
import zipfile

import pytest
from arrays import FLAT, HELD, HELD_FLAT, LABELS, PIXELS, learnt_from, npy, npz, tinted, what_it_learnt
from jobs import ROOT
from records import png, write_files
from saved import predictions

X, T, Y = npy([6, 14, 14], FLAT), npy([6, 14, 14], HELD_FLAT), npy([6], LABELS, "<i8")
TRANSPOSED = bytes(PIXELS[row][14 * y + x] for x in range(14) for y in range(14) for row in range(6))


@pytest.mark.parametrize(
    "files",
    [
        {"mnist.npz": npz(x_train=X, y_train=Y, x_test=T, y_test=Y)},
        {"a.npz": npz(zipfile.ZIP_STORED, Xtrain=X, ytrain=npy([6], LABELS, ">i2"), Xtest=T, ytest=npy([6], LABELS))},
        {"a.npz": npz(train_images=X, train_labels=npy([6, 1], LABELS), test_images=T, test_labels=Y, ids=Y)},
        {"X_train.npy": X, "y_train.npy": Y, "X_test.npy": T, "y_test.npy": Y},
        {
            f"k-{split}-{role}.npz": npz(arr_0=array)
            for split, images in (("train", X), ("test", T))
            for role, array in (("imgs", images), ("labels", Y))
        },
        {"train.npz": npz(arr_0=X, arr_1=Y), "test.npz": npz(images=T, labels=Y)},
    ],
    ids=["Keras", "stored", "MedMNIST", "npy", "KMNIST", "unnamed"],
)
def test_arrays_are_known_by_their_usual_names(step_on, files):
    assert what_it_learnt(step_on(files)) == learnt_from(test=HELD_FLAT)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (npy([6, 196], [value / 255 for value in FLAT], "<f2"), npy([6], LABELS, "<f8")),
        (npy([6, 1, 14, 14], FLAT, "<f4"), npy([6, 3], [label == c for label in LABELS for c in range(3)], "<f4")),
        (npy([6, 14, 14], TRANSPOSED, fortran=True), npy([6], ["abé"[label] for label in LABELS], "<U4")),
    ],
    ids=["flat fractions", "one-hot", "Fortran and text"],
)
def test_arrays_of_any_type_and_order_give_the_same_bytes(step_on, x, y):
    assert what_it_learnt(step_on({"a.npz": npz(x=x, y=y)})) == learnt_from()


@pytest.mark.parametrize("planar", [False, True])
def test_channels_may_come_first_or_last(step_on, planar):
    x = npy([6, 3, 14, 14] if planar else [6, 14, 14, 3], b"".join(tinted(pixels, planar) for pixels in PIXELS))
    assert what_it_learnt(step_on({"a.npz": npz(x=x, y=Y)})) == learnt_from(tinted(FLAT), shape=(14, 14, 3))


def test_classes_may_be_named_and_one_image_may_be_predicted(step_on, tmp_path):
    model = step_on({"a.npz": npz(x=X, y=Y, class_names=npy([4], ["zero", "one", "two", "more"], "<U4"))}).out
    write_files(tmp_path, {"all.npy": X, "one.npy": npy([14, 14], PIXELS[5])})
    lines = predictions(model, tmp_path / "all.npy", tmp_path / "one.npy")
    assert len(lines) == 7
    assert len(lines[6]["probabilities"]) == 4
    assert lines[6]["probabilities"] == pytest.approx(lines[5]["probabilities"])
    assert lines[6]["name"] == ["zero", "one", "two"][lines[6]["class"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npz(x=X, y=Y)[:-30], ["cut short"]),
        (npz(zipfile.ZIP_STORED, x=X, y=Y).replace(PIXELS[5], PIXELS[4]), ["x", "damaged"]),
        (npz(x=X[:-1], y=Y), ["cut short", "1176"]),
        (npz(x=npy([2**40, 14, 14], b""), y=Y), ["limit"]),
        (npz(x=X, y=npy([6], pickle.dumps(LABELS), "|O")), ["objects"]),
        (npz(x=X, y=npy([5], LABELS[:5])), ["6 images", "5 labels"]),
        (npz(x=X, digits=Y), ["no labels", '"digits"']),
        (npz(x=X, x_noisy=X, y=Y), ["cannot tell", '"x_noisy"']),
        (npz(x=npy([6, 196], [value - 33 for value in FLAT], "<f4"), y=Y), ["from -33", "negative"]),
        (npz(x=npy([6, 196], [16 * value for value in FLAT], "<u2"), y=Y), ["dim", "--pixel-max"]),
        (npz(x=npy([6, 12], FLAT[:72]), y=Y), ["[6, 12]", "--model linear"]),
    ],
    ids=range(11),
)
def test_what_is_wrong_with_an_array_is_named(step_on, content, words):
    step_on({"a.npz": content}).assert_refused("a.npz", *words)


def test_a_table_of_arrays_trains_as_its_csv_does(train, tmp_path):
    rows = [(i / 7, i % 3, 0.3 * i) for i in range(20)]
    x, y = npy([20, 2], [cell for row in rows for cell in row[:2]], "<f8"), npy([20], [row[2] for row in rows], "<f8")
    text = "x0,x1,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    write_files(tmp_path, {"t.npz": npz(X=x, y=y), "t.csv": text.encode(), "new.npy": x})
    flags = ("--model", "linear", "--max-steps", 2, "--data")
    job = train(*flags, tmp_path / "t.npz")
    assert what_it_learnt(job) == what_it_learnt(train(*flags, tmp_path / "t.csv", "--target", "y"))
    assert len(predictions(job.out, tmp_path / "new.npy")) == 20


def test_numpy_itself_writes_what_is_read(step_on, tmp_path):
    numpy = pytest.importorskip("numpy")
    x = numpy.frombuffer(FLAT, numpy.uint8).reshape(6, 14, 14)
    numpy.savez_compressed(tmp_path / "a.npz", x=numpy.asfortranarray(x / 255), y=LABELS, notes=numpy.array({}))
    assert what_it_learnt(step_on({"a.npz": (tmp_path / "a.npz").read_bytes()})) == learnt_from()


LARGE = [(pixels * 6)[:1024] for pixels in PIXELS + HELD]
PLANES = [tinted(pixels, planar=True) for pixels in LARGE]
BATCHES = {**{f"data_batch_{i + 1}": [i] for i in range(4)}, "data_batch_5": [4, 5], "test_batch": range(6, 12)}
HALVES = {"train": range(6), "test": range(6, 12)}
NAMES = ["airplane", "car", "bird"]


def binary(rows, coarse=b""):
    return b"".join(coarse + bytes([LABELS[row % 6]]) + PLANES[row] for row in rows)


def python_2_pickle(**items):
    """As cPickle wrote them, with an array for the bytes."""

    def text(value):
        return b"U" + bytes([len(value)]) + value.encode() + b"q\1"

    def item(value):
        if isinstance(value, bytes):
            start = b"cnumpy.core.multiarray\n_reconstruct\nK\0\x85U\1b\x87R(K\1\x89T"
            return start + struct.pack("<I", len(value)) + value + b"tb"
        cells = b"".join(text(one) if isinstance(one, str) else b"K" + bytes([one]) for one in value)
        return b"]q\2" + (cells + b"a" if len(value) == 1 else b"(" + cells + b"e")

    return b"\x80\2}q\1(" + b"".join(text(key) + item(value) for key, value in items.items()) + b"u."


def pickled(rows, key="labels", **more):
    return python_2_pickle(
        **more, **{key: [LABELS[row % 6] for row in rows]}, data=b"".join(PLANES[row] for row in rows)
    )


CIFAR_10 = {f"{name}.bin": binary(rows) for name, rows in BATCHES.items()}
CIFAR_100 = {f"{name}.bin": binary(rows, b"\1") for name, rows in HALVES.items()}


@pytest.mark.parametrize(
    "files",
    [
        CIFAR_10 | {"batches.meta.txt": "\n".join(NAMES).encode()},
        {name: pickled(rows) for name, rows in BATCHES.items()} | {"batches.meta": python_2_pickle(label_names=NAMES)},
        CIFAR_100 | {"fine_label_names.txt": "\n".join(NAMES).encode()},
        {name: pickled(rows, "fine_labels", coarse_labels=[1] * 6) for name, rows in HALVES.items()}
        | {"meta": pickle.dumps({"fine_label_names": NAMES, "coarse_label_names": ["a", "b"]})},
    ],
    ids=["10 binary", "10 Python", "100 binary", "100 Python"],
)
def test_cifar_is_read_in_every_published_form(step_on, files):
    job = step_on(files)
    assert what_it_learnt(job) == learnt_from(tinted(b"".join(LARGE[:6])), tinted(b"".join(LARGE[6:])), (32, 32, 3))
    assert "airplane, car, bird" in job.stdout


def test_cifar_100_has_coarse_labels_too(step_on):
    files = CIFAR_100 | {"fine_label_names.txt": b"a b c", "coarse_label_names.txt": b"fish\ntrees\n"}
    said = step_on(files, "--label-feature", "coarse_label").stdout
    assert "2 classes: fish, trees" in said
    assert "no training row has the label fish" in said


def test_cifar_that_is_not_whole_is_refused(step_on):
    step_on(CIFAR_10 | {"test_batch.bin": binary([0])[:-1]}).assert_refused("test_batch.bin", "cut short")
    step_on({"data_batch_1.bin": binary(range(6))}).assert_refused("only 1 of CIFAR-10's 5")
    step_on({"data_batch_1": pickled([0])[:-9]}, path="data_batch_1").assert_refused("cut short")


def test_nothing_in_a_pickle_is_run(step_on, tmp_path):
    path = str(tmp_path / "made").encode()
    call = b"\x80\2cos\nmkdir\nX" + struct.pack("<I", len(path)) + path + b"\x85R."
    step_on({"data_batch_1": call}, path="data_batch_1").assert_refused("data_batch_1")
    assert not (tmp_path / "made").exists()


def test_parquet_is_refused_by_name(step_on):
    step_on({"data/train-00000-of-00001.parquet": b"PAR1"}).assert_refused("Parquet", "docs/data.md", ".npz")


def test_the_recipe_in_the_docs_turns_parquet_into_npz(step_on, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    names = {"info": {"features": {"label": {"names": ["zero", "one", "two"], "_type": "ClassLabel"}}}}
    images = [{"bytes": png(pixels, 14, 14), "path": None} for pixels in PIXELS + HELD]
    table = arrow.table({"image": images, "label": LABELS * 2}, metadata={"huggingface": json.dumps(names)})
    (tmp_path / "set" / "data").mkdir(parents=True)
    for name, rows in {"train-0-of-2": table[:4], "train-1-of-2": table[4:6], "test-0-of-1": table[6:]}.items():
        parquet.write_table(rows, tmp_path / "set" / "data" / f"{name}.parquet", compression="zstd")
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "data.md").read_text(), re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", recipe, tmp_path / "set", tmp_path / "set.npz"], check=True)
    job = step_on({"set.npz": (tmp_path / "set.npz").read_bytes()})
    assert what_it_learnt(job) == learnt_from(test=HELD_FLAT)
    assert "zero, one, two" in job.stdout
