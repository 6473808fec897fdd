"""Writes NumPy files without NumPy, and tells whether two data sets give a network the same bytes."""

import functools
import io
import struct
import tempfile
import zipfile
from pathlib import Path

from jobs import BUILD, TEST_IMAGES, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, digits, idx, run
from records import write_files

# One step from zero weights adds up every pixel under its label, so equal models mean equal rows.
ONE_STEP = ("--model", "softmax", "--max-steps", 1, "--batch-size", 64, "--no-shuffle", "--threads", 1)
ONE_STEP += ("--optimizer", "sgd", "--lr", 0.1, "--val-split", 0, "--checkpoint-every", 0)
PACKINGS = {"u1": "B", "u2": "H", "i2": "h", "i4": "i", "i8": "q", "f2": "e", "f4": "f", "f8": "d"}

# Six digits at 14x14 in three classes, and six more to hold out, which are given the same labels.
LABELS = (0, 0, 1, 1, 1, 2)
SMALL = [bytes(digits()[0][16 + 784 * i + 56 * y + 2 * x] for y in range(14) for x in range(14)) for i in range(12)]
PIXELS, HELD = SMALL[:6], SMALL[6:]
FLAT, HELD_FLAT = b"".join(PIXELS), b"".join(HELD)


def tinted(pixels, planar=False):
    planes = [pixels, bytes(value // 2 for value in pixels), bytes(255 - value for value in pixels)]
    return b"".join(planes) if planar else bytes(value for pixel in zip(*planes, strict=True) for value in pixel)


def packed(values, kind):
    return struct.pack(f"{kind[0]}{len(values)}{PACKINGS[kind[1:]]}".replace("|", "<"), *values)


def npy(shape, values, kind="|u1", fortran=False):
    if kind[1] == "U":
        content = b"".join(text.ljust(int(kind[2:]), "\0").encode("utf-32-le") for text in values)
    else:
        content = values if kind == "|O" else packed(values, kind)
    header = f"{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {tuple(shape)}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + content


def npz(compression=zipfile.ZIP_DEFLATED, **arrays):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", array)
    return content.getvalue()


def what_it_learnt(job):
    """The weights, and the score on held-out rows if there are any."""
    assert job.status == 0, job.stderr
    return job.model[8 + struct.unpack_from("<Q", job.model)[0] :], job.summary.get("test")


@functools.cache
def learnt_from(pixels=FLAT, test=None, shape=(14, 14)):
    """From these bytes in IDX files."""
    files = {TRAIN_IMAGES: idx([6, *shape], pixels), TRAIN_LABELS: idx([6], LABELS)}
    if test:
        files |= {TEST_IMAGES: idx([6, *shape], test), TEST_LABELS: files[TRAIN_LABELS]}
    with tempfile.TemporaryDirectory() as scratch:
        data, out = write_files(Path(scratch, "data"), files), Path(scratch, "run")
        command = [BUILD / "ringlet", "train", "--device", "cpu", "--data", data, "--out", out, *ONE_STEP]
        return what_it_learnt(run(command, out))
