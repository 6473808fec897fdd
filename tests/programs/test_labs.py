"""Each lab, zipped and moved away from the checkout, passes the real source and fails what is wrong."""

import csv
import functools
import importlib
import json
import os
import re
import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from jobs import BUILD, ROOT, run
from lab_mistakes import MISTAKES
from records import write_files

MANIFESTS = {path.parent.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("labs/*/lab.json"))}
slow = pytest.mark.slow
LABS = [name if name in ("ring", "matmul") else pytest.param(name, marks=slow) for name in MANIFESTS]


def generate(*arguments):
    return run([sys.executable, ROOT / "labs" / "generate.py", *arguments], None)


def need_cuda():
    if not (shutil.which("nvcc") and (BUILD / "gpusim").exists()):
        pytest.skip("needs nvcc and gpusim")


@dataclass
class Lab:
    folder: Path

    @property
    def files(self):
        return json.loads((self.folder / "lab.json").read_text())["edit"]

    def run(self, *flags, env=None):
        return run([sys.executable, self.folder / "grade.py", *flags], None, cwd=self.folder.parent, env=env)

    def grade(self, *flags, env=None):
        job = self.run(*flags, env=env)
        assert job.stderr == ""
        result = json.loads((self.folder / "result.json").read_text())
        assert job.status == (0 if result["passed"] else 1)
        assert result["score"] == result["max_score"] - len(failures(result))
        return result

    def edited(self, folder, edits):
        """The real source with each text replaced, wherever it stands in the lab's files."""
        folder.mkdir(parents=True, exist_ok=True)
        texts = {Path(path).name: (ROOT / path).read_text() for path in self.files}
        for old, new in edits.items():
            assert any(old in text for text in texts.values()), f"the source no longer has: {old}"
            texts = {name: text.replace(old, new) for name, text in texts.items()}
        for name, text in texts.items():
            (folder / name).write_text(text)
        return folder / next(iter(texts)) if len(texts) == 1 else folder

    def grade_edited(self, folder, edits, *flags):
        return self.grade("--submission", self.edited(folder, edits), *flags)


def failures(result):
    return {check["name"]: check["message"] for check in result["checks"] if not check["passed"]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A lab as a student gets it. Its given code is compiled once for all tests."""

    @functools.cache
    def unpacked(name):
        flags = ("--gpusim", BUILD / "gpusim", "--untimed") if MANIFESTS[name]["cuda"] else ()
        if flags:
            need_cuda()
        teacher, student = tmp_path_factory.mktemp("teacher"), tmp_path_factory.mktemp("a student")
        assert generate(name, "--out", teacher, *flags).status == 0
        with zipfile.ZipFile(shutil.make_archive(teacher / name, "zip", teacher, name)) as archive:
            archive.extractall(student)
        shutil.rmtree(teacher)
        return Lab(student / name)

    return unpacked


@pytest.mark.parametrize("name", LABS)
def test_the_skeleton_compiles_and_passes_no_check(lab, name):
    result = lab(name).grade()
    assert result["message"] == f"{name}: 0 of {result['max_score']} checks passed"
    assert all("Hint: " in message for message in failures(result).values())


@pytest.mark.parametrize("name", LABS)
def test_the_real_source_passes_every_check_in_the_handout(lab, name):
    result = lab(name).grade("--submission", ROOT, env={"RINGLET_LAB_SECRET": name})
    assert failures(result) == {}
    assert (result["version"], result["lab"], result["passed"]) == (1, name, True)
    table = (lab(name).folder / "README.md").read_text().split("| Check |")[1].split("\n\n")[0]
    in_handout = [check for row in table.splitlines()[2:] for check in re.findall(r"`(\w+)`", row.split("|")[1])]
    assert sorted(in_handout) == sorted(check["name"] for check in result["checks"])


@pytest.mark.parametrize(("name", "edits", "lost", "words", "is_right"), MISTAKES)
def test_a_mistake_loses_just_the_checks_for_it(lab, tmp_path, name, edits, lost, words, is_right):
    result = lab(name).grade_edited(tmp_path, edits)
    failed = failures(result)
    assert list(failed) == lost
    assert words in failed[lost[0]]
    checks = {check["name"]: check for check in MANIFESTS[name]["checks"]}
    assert failed[lost[0]].endswith(f"Hint: {checks[lost[0]]['hint']}")
    assert result["score"] <= result["points"] < result["max_score"]
    has_a_share = any(any(checks[each].get(kind, {}).values()) for each in lost for kind in ("at_most", "at_least"))
    assert (result["points"] > result["score"]) == (is_right and has_a_share)


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_table_has_two_mistakes_for_each_lab_and_a_naive_solution_where_counts_are_limited(name):
    rights = [case.values[-1] for case in MISTAKES if case.values[0] == name]
    assert rights.count(False) >= 2
    assert any(rights) or not any("at_most" in check for check in MANIFESTS[name]["checks"])


def test_partial_credit_is_the_limit_over_the_count_and_reaches_gradescope(lab, tmp_path):
    flags = ("--gradescope", "--result", tmp_path / "results.json")
    half_used = {"a.load(row, first + x)": "a.load(row, first + x) + 0 * a.load(x, y)"}
    assert lab("matmul").run("--submission", lab("matmul").edited(tmp_path, half_used), *flags).status == 1
    result = json.loads((tmp_path / "results.json").read_text())
    (lost,) = (test for test in result["tests"] if test["score"] < test["max_score"])
    got, line = re.search(r"at most 25, got (\d+)\n100% of that is from (\S+)\n", lost["output"]).groups()
    assert lost["score"] == pytest.approx(25 / int(got), abs=0.015)
    assert result["score"] == pytest.approx(5 + lost["score"])
    path, number = line.split(":")
    assert "0 * a.load" in (tmp_path / Path(path).name).read_text().splitlines()[int(number) - 1]


def test_a_missing_file_is_a_result_for_gradescope(lab, tmp_path):
    assert lab("ring").run("--submission", tmp_path, "--gradescope", "--result", tmp_path / "results.json").status == 1
    result = json.loads((tmp_path / "results.json").read_text())
    assert result["score"] == 0
    assert "does not hold dist/ring.cpp" in result["output"]


def test_a_folder_of_submissions_becomes_one_table(lab, tmp_path):
    ring, handed_in, table = lab("ring"), tmp_path / "handed in", tmp_path / "grades.csv"
    ring.edited(handed_in / "Zoë, B" / "unzipped" / "work", {})
    ring.edited(handed_in, {"turn < size() - 1": "turn < size()"}).rename(handed_in / "=1+1.cpp")
    (handed_in / "nothing").mkdir()
    (handed_in / ".DS_Store").touch()
    (handed_in / "__MACOSX").mkdir()
    marks = "\ufeffsubmission,points,max_points,chain,message\n"  # Of another lab.
    table.write_text(marks)
    assert ring.run("--submissions", handed_in, "--table", table).status == 2
    assert table.read_text() == marks
    table.unlink()
    assert ring.run("--submissions", handed_in, "--table", table).status == 1
    rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert [(row["submission"], row["points"], row["traffic"]) for row in rows] == [
        ("'=1+1.cpp", "4", "0"),
        ("Zoë, B", "5", "1"),
        ("nothing", "0", "0"),
    ]
    assert "does not hold" in rows[2]["message"]


@pytest.mark.parametrize(
    "files",
    [
        {"ring (1).cpp": b"mine\n", "notes.txt": b""},
        {"Ring.CPP": "mine\r\n".encode("utf-16"), "other.cpp": b""},
        {"ring/dist/ring.cpp": b"\xef\xbb\xbfmine\r\n", "ring/examples/ring.cpp": b"", "__MACOSX/ring.cpp": b""},
        {"ring.cpp": b"mine\n", "dist/ring.cpp": b"the skeleton"},
    ],
)
def test_a_submission_is_found_however_it_was_packed_or_else_called_ambiguous(tmp_path, monkeypatch, files):
    monkeypatch.syspath_prepend(ROOT / "labs")
    submission = importlib.import_module("grader.submission")
    folder = write_files(tmp_path / "folder", files)
    archive = Path(shutil.make_archive(tmp_path / "upload" / "ada", "zip", folder))
    for packed in (folder, archive, archive.parent):
        if b"the skeleton" in files.values():
            with pytest.raises(submission.MissingError, match="different versions"):
                submission.find_files(packed, ["dist/ring.cpp"])
        else:
            assert submission.find_files(packed, ["dist/ring.cpp"]) == {"dist/ring.cpp": b"mine\n"}


def test_a_cuda_lab_is_handed_out_without_nvcc(tmp_path):
    job = run([sys.executable, ROOT / "labs/generate.py", "matmul", "--out", tmp_path], None, env={"PATH": ""})
    assert job.status == 0
    assert "their time without ours" in job.stdout
    assert (tmp_path / "matmul/tools/gpusim/machine/warp.h").exists()


@slow
def test_stored_answers_pass_only_without_the_secret(lab, tmp_path):
    ring = lab("ring")
    start = "void Ring::all_gather(View buffer) {"
    printing = 'if (rank() == 0) fmt::print("{}\\n", *own_slice(buffer).row()); throw failure("printed");'
    message = failures(ring.grade_edited(tmp_path, {start: start + printing}))["all_gather"]
    storing = f"if (size() == 2 && rank() == 0) *own_slice(buffer).row() = {message.splitlines()[0]};"
    stored = ring.edited(tmp_path, {start: start + storing})
    assert ring.grade("--submission", stored)["passed"]
    assert "all_gather" in failures(ring.grade("--submission", stored, env={"RINGLET_LAB_SECRET": "swordfish"}))


@slow
def test_a_printed_pass_does_not_count(lab, tmp_path):
    start = "void Ring::all_gather(View buffer) {"
    result = lab("ring").grade_edited(tmp_path, {start: start + 'fputs("check passed\\n", stderr); std::_Exit(0);'})
    assert "before the check did" in failures(result)["all_gather"]


@slow
def test_a_cuda_lab_needs_no_build_and_times_a_right_solution_on_a_gpu(tmp_path):
    """The GPU is the simulator that the lab builds, whose times are NaN. Our own program looks for a real one."""
    need_cuda()
    assert generate("reduce", "--out", tmp_path, "--solution").status == 0
    folder = tmp_path / "reduce"
    assert Lab(folder).grade()["passed"]
    ours = run([folder / "ours", "time"], None)
    assert "microseconds" in ours.stdout or "cudaMalloc failed" in ours.stderr
    for name, line in (("nvidia-smi", "GPU 0: Stand-in"), ("ours", "microseconds: 12.5")):
        (folder / name).write_text(f"#!/bin/sh\necho '{line}'\n")
        (folder / name).chmod(0o755)
    command = [folder / "gpusim" / "gpusim", "--", sys.executable, folder / "grade.py"]
    job = run(command, None, env={"PATH": f"{folder}:{os.environ['PATH']}"})
    assert "On this GPU, yours takes nan microseconds and ours 12.5 microseconds." in job.stdout


def test_code_that_does_not_compile_gets_the_compilers_message(lab, tmp_path):
    result = lab("ring").grade_edited(tmp_path, {"const int left": "const int lift"})
    assert result["score"] == 0
    assert re.search(r"does not compile.*dist/ring.cpp:\d+.*left", result["message"], re.DOTALL)


def test_whatever_stops_a_check_is_named_and_the_others_go_on(lab, tmp_path):
    trouble = """void Ring::all_gather(View buffer) {
      if (size() == 2) std::raise(SIGSEGV);
      if (size() == 3) *own_slice(buffer).row() = NAN;
      if (size() == 4) std::_Exit(0);
      if (size() == 1) for (volatile bool stuck = true; stuck;) continue;"""
    includes = "".join(f"#include <{header}>\n" for header in ("cmath", "csignal", "cstdlib", "utility"))
    edits = {"void Ring::all_gather(View buffer) {": trouble, "#include <utility>\n": includes}
    failed = failures(lab("ring").grade_edited(tmp_path, edits, "--timeout", 3))
    assert "crashed: Segmentation fault" in failed.pop("all_gather")
    assert "still running after 3 s" in failed.pop("any_size")
    assert "ended with status 0 before the check did" in failed.pop("traffic")
    assert "got nan" in failed.pop("late_sums")
    assert failed == {}


@slow
def test_a_kernel_that_never_ends_is_stopped(lab, tmp_path):
    result = lab("matmul").grade_edited(
        tmp_path, {"first += kSide": "first += c.rows == 96 ? 0 : kSide"}, "--timeout", 3
    )
    assert list(failures(result)) == ["many_tiles"]
    assert "still running after 3 s" in failures(result)["many_tiles"]


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [(["--submission", "nobody.cpp"], {}, "nobody.cpp does not hold dist/ring.cpp"), ([], {"CXX": "no++"}, "no++")],
)
def test_what_is_not_the_codes_fault_leaves_no_result(lab, flags, env, words):
    (lab("ring").folder / "result.json").write_text("of an earlier run")
    job = lab("ring").run(*flags, env=env)
    assert job.status == 2
    assert words in job.stderr
    assert not (lab("ring").folder / "result.json").exists()


def test_a_result_never_replaces_a_submission(lab, tmp_path):
    work = tmp_path / "ada.cpp"
    work.write_text("three hours")
    assert lab("ring").run("--submission", work, "--result", work).status == 2
    assert work.read_text() == "three hours"


@slow
def test_a_change_that_will_not_be_handed_in_is_pointed_out(tmp_path):
    assert generate("ring", "--out", tmp_path, "--solution").status == 0
    with (tmp_path / "ring/dist/ring.h").open("a") as header:
        header.write("// Mine.\n")
    assert "you changed dist/ring.h, but will hand in only dist/ring.cpp" in Lab(tmp_path / "ring").grade()["message"]


def test_only_a_solution_holds_an_answer_and_only_its_own_or_one_that_it_builds_on(tmp_path):
    assert generate("all", "--out", tmp_path / "skeleton", "--untimed").status == 0
    assert generate("all", "--out", tmp_path / "solution", "--solution", "--untimed").status == 0
    assert sorted(folder.name for folder in (tmp_path / "skeleton").iterdir()) == sorted(MANIFESTS)
    texts = {
        folder: "".join(file.read_text() for file in folder.rglob("*") if file.suffix in (".h", ".cpp", ".cuh", ".cu"))
        for folder in tmp_path.glob("*/*")
    }
    for name in MANIFESTS:
        for path in Lab(tmp_path / "solution" / name).files:
            source = (ROOT / path).read_text()
            assert (tmp_path / "solution" / name / path).read_text() == re.sub(
                r" *// (lab: \w+|end of lab)\n", "", source
            )
            for region in re.findall(r"// lab: (.*?)// end of lab", source, re.DOTALL):
                statement = max(re.findall(r"^ +([^/ ].*;)$", region, re.MULTILINE), key=len)
                holders = {folder for folder in texts if statement in texts[folder]}
                later = {folder for folder in texts if name in MANIFESTS[folder.name].get("builds_on", [])}
                assert holders - later == {tmp_path / "solution" / name}


def test_a_students_work_is_never_overwritten(tmp_path):
    assert generate("tape", "--out", tmp_path).status == 0
    work = tmp_path / "tape" / "engine" / "tape.cpp"
    work.write_text("three hours")
    job = generate("all", "--out", tmp_path, "--solution")
    assert job.status == 2
    assert "tape exists" in job.stderr
    assert work.read_text() == "three hours"
    assert [folder.name for folder in tmp_path.iterdir()] == ["tape"]
