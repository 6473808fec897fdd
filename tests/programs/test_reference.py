"""The flags in docs/reference.md are the programs' own --help. Run this file by itself to bring them up to date."""

import re

import pytest
from jobs import BUILD, ROOT, mpirun, run
from saved import output, ringlet

PAGE = ROOT / "docs" / "reference.md"
SECTION = re.compile(r"^### ((?:ringlet|gpusim).*)\n\n```text\n((?s:.*?))^```$", re.MULTILINE)
PRINTED = dict(SECTION.findall(PAGE.read_text()))


def help_of(command, env=None):
    """None if the program is not in this build."""
    program, *words = command.split()
    if program == "gpusim" and not (BUILD / program).exists():
        return None
    job = run([BUILD / program, *words, "--help"], None, env=env)
    assert job.status == 0, job.stderr
    return job.stdout


@pytest.mark.parametrize("command", PRINTED)
def test_the_reference_is_the_help(command):
    text = help_of(command)
    if text is None:
        pytest.skip("built without CUDA")
    assert PRINTED[command] == text, "to update the page, run python3 tests/programs/test_reference.py"


def test_every_command_is_in_the_reference():
    commands = re.findall(r"^  (\w+)  +", help_of("ringlet"), re.MULTILINE)
    assert {"ringlet", "gpusim", *(f"ringlet {name}" for name in commands if name != "help")} == set(PRINTED)


def test_the_help_does_not_depend_on_the_environment():
    env = {"RINGLET_REGISTRY": "/elsewhere", "RINGLET_HOST": "localhost", "SAGEMAKER_BIND_TO_PORT": "1", "COLUMNS": "9"}
    assert help_of("ringlet serve", env) == PRINTED["ringlet serve"]


def test_train_mnist_has_the_same_flags_and_its_own_defaults():
    text = help_of("train_mnist")
    assert text.partition("Images:")[2].partition("Example:")[0] in PRINTED["ringlet train"]
    assert "Default: cnn" in " ".join(text.split())
    assert text.endswith("Example:\n  mpirun -np 8 train_mnist --epochs 2 --out runs/first\n")


@pytest.mark.parametrize("command", ["eval", "predict", "export", "register", "list", "serve", "doctor"])
def test_every_command_has_help_with_an_example_and_refuses_unknown_flags(command):
    text = output(command, "--help")
    assert f"Example:\n  ringlet {command}" in text
    assert output("help", command) == text
    assert f"  {command} " in output("help")
    ringlet(command, "--frobnicate").assert_refused(f"ringlet {command}: ", "--help")


def test_the_version_is_printed():
    version = output("--version")
    assert version.startswith("Ringlet 0.")
    assert [output(command, "--version") for command in ("train", "eval")] == [version] * 2
    assert run([BUILD / "train_mnist", "--version"], None).stdout == version


def test_under_mpirun_doctors_help_is_printed_once():
    assert run([*mpirun(2), BUILD / "ringlet", "doctor", "--help"], None).stdout == PRINTED["ringlet doctor"]


if __name__ == "__main__":
    section = "### {}\n\n```text\n{}```".format
    PAGE.write_text(SECTION.sub(lambda old: section(old[1], help_of(old[1]) or old[2]), PAGE.read_text()))
