"""A prediction that met a level which training never saw says so itself."""

import csv
import io

import pytest
from saved import output, predictions, ringlet, serving, trained, write_flats

ROWS = "area,district\n50,centre\n50,Atlantis\n50,\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flats")
    return trained(folder / "run", "linear", write_flats(folder / "flats.csv"), "--target", "rent", "--max-steps", 5)


def test_predict_marks_the_row_and_refuses_a_format_that_cannot(model, tmp_path):
    (tmp_path / "new.csv").write_text(ROWS)
    assert [line.get("unknown_levels") for line in predictions(model, tmp_path / "new.csv")] == [
        None,
        ["district"],
        None,
    ]
    table = csv.DictReader(io.StringIO(output("predict", model, tmp_path / "new.csv")))
    assert [row["unknown_levels"] for row in table] == ["", "district", ""]
    assert output("predict", model, model.parent / "flats.csv").startswith("input,value\n")

    kaggle = ("predict", model, tmp_path / "new.csv", "--format", "kaggle")
    ringlet(*kaggle).assert_refused("new.csv:3", "district", "--accept-unknown-levels")
    assert [line.count(",") for line in output(*kaggle, "--accept-unknown-levels").splitlines()] == [1] * 4


def test_a_code_in_another_case_is_unknown_and_a_word_is_not(tmp_path):
    rows = "".join(f"{'AB'[i % 2]},{('north', 'south')[i // 2 % 2]},{i % 4}.5\n" for i in range(60))
    (tmp_path / "t.csv").write_text("grade,side,y\n" + rows)
    model = trained(tmp_path / "run", "linear", tmp_path / "t.csv", "--target", "y", "--max-steps", 1)
    (tmp_path / "new.csv").write_text("grade,side\nb,north\nB,North\n")
    assert [line.get("unknown_levels") for line in predictions(model, tmp_path / "new.csv")] == [["grade"], None]


def test_every_form_of_reply_marks_the_row(model):
    with serving(model) as server:
        for replies in (
            server.predict([[50, "centre"], [50, "Atlantis"], [50, None]]),
            server.predict(ROWS, "text/csv"),
        ):
            assert [reply.get("unknown_levels") for reply in replies] == [None, ["district"], None]
        _, reply = server.ask("/invocations", {"inputs": {"area": [50, 50], "district": ["north", "Atlantis"]}})
        assert reply["outputs"]["unknown_levels"] == [[], ["district"]]
        _, text = server.ask("/invocations", ROWS, {"Content-Type": "text/csv", "Accept": "text/csv"})
        assert [line.split(",")[1] for line in text.splitlines()] == ["", "district", ""]
        status, reply = server.ask("/invocations", [[50, 0]] * 10)
        assert (status, "only levels that training never saw" in reply["error"]) == (400, True)
