"""A user's layer with a running mean, after a frozen layer and layers without a bias: see own_layer.cu."""

import json

import pytest
from jobs import BUILD, TEST_IMAGES, TRAIN_IMAGES, TRAIN_LABELS, gpusim, mpirun, run, write_digits

np = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.numpy")

PROGRAM = BUILD / "own_layer"
ROWS, BATCH, STEPS, RATE = 14, 6, 4, 0.5  # The third batch has 2 rows, so 3 ranks have empty ones too, as 8 always do.
TOLERANCE = 1e-5


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"), train=ROWS, test=5)


def train(digits, out, *, ranks, steps=STEPS, device="cpu", under=()):
    recipe = ("--optimizer", "sgd", "--lr", RATE, "--momentum", 0.9, "--batch-size", BATCH, "--no-shuffle")
    flags = ("--data", digits, "--classes", 10, "--device", device, "--precision", "fp32", "--log-every", 1, *recipe)
    job = run([*under, *mpirun(ranks), PROGRAM, "train", *flags, "--max-steps", steps, "--out", out], out)
    assert job.status == 0, job.stderr
    return job


@pytest.fixture(scope="module")
def alone(digits, tmp_path_factory):
    return train(digits, tmp_path_factory.mktemp("alone") / "run", ranks=1)


def assert_same_run(job, expected):
    assert job.losses == pytest.approx(expected.losses, abs=TOLERANCE)
    assert job.summary["test"] == pytest.approx(expected.summary["test"], abs=TOLERANCE)
    tensors = safetensors.load(job.model)
    for name, values in safetensors.load(expected.model).items():
        np.testing.assert_allclose(tensors[name], values, rtol=0, atol=TOLERANCE, equal_nan=False, err_msg=name)


def pixels(path):
    return np.frombuffer(path.read_bytes()[16:], np.uint8).reshape(-1, 1, 28, 28) / np.float32(255)


@pytest.mark.parametrize("ranks", [3, 8])
def test_the_ranks_do_not_change_it(digits, alone, tmp_path, ranks):
    assert_same_run(train(digits, tmp_path / "run", ranks=ranks), alone)


def test_a_graph_does_not_change_it(digits, alone, tmp_path):
    job = train(digits, tmp_path / "run", ranks=3, device="cuda", under=gpusim(3))
    assert "a step is one CUDA graph" in job.stdout
    assert_same_run(job, alone)


def test_it_resumes_on_other_ranks_and_loads_strictly_into_pytorch(digits, alone, tmp_path):
    start = safetensors.load(train(digits, tmp_path / "run", ranks=3, steps=1).model)
    assert_same_run(train(digits, tmp_path / "run", ranks=2), alone)

    torch = pytest.importorskip("torch")
    net = torch.nn.Module()
    net.conv = torch.nn.Conv2d(1, 4, 7, stride=7, bias=False)
    net.hidden, net.logits = torch.nn.Linear(64, 6, bias=False), torch.nn.Linear(6, 10)
    net.register_buffer("shift", torch.zeros(6))
    net.register_buffer("running_mean", torch.zeros(6))
    net.load_state_dict({name: torch.tensor(values) for name, values in start.items()}, strict=True)

    images = torch.tensor(pixels(digits / TRAIN_IMAGES))[BATCH : 2 * BATCH]
    labels = torch.tensor(list((digits / TRAIN_LABELS).read_bytes()[8:]))[BATCH : 2 * BATCH]
    x = net.hidden(net.conv(images).flatten(1)) + net.shift
    loss = torch.nn.functional.cross_entropy(net.logits(x - x.mean(0)), labels)
    assert alone.losses[1] == pytest.approx(loss.item(), abs=TOLERANCE)
    end = safetensors.load(alone.model)
    assert end["conv.weight"].tobytes() == start["conv.weight"].tobytes()
    assert np.all(end["running_mean"] > start["running_mean"])


def test_its_own_rule_exports_it(digits, alone, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert run([PROGRAM, "export", alone.out, "--onnx", tmp_path / "own.onnx"], None).status == 0
    lines = run([PROGRAM, "predict", alone.out, digits / TEST_IMAGES, "--format", "jsonl"], None).stdout.splitlines()
    session = onnxruntime.InferenceSession(tmp_path / "own.onnx")
    powers = np.exp(session.run(None, {"input": pixels(digits / TEST_IMAGES)})[0])
    expected = [json.loads(line)["probabilities"] for line in lines]
    np.testing.assert_allclose(powers / powers.sum(1, keepdims=True), expected, atol=1e-4)
