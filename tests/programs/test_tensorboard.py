"""Event files, read by TensorBoard's own loaders and shown by its server."""

import contextlib
import io
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request

import pytest
from jobs import BUILD, ENVIRONMENT, SGD, TRAIN_IMAGES

np = pytest.importorskip("numpy")
Image = pytest.importorskip("PIL.Image")
safetensors = pytest.importorskip("safetensors.numpy")
accumulator = pytest.importorskip("tensorboard.backend.event_processing.plugin_event_accumulator")
tensor_util = pytest.importorskip("tensorboard.util.tensor_util")

ALL_POINTS = 10**6


def load(run):
    events = accumulator.EventAccumulator(str(run / "tensorboard"), size_guidance={accumulator.TENSORS: ALL_POINTS})
    return events.Reload()


def points(events, tag):
    return {event.step: tensor_util.make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}


def test_the_loader_reads_scalars_histograms_images_and_the_graph(train, data):
    job = train("--max-steps", 4, "--batch-size", 8, "--eval-every", 2, *SGD)
    events = load(job.out)

    for split, metric in itertools.product(("train", "test"), ("loss", "accuracy")):
        expected = {line["step"]: line[metric] for line in job.metrics(split)}
        assert points(events, f"{metric}/{split}") == pytest.approx(expected)
    assert points(events, "learning_rate") == pytest.approx(dict.fromkeys([1, 2, 3, 4], 0.01))
    assert points(events, "gradient_norm")[4] > 0
    assert points(events, "samples_per_second")[4] > 0

    for name, weights in safetensors.load(job.model).items():
        histograms = points(events, f"weights/{name}")
        assert list(histograms) == [2, 4]
        lower, upper, counts = histograms[4].T
        assert (lower[0], upper[-1]) == (weights.min(), weights.max())
        assert counts.cumsum().tolist() == np.searchsorted(np.sort(weights, axis=None), upper, side="right").tolist()

    [(_width, _height, png)] = points(events, "samples").values()
    mosaic = np.array(Image.open(io.BytesIO(png)))
    assert mosaic.shape == (3 * 28, 8 * 28)
    assert mosaic[:28, :28].tobytes() == (data / TRAIN_IMAGES).read_bytes()[16 : 16 + 28 * 28]

    nodes = {node.name: node for node in events.Graph().node}
    assert nodes["conv1/conv2d_0"].input == ["input", "conv1/weight", "conv1/bias"]
    assert [size.size for size in nodes["conv1/conv2d_0"].attr["_output_shapes"].list.shape[0].dim] == [1, 28, 28, 32]
    assert (nodes["relu_1"].input, nodes["max_pool_2"].input) == (["conv1/conv2d_0"], ["relu_1"])
    assert {name for node in nodes.values() for name in node.input} == set(nodes) - {"fc2/linear_9"}


def test_regression_has_a_squared_error_and_no_accuracy(train, tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n" + "".join(f"{x},{3 * x + 0.5}\n" for x in range(20)))
    job = train("--model", "linear", "--data", tmp_path / "line.csv", "--target", "y", "--max-steps", 3)
    events = load(job.out)
    assert points(events, "mse/validation")[3] == pytest.approx(job.summary["validation"]["mse"])
    assert [tag for tag in events.Tags()["tensors"] if tag.startswith("accuracy") or tag == "samples"] == []


def kill_between_checkpoints(command, run, every):
    """Kills a job that has logged well past a checkpoint, and returns that checkpoint's step."""
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=subprocess.DEVNULL) as job:
        try:
            while True:
                time.sleep(0.05)
                job.send_signal(signal.SIGSTOP)
                assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
                metrics = run / "metrics.jsonl"
                logged = metrics.read_text().count('"train"') if metrics.exists() else 0
                if logged > every and logged % every > 10:
                    return logged - logged % every
                job.send_signal(signal.SIGCONT)
        finally:
            job.kill()


@pytest.fixture
def resumed(train, data, tmp_path):
    """The folder of a killed and resumed run, and its losses. The second start ends before the first got to."""
    run = tmp_path / "resumed"
    flags = ["--model", "softmax", "--data", data, "--out", run, "--device", "cpu", "--threads", 1, "--log-every", 1]
    flags += ["--no-eval", "--checkpoint-every", 100, *SGD]
    checkpoint = kill_between_checkpoints([BUILD / "train_mnist", *flags, "--max-steps", ALL_POINTS], run, 100)
    assert max(points(load(run), "loss/train")) > checkpoint + 5  # Written live.

    job = train(*flags, "--max-steps", checkpoint + 5)
    job.out = run
    assert len(job.losses) == checkpoint + 5
    return run, job.losses


def test_the_loader_has_one_point_a_step_after_a_resume(resumed):
    run, losses = resumed
    assert [event.step for event in load(run).Tensors("loss/train")] == list(range(1, len(losses) + 1))


@contextlib.contextmanager
def tensorboard(run, fast):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", run / "tensorboard", "--host", "127.0.0.1"]
    command += ["--port", "0", "--load_fast", fast, "--samples_per_plugin", f"scalars={ALL_POINTS}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
        finally:
            server.terminate()


def fetch_when_loaded(url, is_loaded):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        with contextlib.suppress(urllib.error.HTTPError), opener.open(url) as reply:
            if is_loaded(answer := json.load(reply)):
                return answer
        time.sleep(0.2)
    pytest.fail(f"TensorBoard did not load {url}")


@pytest.mark.parametrize("fast", ["true", pytest.param("false", marks=pytest.mark.slow)], ids=["rust", "python"])
def test_the_server_shows_a_resumed_run_without_doubling_back(resumed, fast):
    if fast == "true" and not pytest.importorskip("tensorboard_data_server").server_binary():
        pytest.skip("TensorBoard's fast loader is not installed")
    run, losses = resumed
    with tensorboard(run, fast) as server:
        url = f"{server}/data/plugin/scalars/scalars?run=.&tag=loss/train"
        curve = fetch_when_loaded(url, lambda curve: curve and curve[-1][1] == len(losses))
        assert fetch_when_loaded(f"{server}/data/plugin/graphs/info", bool)["."]["run_graph"]
        assert "samples" in fetch_when_loaded(f"{server}/data/plugin/images/tags", bool)["."]
    assert [step for _time, step, _loss in curve] == list(range(1, len(losses) + 1))
    assert [loss for _time, _step, loss in curve] == pytest.approx(losses)
