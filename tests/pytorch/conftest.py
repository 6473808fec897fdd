import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def program():
    """The `ringlet` under test."""
    path = Path(os.environ.get("RINGLET_BUILD", Path(__file__).parents[2] / "build")).resolve() / "ringlet"
    assert path.is_file(), f"{path} does not exist; build it, or name its folder in RINGLET_BUILD"
    return path


def pytest_sessionfinish(session, exitstatus):
    """Without PyTorch every module is skipped, which pytest would report as a failure to find tests."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and skipped:
        session.exitstatus = pytest.ExitCode.OK
