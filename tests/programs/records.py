"""Writes TFRecord files and folders of PNG files, independently of the program's own code."""

import functools
import struct
import zlib

import pytest
from jobs import ROOT, digits

SHARED = ROOT.parent / "shared" / "data"
needs_samples = pytest.mark.skipif(not SHARED.is_dir(), reason="the sample data in ../shared/data is not there")


@functools.cache
def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


def masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc = crc >> 8 ^ crc_of_byte((crc ^ byte) & 0xFF)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


@functools.cache
def frame(payload):
    return header(len(payload)) + payload + masked_crc(payload)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    if isinstance(value, int):
        return field(3, field(1, varint(value)))
    if isinstance(value, float | list):
        floats = value if isinstance(value, list) else [value]
        return field(2, field(1, struct.pack(f"<{len(floats)}f", *floats)))
    return field(1, field(1, value.encode() if isinstance(value, str) else value))


def record(features):
    entries = (field(1, field(1, name.encode()) + field(2, feature(value))) for name, value in features.items())
    return frame(field(1, b"".join(entries)))


def png(pixels, height=28, width=28, channels=1, bits=8):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    row = width * channels * bits // 8
    rows = b"".join(b"\0" + pixels[first : first + row] for first in range(0, len(pixels), row))
    description = struct.pack(">IIBBBBB", width, height, bits, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", description) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    )


def digit_rows(split):
    """The pixels and labels that jobs.write_digits gives this split."""
    pixels, labels = digits()
    rows = range(100) if split == "train" else range(100, 130)
    return [(pixels[16 + row * 784 : 16 + (row + 1) * 784], labels[8 + row]) for row in rows]


def raw_features(pixels, label):
    return {"height": 28, "width": 28, "depth": 1, "label": label, "image_raw": pixels}


def digit_records(split, features=raw_features):
    return [record(features(*row)) for row in digit_rows(split)]


def write_files(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_records(folder, features=raw_features):
    return write_files(
        folder, {f"{split}.tfrecords": b"".join(digit_records(split, features)) for split in ("train", "test")}
    )


def write_image_folders(folder, train="train", test="test"):
    for split, name in (("train", train), ("test", test)):
        rows = enumerate(digit_rows(split) if name is not None else [])
        write_files(folder / (name or ""), {f"digit {label}/{row}.png": png(pixels) for row, (pixels, label) in rows})
    return folder
