"""`ringlet serve`: its routes, the bodies that it takes, and those that it refuses."""

import base64
import gzip
import json
import random
import struct

import pytest
from jobs import TRAIN_IMAGES, TRAIN_LABELS, idx
from records import png
from saved import (
    SOFTMAX,
    close_to,
    digit,
    expected_probabilities,
    fractions,
    needs_images,
    predictions,
    ringlet,
    serving,
    trained,
    write_flats,
    write_pixel_csv,
)

PREDICT = "/v1/models/digits:predict"
LIMIT = 16 << 20
SEVEN = fractions(digit(0))


def nested(numbers, *shape):
    for size in reversed(shape[1:]):
        numbers = [numbers[first : first + size] for first in range(0, len(numbers), size)]
    return numbers


def b64(file):
    return {"b64": base64.b64encode(file).decode()}


@pytest.fixture(scope="module")
def server():
    with serving(SOFTMAX, "--name", "digits") as running:
        yield running
        assert running.predict(SEVEN)[0]["classes"] == 7, "it must have stayed up through everything"


def test_status_metadata_and_ping(server):
    assert server.ask("/ping") == (200, "")
    for path in ("/v1/models/digits", "/v1/models/digits/versions/1"):
        (status,) = server.ask(path)[1]["model_version_status"]
        assert (status["version"], status["state"]) == ("1", "AVAILABLE")
        signature = server.ask(path + "/metadata")[1]["metadata"]["signature_def"]["signature_def"]["serving_default"]
        assert [size["size"] for size in signature["inputs"]["input"]["tensor_shape"]["dim"]] == ["-1", "28", "28", "1"]


@pytest.mark.parametrize(
    "instance",
    [
        pytest.param(SEVEN, id="flat"),
        pytest.param(nested(SEVEN, 28, 28), id="HW"),
        pytest.param(nested(SEVEN, 28, 28, 1), id="HWC"),
        pytest.param(nested(SEVEN, 1, 28, 28), id="CHW"),
        pytest.param(list(digit(0)), id="bytes"),
        pytest.param({"images": SEVEN}, id="named"),
        pytest.param(b64(png(digit(0))), id="file", marks=needs_images),
        pytest.param({"image_bytes": b64(png(digit(0)))}, id="named file", marks=needs_images),
    ],
)
def test_every_form_of_an_image_gets_the_same_answer(server, instance):
    first, second = server.predict({"instances": [fractions(digit(1)), instance]}, path=PREDICT)
    assert first["probabilities"] == close_to(expected_probabilities(1))
    assert second == {"classes": 7, "name": "7", "probabilities": close_to(expected_probabilities(0))}


def test_inputs_are_answered_by_column(server):
    batch = [SEVEN, fractions(digit(1))]
    for inputs in (batch, {"input": batch}):
        outputs = server.ask(PREDICT, {"signature_name": "serving_default", "inputs": inputs})[1]["outputs"]
        assert outputs["classes"] == [7, 2]
        assert outputs["probabilities"] == [close_to(expected_probabilities(i)) for i in range(2)]


def test_a_request_of_several_batches_keeps_its_order(server):
    served = server.predict([list(digit(i % 23)) for i in range(300)])
    assert [one["probabilities"] for one in served] == [close_to(expected_probabilities(i % 23)) for i in range(300)]


def test_invocations_go_by_content_type_and_accept(server, tmp_path):
    text = write_pixel_csv(tmp_path / "test.csv", range(2), labelled=False).read_text()
    for body in (text, text.partition("\n")[2], "\ufeff" + text.replace(",", ";").replace("\n", "\r\n\r\n")):
        assert [one["classes"] for one in server.predict(body.encode(), "Text/CSV; charset=utf-8")] == [7, 2]
    for body in (SEVEN, nested(SEVEN, 28, 28), [SEVEN], {"instances": [SEVEN]}):
        assert [one["classes"] for one in server.predict(body)] == [7]

    label, name, _, *shares = server.ask("/invocations", SEVEN, {"Accept": "text/csv"})[1].split(",")
    assert (label, name, list(map(float, shares))) == ("7", "7", close_to(expected_probabilities(0)))
    assert server.ask("/invocations", b"x", {"Content-Type": "application/x-parquet"})[0] == 415
    assert server.ask("/invocations", b"--x--", {"Content-Type": "multipart/form-data; boundary=x"})[0] == 415
    status, reply = server.ask("/invocations", b"1,2,3", {"Content-Type": "text/csv"})
    assert (status, reply) == (400, {"error": "body:1: expected 784 pixels on a line, found 3"})


def npy(shape, kind, elements):
    header = f"{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements


def test_json_lines_and_numpy_arrays_are_instances(server):
    lines = f"{json.dumps(SEVEN)}\r\n\n{json.dumps({'instances': [fractions(digit(1))]})}\n"
    assert [one["classes"] for one in server.predict(lines, "application/jsonlines")] == [7, 2]
    for body, expected in (
        (npy((2, 28, 28), "|u1", digit(0) + digit(1)), [7, 2]),
        (npy((1, 28, 28), "<f4", struct.pack("<784f", *SEVEN)), [7]),
        (npy((784,), ">f8", struct.pack(">784d", *SEVEN)), [7]),
    ):
        assert [one["classes"] for one in server.predict(body, "application/x-npy")] == expected
    for body, words in (
        (npy((2, 784), "|u1", digit(0)), "cut short"),
        (npy((2, 3), "|u1", bytes(6)), "[2, 3]"),
        (b"x", "cut"),
    ):
        status, reply = server.ask("/invocations", body, {"Content-Type": "application/x-npy"})
        assert (status, words in reply["error"]) == (400, True), reply


def test_a_csv_line_is_a_header_only_if_it_is_all_names_or_counts_up(server):
    line = ",".join(map(str, SEVEN))
    numbered = ",".join(map(str, range(784)))
    assert [one["classes"] for one in server.predict(f"{numbered}\n{line}\n", "text/csv")] == [7]
    gap = line[line.index(",") :]
    status, reply = server.ask("/invocations", f"{gap}\n{line}\n", {"Content-Type": "text/csv"})
    assert (status, reply) == (400, {"error": 'body:1: "" is not a number'})


@needs_images
def test_dark_ink_is_warned_of_and_can_be_inverted(server):
    dark = png(bytes(255 - pixel for pixel in digit(0)))
    assert "invert" in server.ask("/invocations", dark, {"Content-Type": "image/png"})[1]["warning"]
    (inverted,) = server.predict(dark, "application/x-image", "/invocations?invert=1")
    assert inverted["probabilities"] == close_to(expected_probabilities(0))


def test_colour_planes_and_colour_pixels_are_the_same_image(tmp_path):
    pixels = random.Random(1).randbytes(8 * 4 * 5 * 3)
    (tmp_path / TRAIN_IMAGES).write_bytes(idx([8, 4, 5, 3], pixels))
    (tmp_path / TRAIN_LABELS).write_bytes(idx([8], [0, 1] * 4))
    model = trained(tmp_path / "run", "softmax", tmp_path, "--val-split", 0)
    image = fractions(pixels[:60])
    planes = image[0::3] + image[1::3] + image[2::3]
    with serving(model) as colour:
        served = colour.predict([image, nested(image, 4, 5, 3), nested(planes, 3, 4, 5)])
    assert [one["probabilities"] for one in served] == [close_to(predictions(model, tmp_path)[0]["probabilities"])] * 3


def test_a_tables_rows_come_as_objects_lists_columns_or_csv(tmp_path):
    model = trained(tmp_path / "run", "linear", write_flats(tmp_path / "flats.csv"), "--target", "rent")
    (tmp_path / "new.csv").write_text("area,district\n50,centre\n,north\n")
    expected = [pytest.approx(line["value"]) for line in predictions(model, tmp_path / "new.csv")]
    with serving(model) as flats:
        for body in (
            [{"district": "centre", "area": 50, "id": 1}, {"district": "north", "area": None}],
            [["50", "centre"], [float("nan"), "north"]],
        ):
            assert flats.predict({"instances": body}) == expected
        for text in (b"50,centre\n,north\n", b"district,area\ncentre,50\nnorth,\n"):
            assert flats.predict(text, "text/csv") == expected
        assert (
            flats.predict(npy((2, 2), "|S6", b"50\0\0\0\0centre\0\0\0\0\0\0north\0"), "application/x-npy") == expected
        )
        columns = {"inputs": {"area": [50, None], "district": ["centre", "north"]}}
        assert flats.ask("/v1/models/linear:predict", columns) == (200, {"outputs": expected})

        for row, words in (({"area": 5}, 'has no "district"'), ([5], "1 values"), (["big", "north"], '"big"')):
            status, reply = flats.ask("/invocations", [row])
            assert (status, words in reply["error"]) == (400, True), reply
        assert flats.ask("/invocations", png(digit(0)), {"Content-Type": "image/png"})[0] == 400


BAD_BODIES = {
    "short": ({"instances": [SEVEN, SEVEN[1:]]}, "instance 1: expected numbers in the shape [784] or [28, 28]"),
    "no batch": ({"instances": SEVEN}, "[784]"),
    "ragged": ({"instances": [[*nested(SEVEN, 28, 28)[1:], [0]]]}, "uneven"),
    "text": ({"instances": [["0"] * 784]}, "not a number"),
    "NaN": ({"instances": [[float("nan")] * 784]}, "not a number"),
    "scale": ({"instances": [[-0.4, 2.8] * 392]}, "from 0 to 1"),
    "none": ({"instances": []}, "no instances"),
    "both": ({"instances": [SEVEN], "inputs": [SEVEN]}, "not both"),
    "neither": ({"data": [SEVEN]}, '"instances" or "inputs"'),
    "columns": ({"inputs": {"input": 3}}, "must be a list"),
    "signature": ({"instances": [SEVEN], "signature_name": "other"}, "serving_default"),
    "base64": ({"instances": [{"b64": "%%%"}]}, "base64"),
    "no image": ({"instances": [b64(b"<svg/>")]}, "not a JPEG"),
    "empty": (b"", "empty"),
    "cut": (b'{"instances": [[0, 1', "not JSON"),
    "binary": (b'"\xff\xfe', "not JSON"),
    "deep": (b"[" * 1_000_000, "nested over 16"),
    "wide": (b"[" + b"0," * 4_000_001, "over 4000000 values"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_gets_a_400_that_says_why(server, case):
    body, words = BAD_BODIES[case]
    status, reply = server.ask(PREDICT, body)
    assert status == 400
    assert words in reply["error"]


@needs_images
def test_an_image_past_the_limit_is_refused_from_its_header(server):
    status, reply = server.ask(PREDICT, {"instances": [b64(png(bytes(30_000), 30_000, 30_000))]})
    assert (status, "30000" in reply["error"]) == (400, True), reply


def test_a_body_past_the_limit_is_refused_however_it_is_sent(server):
    refusal = (413, {"error": f"the body is over {LIMIT} bytes"})
    assert server.ask(PREDICT, b"", {"Content-Length": str(10**12)}) == refusal
    assert server.ask(PREDICT, bytes(LIMIT + 1)) == refusal
    assert server.ask(PREDICT, (bytes(1 << 20) for _ in range(17))) == refusal
    assert server.ask(PREDICT, gzip.compress(bytes(LIMIT + 1), 1), {"Content-Encoding": "gzip"}) == refusal
    assert server.ask(PREDICT, json.dumps({"instances": [SEVEN]}).encode().ljust(LIMIT))[0] == 200


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/models/other", 404),
        ("GET", "/v1/models/digits/versions/2", 404),
        ("POST", "/v1/models/digits:classify", 404),
        ("GET", "/model.safetensors", 404),
        ("GET", "/../summary.json", 404),
        ("POST", "/%0A%FF", 404),
        ("GET", PREDICT, 405),
        ("DELETE", "/v1/models/digits", 405),
    ],
)
def test_there_are_no_other_routes_and_no_files(server, method, path, status):
    answer = server.ask(path, method=method)
    assert (answer[0], list(answer[1])) == (status, ["error"])


def test_a_reply_is_whole_and_plain_whatever_the_client_would_take(server):
    path = "/v1/models/digits/metadata"
    assert server.ask(path, headers={"Range": "bytes=0-9", "Accept-Encoding": "br, gzip"}) == server.ask(path)


def test_a_port_in_use_is_named(server):
    ringlet("serve", SOFTMAX, "--port", server.port).assert_refused(f"port {server.port}", "in use")
    ringlet("serve", SOFTMAX, env={"SAGEMAKER_BIND_TO_PORT": str(server.port)}).assert_refused("in use")
    ringlet("serve", SOFTMAX, env={"SAGEMAKER_BIND_TO_PORT": "http"}).assert_refused("--port", '"http"')
