"""Runs the commands that follow training, and makes the models and inputs that they take."""

import contextlib
import functools
import http.client
import json
import math
import re
import struct
import subprocess

import pytest
from jobs import BUILD, ENVIRONMENT, ROOT, digits, run

SAMPLES = ROOT / "tests" / "samples" / "v1"
SOFTMAX = SAMPLES / "run"
needs_images = pytest.mark.skipif(not (BUILD / "lib/libringlet_vips.so").exists(), reason="built without libvips")


def ringlet(*arguments, cwd=None, env=None):
    return run([BUILD / "ringlet", *arguments], None, cwd=cwd, env=env)


def output(*arguments, **options):
    job = ringlet(*arguments, **options)
    assert job.status == 0, job.stderr
    return job.stdout


def json_lines(*arguments, **options):
    return [json.loads(line) for line in output(*arguments, **options).splitlines()]


def predictions(model, *arguments):
    return json_lines("predict", model, *arguments, "--format", "jsonl", "--device", "cpu")


def trained(out, model, data, *flags):
    output("train", "--model", model, "--data", data, "--out", out, "--device", "cpu", *flags)
    return out


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def digit(index):
    return digits()[0][16 + 784 * index : 16 + 784 * (index + 1)]


def fractions(pixels):
    return [pixel / 255 for pixel in pixels]


def write_pixel_csv(path, rows, labelled=True):
    lines = [["label"] * labelled + [f"pixel{i}" for i in range(784)]]
    lines += [[digits()[1][8 + row]] * labelled + list(digit(row)) for row in rows]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def write_flats(path):
    """A table whose rent is 1000 + 20 * area, and 500 more in the centre."""
    flats = [(20 + 7 * i % 61, ("centre", "north", "<b>south</b>")[i % 3]) for i in range(150)]
    lines = [f"{area},{district},{1000 + 20 * area + 500 * (district == 'centre')}\n" for area, district in flats]
    path.write_text("area,district,rent\n" + "".join(lines))
    return path


def split_model(path):
    data = path.read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    return json.loads(data[8 : 8 + length]), data[8 + length :]


def softmax_with(path, **metadata):
    """The sample model, with some of its metadata replaced."""
    header, weights = split_model(SOFTMAX / "model.safetensors")
    header["__metadata__"].update(metadata)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + weights)
    return path


@functools.cache
def expected_probabilities(index):
    """What the sample model must say of a test digit, worked out from its file alone."""
    numbers = struct.unpack("<7850f", split_model(SOFTMAX / "model.safetensors")[1])
    pixels = fractions(digit(index))
    logits = [numbers[7840 + c] + sum(numbers[784 * c + i] * x for i, x in enumerate(pixels) if x) for c in range(10)]
    total = sum(map(math.exp, logits))
    return [math.exp(logit) / total for logit in logits]


def close_to(probabilities):
    return pytest.approx(probabilities, abs=1e-5)


class Server:
    def __init__(self, process):
        self.process = process
        greeting = process.stdout.readline()
        assert greeting, process.stderr.read()
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", greeting)[1])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path, body=None, headers=None, method=None, connection=None):
        """The status and the body, parsed if it is JSON. A list or a dict is sent as JSON."""
        if isinstance(body, list | dict):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})}
        with contextlib.nullcontext(connection) if connection else contextlib.closing(self.connect()) as client:
            client.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            response = client.getresponse()
            reply = response.read().decode()
            return response.status, json.loads(reply) if response.headers["Content-Type"].endswith("json") else reply

    def predict(self, body, content_type="application/json", path="/invocations"):
        status, reply = self.ask(path, body, {"Content-Type": content_type})
        assert status == 200, reply
        return reply["predictions"]


@contextlib.contextmanager
def serving(model, *flags):
    command = [BUILD / "ringlet", "serve", model, "--host", "127.0.0.1", "--port", 0, "--device", "cpu", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
