"""Exported models, judged by ONNX's checker and run by ONNX Runtime."""

import json
import subprocess

import pytest
from jobs import BUILD, TRAIN_IMAGES, TRAIN_LABELS, idx, run

np = pytest.importorskip("numpy")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

ROWS = 7
TOLERANCE = 1e-4


def ringlet(*arguments):
    job = run([BUILD / "ringlet", *arguments], None)
    assert job.status == 0, job.stderr
    return job.stdout


def exported(job):
    assert job.status == 0, job.stderr
    ringlet("export", job.out, "--onnx", job.out / "model.onnx")
    return job.out / "model.onnx"


def predicted(job, path, key):
    return np.array(
        [json.loads(line)[key] for line in ringlet("predict", job.out, path, "--format", "jsonl").splitlines()]
    )


def checked_session(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def assert_gives(session, output, inputs, expected, convert=lambda outputs: outputs):
    for batch in (1, ROWS):
        [outputs] = session.run([output], {"input": inputs[:batch].astype(np.float32)})
        np.testing.assert_allclose(convert(outputs), expected[:batch], rtol=0, atol=TOLERANCE, equal_nan=False)


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("model", "side"),
    [
        ("softmax", 9),
        ("cnn", 14),
        ("flowers", 35),
        ("alexnet", 95),
        pytest.param("flowers", 224, marks=pytest.mark.slow),
        pytest.param("alexnet", 224, marks=pytest.mark.slow),
    ],
)
def test_an_image_model_gives_our_outputs(train, tmp_path, model, side):
    random = np.random.default_rng(0)
    images = (random.integers(256, size=(ROWS, side, side, 3)) * random.random((ROWS, 1, 1, 3))).astype(np.uint8)
    folder = tmp_path / "colour"
    folder.mkdir()
    (folder / TRAIN_IMAGES).write_bytes(idx(images.shape, images.tobytes()))
    (folder / TRAIN_LABELS).write_bytes(idx([ROWS], [0, 1, 2, 0, 1, 2, 0]))
    brief = ("--val-split", 0, "--max-steps", 1, "--batch-size", ROWS, "--checkpoint-every", 0, "--optimizer", "sgd")
    job = train("--model", model, "--data", folder, "--image-size", side, "--threads", 1, *brief)

    session = checked_session(exported(job))
    expected = np.log(predicted(job, folder / TRAIN_IMAGES, "probabilities"))
    assert_gives(session, "logits", images.transpose(0, 3, 1, 2) / 255, expected, log_softmax)
    assert [(value.name, value.shape) for value in session.get_inputs()] == [("input", ["batch", 3, side, side])]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["0", "1", "2"]
    assert json.loads(metadata["preprocessing"])["size"] == [side, side]


def encoded(rows, session):
    """A table's rows as a network's input, from nothing but the ONNX file's metadata."""
    columns = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])["table"]["columns"]

    def features(cell, column):
        return [cell == level for level in column["levels"]] or [(cell - column["mean"]) / column["deviation"]]

    return np.array([[x for column in columns for x in features(row[column["name"]], column)] for row in rows])


@pytest.mark.parametrize(
    ("model", "target", "flags"), [("linear", "price", ["--log-target"]), ("mlp", "price", []), ("mlp", "town", [])]
)
def test_a_table_model_gives_our_outputs(train, tmp_path, model, target, flags):
    rows = [{"area": 30 + i * i, "town": ["Ayr", "Ely", "Rye"][i % 3], "price": 2.5 + 3 * i} for i in range(ROWS)]
    table = tmp_path / "homes.csv"
    table.write_text("area,town,price\n" + "".join("{area},{town},{price}\n".format(**row) for row in rows))
    job = train("--model", model, "--data", table, "--target", target, "--val-split", 0, "--max-steps", 20, *flags)

    session = checked_session(exported(job))
    if target == "price":
        assert_gives(session, "value", encoded(rows, session), predicted(job, table, "value")[:, None])
    else:
        assert_gives(
            session, "logits", encoded(rows, session), np.log(predicted(job, table, "probabilities")), log_softmax
        )


def test_a_network_with_every_op_branches_and_shared_weights_gives_our_outputs(tmp_path):
    images = np.random.default_rng(0).random((ROWS, 13, 11, 3), dtype=np.float32)
    command = [BUILD / "export_own_network", tmp_path / "own.onnx", str(ROWS)]
    printed = subprocess.check_output(command, input=" ".join(map(str, images.flat)), text=True)
    logits = np.array(printed.split(), dtype=np.float32).reshape(ROWS, -1)
    assert logits.std(axis=0).min() > 10 * TOLERANCE  # They depend on the image.

    assert_gives(checked_session(tmp_path / "own.onnx"), "logits", images.transpose(0, 3, 1, 2), logits)
    weights = [tensor.name for tensor in onnx.load(tmp_path / "own.onnx").graph.initializer]
    assert (weights.count("shared.weight"), weights.count("unused.weight")) == (1, 0)
