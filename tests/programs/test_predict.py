"""`ringlet eval`, `predict` and `export`."""

import base64
import csv
import io
import json
import math

import pytest
from jobs import BUILD, ROOT, digits, mpirun, run, write_digits
from records import png
from saved import (
    SOFTMAX,
    close_to,
    digit,
    expected_probabilities,
    fractions,
    json_lines,
    needs_images,
    output,
    predictions,
    ringlet,
    serving,
    softmax_with,
    summary_of,
    trained,
    write_flats,
    write_pixel_csv,
)
from test_cuda import gpusim


def score(model, data, *flags):
    (result,) = json_lines("eval", model, "--data", data, "--json", "--device", "cpu", *flags)
    del result["split"]
    return result


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    """A run that resizes its digits, and holds some out. Its data lies beside it."""
    folder = tmp_path_factory.mktemp("cnn")
    flags = ("--max-steps", 60, "--batch-size", 32, "--image-size", 16, "--val-split", 37, "--seed", 5, "--lr", 0.003)
    return trained(folder / "run", "cnn", write_digits(folder / "data", train=300, test=50), *flags)


def test_a_released_run_still_gets_the_score_that_it_recorded():
    assert score(SOFTMAX, ROOT / "data" / "mnist") == pytest.approx(summary_of(SOFTMAX)["test"], abs=1e-6)


def test_eval_finds_the_rows_that_training_scored(cnn):
    data, summary = cnn.parent / "data", summary_of(cnn)
    assert score(cnn, data) == pytest.approx(summary["test"], abs=1e-5)
    assert score(cnn, data, "--split", "validation") == pytest.approx(summary["validation"], abs=1e-5)
    assert score(cnn, data, "--split", "train")["count"] == 300 - summary["validation"]["count"]
    assert score(cnn, data, "--split", "train", "--val-split", 0)["count"] == 300


def test_a_simulated_gpu_gives_the_cpus_answers(cnn, tmp_path):
    rows = write_pixel_csv(tmp_path / "digits.csv", range(3))
    job = run([*gpusim(1), BUILD / "ringlet", "predict", cnn, rows, "--format", "jsonl", "--device", "cuda"], None)
    assert job.status == 0, job.stderr
    on_gpu = [json.loads(line)["probabilities"] for line in job.stdout.splitlines()]
    assert on_gpu == [pytest.approx(line["probabilities"], abs=1e-4) for line in predictions(cnn, rows)]


def test_data_without_splits_is_scored_whole(tmp_path):
    rows = write_pixel_csv(tmp_path / "digits.csv", range(21))
    loss = sum(-math.log(expected_probabilities(i)[digits()[1][8 + i]]) for i in range(21)) / 21
    assert score(SOFTMAX, rows)["loss"] == pytest.approx(loss, abs=1e-5)
    assert "all 21 rows" in output("eval", SOFTMAX, "--data", rows)
    ringlet("eval", SOFTMAX, "--data", rows, "--split", "test").assert_refused("--split test")


def test_mpirun_does_not_repeat_the_output(data):
    job = run([*mpirun(3), BUILD / "ringlet", "eval", SOFTMAX, "--data", data, "--json"], None)
    assert job.status == 0
    assert json.loads(job.stdout)["count"] == 30


def test_the_three_formats_say_the_same(tmp_path):
    rows = write_pixel_csv(tmp_path / "test.csv", range(7), labelled=False)
    lines = predictions(SOFTMAX, rows)
    assert [line["probabilities"] for line in lines] == [close_to(expected_probabilities(i)) for i in range(7)]
    assert [line["input"] for line in lines] == [f"{rows}:{i + 2}" for i in range(7)]

    table = list(csv.DictReader(io.StringIO(output("predict", SOFTMAX, rows, "--probabilities"))))
    assert [row["name"] for row in table] == [line["name"] for line in lines]
    assert [float(table[3][f"p_{c}"]) for c in range(10)] == close_to(expected_probabilities(3))
    kaggle = output("predict", SOFTMAX, rows, rows, "--format", "kaggle").splitlines()
    assert kaggle == ["ImageId,Label", *(f"{i + 1},{line['class']}" for i, line in enumerate(lines * 2))]


@needs_images
def test_images_of_any_size_and_colour_are_predicted_in_the_order_given(tmp_path):
    (tmp_path / "b.png").write_bytes(png(digit(0)))
    large = [digit(1)[y // 3 * 28 + x // 3] for y in range(84) for x in range(84) for _ in "rgb"]
    (tmp_path / "a.png").write_bytes(png(bytes(large), 84, 84, channels=3))
    (tmp_path / "notes.txt").write_text("stray")
    lines = predictions(SOFTMAX, tmp_path / "b.png", tmp_path / "a.png", tmp_path)
    assert [line["input"][-5:] for line in lines] == ["b.png", "a.png", "a.png", "b.png"]
    assert [line["class"] for line in lines] == [7, 2, 2, 7]
    assert lines[0]["probabilities"] == close_to(expected_probabilities(0))
    assert lines[1]["probabilities"] == close_to(lines[2]["probabilities"])


@needs_images
def test_dark_ink_is_warned_of_and_can_be_inverted(tmp_path):
    light, dark = tmp_path / "light.png", tmp_path / "dark.png"
    light.write_bytes(png(digit(0)))
    dark.write_bytes(png(bytes(255 - pixel for pixel in digit(0))))
    assert ringlet("predict", SOFTMAX, light).stderr == ""
    assert "1 of 2 images look like dark ink" in ringlet("predict", SOFTMAX, light, dark).stderr
    job = ringlet("predict", SOFTMAX, dark, "--invert", "--format", "jsonl")
    assert job.stderr == ""
    assert json.loads(job.stdout)["probabilities"] == close_to(expected_probabilities(0))


@needs_images
def test_a_broken_image_is_named_or_skipped(tmp_path):
    good, cut = tmp_path / "good.png", tmp_path / "cut.png"
    good.write_bytes(png(digit(0)))
    cut.write_bytes(png(digit(0))[:60])
    ringlet("predict", SOFTMAX, cut, good).assert_refused("cut.png")
    job = ringlet("predict", SOFTMAX, cut, good, "--skip-bad-images", "--format", "kaggle")
    assert (job.status, job.stdout) == (0, "ImageId,Label\n2,7\n")
    assert "cut.png" in job.stderr


@pytest.mark.parametrize(
    ("name", "cell"),
    [('a "b", c\nd', 'a "b", c\nd'), ("=1+1", "'=1+1"), ("@x", "'@x"), (" -2+3", "' -2+3"), ("-1", "-1")],
)
def test_names_stay_text_in_csv(tmp_path, name, cell):
    model = softmax_with(tmp_path / "model.safetensors", classes=json.dumps([*"0123456", name, *"89"]))
    write_pixel_csv(tmp_path / "=sum,1.csv", [0], labelled=False)
    (row,) = csv.DictReader(io.StringIO(output("predict", model, "=sum,1.csv", cwd=tmp_path)))
    assert (row["input"], row["class"], row["name"]) == ("'=sum,1.csv:2", "7", cell)


@pytest.mark.parametrize("flags", [(), ("--log-target",)])
def test_regression_is_scored_as_in_training_and_predicted_in_the_targets_units(tmp_path, flags):
    flats = write_flats(tmp_path / "flats.csv")
    model = trained(tmp_path / "run", "linear", flats, "--target", "rent", *flags)
    recorded = summary_of(model)["validation"]
    assert score(model, flats, "--split", "validation") == pytest.approx(recorded, rel=1e-3, abs=1e-6)

    (tmp_path / "new.csv").write_text("district,area\ncentre,50\nnorth,50\n")
    assert [line["value"] for line in predictions(model, tmp_path / "new.csv")] == pytest.approx([2500, 2000], rel=0.04)
    assert output("predict", model, tmp_path / "new.csv", "--format", "kaggle").startswith("Id,rent\n1,2")
    for flag in ("--invert", "--probabilities", "--skip-bad-images"):
        ringlet("predict", model, tmp_path / "new.csv", flag).assert_refused(flag)


def test_a_submission_keeps_a_tables_own_ids(tmp_path):
    model = trained(tmp_path / "run", "linear", write_flats(tmp_path / "flats.csv"), "--target", "rent", "--epochs", 1)
    for table, ids in [
        ('area,ID,district\n50,"a,7",centre\n60,=1+1,north\n', ["ID", "a,7", "'=1+1"]),
        ("FlatId,area,district\n1461,50,centre\n0892,60,north\n", ["FlatId", "1461", "0892"]),
        ("paid,area,district,owner_id\n5,50,centre,3\n6,60,north,3\n", ["Id", "1", "2"]),
    ]:
        (tmp_path / "new.csv").write_text(table)
        rows = csv.reader(io.StringIO(output("predict", model, tmp_path / "new.csv", "--format", "kaggle")))
        assert [row[0] for row in rows] == ids


@needs_images
def test_an_image_gives_the_same_answer_in_a_folder_as_named_alone(cnn, tmp_path):
    (tmp_path / "a.png").write_bytes(png(digit(0)))
    (tmp_path / "b.png").write_bytes(png(digit(1), 14, 56))
    assert predictions(cnn, tmp_path) == predictions(cnn, tmp_path / "a.png", tmp_path / "b.png")


def test_a_model_that_cannot_be_used_is_named_as_such(tmp_path, data):
    def refused(model, *words):
        ringlet("eval", model, "--data", data).assert_refused(str(model), *words)

    model = tmp_path / "model.safetensors"
    refused(model, "no such file")
    refused(data, "not a run folder")
    model.write_bytes((SOFTMAX / "model.safetensors").read_bytes()[:9000])
    refused(model, "cut short")
    model.write_bytes(b"PK\3\4" + bytes(100))
    refused(model, "torch.save")
    refused(softmax_with(model, model="resnet"), '"resnet"')
    refused(softmax_with(model, ringlet_format_version="99"), "upgrade")


def test_output_that_cannot_be_written_is_a_failure(data):
    job = run(["sh", "-c", '"$@" > /dev/full', "sh", BUILD / "ringlet", "eval", SOFTMAX, "--data", data], None)
    job.assert_refused("cannot write", status=1)


@needs_images
def test_eval_predict_the_server_and_onnx_runtime_agree(cnn, tmp_path):
    onnxruntime, torch = pytest.importorskip("onnxruntime"), pytest.importorskip("torch")
    rows = range(1000, 1200)
    file = write_pixel_csv(tmp_path / "digits.csv", rows)
    lines = predictions(cnn, file)
    classes = [line["class"] for line in lines]
    assert len(set(classes)) == 10
    right = sum(label == digits()[1][8 + row] for label, row in zip(classes, rows, strict=True))
    assert score(cnn, file)["accuracy"] == right / len(rows)

    with serving(cnn) as server:
        as_numbers = server.predict([fractions(digit(row)) for row in rows])
        as_files = server.predict([{"b64": base64.b64encode(png(digit(row))).decode()} for row in rows])
    for served in (as_numbers, as_files):
        assert [one["classes"] for one in served] == classes
        assert [one["probabilities"] for one in served] == [close_to(line["probabilities"]) for line in lines]

    output("export", cnn, "--onnx", tmp_path / "new" / "cnn.onnx")
    images = torch.tensor([fractions(digit(row)) for row in rows]).reshape(-1, 1, 28, 28)
    images = torch.nn.functional.interpolate(images, 16, mode="bilinear", antialias=True)
    (logits,) = onnxruntime.InferenceSession(tmp_path / "new" / "cnn.onnx").run(None, {"input": images.numpy()})
    assert logits.argmax(1).tolist() == classes
