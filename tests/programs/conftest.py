import itertools

import pytest

pytest.register_assert_rewrite("jobs")

from arrays import ONE_STEP  # noqa: E402
from jobs import BUILD, mpirun, run, write_digits  # noqa: E402
from records import write_files  # noqa: E402


@pytest.fixture
def data(tmp_path):
    return write_digits(tmp_path / "data")


@pytest.fixture
def train(tmp_path, data):
    """Runs train_mnist into a new folder: on the CPU and on `data`, unless the flags say otherwise."""
    numbers = itertools.count()

    def job(*flags, ranks=None, under=(), env=None, timeout=600):
        out = tmp_path / f"run{next(numbers)}"
        program = [BUILD / "train_mnist", "--device", "cpu", "--data", data, "--log-every", 1, "--out", out, *flags]
        return run([*under, *(mpirun(ranks) if ranks else ()), *program], out, env=env, timeout=timeout)

    return job


@pytest.fixture
def step_on(train, tmp_path):
    """Writes these files into a new folder, and takes one step on them, or on the `path` in that folder."""
    numbers = itertools.count()

    def job(files, *flags, path=""):
        return train(*ONE_STEP, "--data", write_files(tmp_path / f"set{next(numbers)}", files) / path, *flags)

    return job
