"""The notebook's cells run one after another, as they are, but for a smaller network."""

import json
import tempfile

import pytest
from jobs import BUILD, ENVIRONMENT, ROOT


@pytest.mark.skipif((ROOT / "build").resolve() != BUILD, reason="the notebook uses the folder build/")
def test_the_notebook_trains_draws_and_predicts(monkeypatch, tmp_path, capsys):
    pytest.importorskip("matplotlib").use("svg")
    monkeypatch.setattr(pytest.importorskip("matplotlib.pyplot"), "show", lambda: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(ROOT / "examples")
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)

    cells = json.loads((ROOT / "examples/ringlet.ipynb").read_text())["cells"]
    settings, *rest = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {}
    exec(settings, names)
    names["FLAGS"] = ["--model", "softmax", "--epochs", "1", "--device", "cpu"]
    for code in rest:
        exec(code, names)

    assert names["answers"] == [7, 2, 1, 0, 4, 1, 4, 9]
    assert "Over mpi, the ring trains at" in capsys.readouterr().out
