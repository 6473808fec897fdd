"""Each lab, zipped and moved away from the checkout, passes the real source and fails what is wrong."""

import functools
import json
import re
import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from jobs import BUILD, ROOT, run

LABS = ["tape", "softmax", "matmul", "conv_backward", "ring", "sharded_adam"]
CUDA_LABS = ["softmax", "matmul"]
slow = pytest.mark.slow


def generate(*arguments):
    return run([sys.executable, ROOT / "labs" / "generate.py", "--gpusim", BUILD / "gpusim", *arguments], None)


@dataclass
class Lab:
    folder: Path

    @property
    def files(self):
        return json.loads((self.folder / "lab.json").read_text())["edit"]

    def run(self, *flags, env=None):
        return run([sys.executable, self.folder / "grade.py", *flags], None, cwd=self.folder.parent, env=env)

    def grade(self, *flags):
        job = self.run(*flags)
        assert job.stderr == ""
        result = json.loads((self.folder / "result.json").read_text())
        assert job.status == (0 if result["passed"] else 1)
        assert result["score"] == result["max_score"] - len(failures(result))
        return result

    def grade_edited(self, folder, edits, *flags):
        """Grades the real source with each text replaced, wherever it stands in the lab's files."""
        texts = {Path(path).name: (ROOT / path).read_text() for path in self.files}
        for old, new in edits.items():
            assert any(old in text for text in texts.values()), f"the source no longer has: {old}"
            texts = {name: text.replace(old, new) for name, text in texts.items()}
        for name, text in texts.items():
            (folder / name).write_text(text)
        return self.grade("--submission", folder / next(iter(texts)) if len(texts) == 1 else folder, *flags)


def failures(result):
    return {check["name"]: check["message"] for check in result["checks"] if not check["passed"]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A lab as a student gets it. Its given code is compiled once for all tests."""

    @functools.cache
    def unpacked(name):
        if name in CUDA_LABS and not (shutil.which("nvcc") and (BUILD / "gpusim").exists()):
            pytest.skip("needs nvcc and gpusim")
        teacher, student = tmp_path_factory.mktemp("teacher"), tmp_path_factory.mktemp("a student")
        assert generate(name, "--out", teacher).status == 0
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
    result = lab(name).grade("--submission", ROOT)
    assert failures(result) == {}
    assert (result["version"], result["lab"], result["passed"]) == (1, name, True)
    table = (lab(name).folder / "README.md").read_text().split("| Check |")[1].split("\n\n")[0]
    in_handout = [check for row in table.splitlines()[2:] for check in re.findall(r"`(\w+)`", row.split("|")[1])]
    assert sorted(in_handout) == sorted(check["name"] for check in result["checks"])


def mistake(name, what, edits, lost, words, marks=()):
    return pytest.param(name, edits, lost.split(), words, id=f"{name}: {what}", marks=marks)


TILE_COPIES = "a_tile[y][x] = a.load(row, first + x);\n    b_tile[y][x] = b.load(first + y, col);"
DOWN_COLUMNS = {"a_tile[y][x] = a.load(row, first + x)": "a_tile[x][y] = a.load(row - y + x, first + y)"}
SCATTERED_SUM = """__shared__ float sums[kBlockThreads][2];
    sums[threadIdx.x][0] = sum;
    __syncthreads();
    sum = 0;
    for (int lane = 0; lane < team; ++lane) sum += sums[threadIdx.x / team * team + lane][0];
    return {largest, argmax, logf(sum),"""

# fmt: off
MISTAKES = [
    mistake("tape", "runs dead ends",
            {"if (std::exchange(entry.output->written, false))": "entry.output->written = false;"},
            "dead_ends on_ready", "without a gradient for its output"),
    mistake("tape", "ready at the first use", {"input->uses == 0 && ": ""},
            "on_ready second_step", "expected the order", slow),
    mistake("tape", "keeps gradients", {"std::exchange(entry.output->value, {})": "entry.output->value"},
            "memory", "still has its memory", slow),

    mistake("softmax", "does not subtract the largest",
            {"expf(logit - largest)": "expf(logit)", "(sum, team)),": "(sum, team)) - largest,"},
            "large_logits", "got inf"),
    mistake("softmax", "gives each lane a run of columns",
            {"int col = first_col(); col < logits.cols; col += col_step()":
             "int packets = (logits.cols + col_step() - 1) / col_step(), col = first_col() * packets;"
             "packets-- > 0 && col < logits.cols; col += P::kSize"},
            "coalescing", "unused: expected at most 25, got", slow),
    mistake("softmax", "sums through strided shared memory",
            {"return {largest, argmax, logf(warp_sum(sum, team)),": SCATTERED_SUM},
            "bank_conflicts", "loss.cu:", slow),
    mistake("softmax", "loads past the last row", {"if (row() >= logits.rows) return;": ""},
            "awkward_sizes", "out of bounds", slow),
    mistake("softmax", "lets the last of equals win", {"col < argmax": "col > argmax"},
            "accuracy", "argmax is the label: expected", slow),

    mistake("matmul", "has one barrier", {"__syncthreads();  // Nobody": "// Nobody"},
            "many_tiles ragged_edges coalescing reuse bank_conflicts", "at kernels/cuda/ladder/matmul_shared_tiles.cu",
            slow),
    mistake("matmul", "has no tiles", {TILE_COPIES: "", "a_tile[y][k] * b_tile[k][x]":
                                       "a.load(row, first + k) * b.load(first + k, col)"},
            "reuse", "global loads: expected at most", slow),
    mistake("matmul", "copies down columns", DOWN_COLUMNS, "coalescing bank_conflicts", "at most 25, got"),
    mistake("matmul", "copies down padded columns", {**DOWN_COLUMNS, "a_tile[kSide][kSide]": "a_tile[kSide][33]"},
            "coalescing", "unused: expected at most 25, got", slow),
    mistake("matmul", "transposes a tile", {"b_tile[y][x]": "b_tile[x][y]", "b_tile[k][x]": "b_tile[x][k]"},
            "bank_conflicts", "bank conflicts: expected at most 0", slow),
    mistake("matmul", "reads past the edge", {"b.load(first + y, col)": "b.data[(first + y) * b.cols + col]"},
            "ragged_edges", "out of bounds", slow),

    mistake("conv_backward", "forgets the stride", {"y + window.pad.h - p * window.stride.h": "y + window.pad.h - p"},
            "dx_stride dx_oblong", "dx[0, 2, 0, 0]: expected"),
    mistake("conv_backward", "always overwrites", {"define(dw,": "define(overwrite(dw.view),"},
            "slots", "accumulated, dw[", slow),

    mistake("ring", "leaves each sum with a neighbour",
            {"int turn = 1; turn < size(); ++turn": "int turn = 0; turn < size() - 1; ++turn"},
            "reduce_scatter any_size traffic late_sums", " of 2, buffer["),
    mistake("ring", "takes a turn too many", {"turn < size() - 1": "turn < size()"},
            "traffic", "expected 6, got 7", slow),
    mistake("ring", "does not wait for the sums", {"  wait_for_sums();": ""}, "late_sums", "of 3, buffer[", slow),
    mistake("ring", "waits for the sums only before gathering",
            {"  wait_for_sums();\n}": "}", "all_gather(View buffer) {": "all_gather(View buffer) { wait_for_sums();"},
            "late_sums", "of 3, buffer[", slow),
    mistake("ring", "has a negative neighbour", {"rank() + size() - 1": "rank() - 1"},
            "reduce_scatter all_gather any_size traffic late_sums", "and -1", slow),

    mistake("sharded_adam", "clips by its own slices' norm", {"collectives_.all_reduce(squared_norm_.view());": ""},
            "clipping overlap", "the norm: expected"),
    mistake("sharded_adam", "never clips",
            {"clipped_gradient(update, i);": "update.gradients.row()[i];", ".squared_norm = squared_norm,": ""},
            "clipping overlap", "expected", slow),
    mistake("sharded_adam", "shares moments between buckets", {"bucket.begin / collectives_.size());": "0);"},
            "one_rank many_buckets clipping overlap bf16", "after step 1", slow),
    mistake("sharded_adam", "reads sums that are under way", {"wait_for(last_sent_);\n  side_.zero": "side_.zero"},
            "overlap", "expected", slow),
    mistake("sharded_adam", "corrects the bias for one step", {"std::pow(adam.beta2, t)": "adam.beta2"},
            "later_steps weight_decay", "after step 3 of Adam", slow),
]
# fmt: on


@pytest.mark.parametrize(("name", "edits", "lost", "words"), MISTAKES)
def test_a_mistake_loses_just_the_checks_for_it(lab, tmp_path, name, edits, lost, words):
    failed = failures(lab(name).grade_edited(tmp_path, edits))
    assert list(failed) == lost
    assert words in failed[lost[0]]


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


def test_only_a_solution_holds_an_answer_and_only_its_own(tmp_path):
    assert generate("all", "--out", tmp_path / "skeleton").status == 0
    assert generate("all", "--out", tmp_path / "solution", "--solution").status == 0
    assert sorted(folder.name for folder in (tmp_path / "skeleton").iterdir()) == sorted(LABS)
    texts = {
        folder: "".join(file.read_text() for file in folder.rglob("*") if file.suffix in (".h", ".cpp", ".cuh", ".cu"))
        for folder in tmp_path.glob("*/*")
    }
    for name in LABS:
        for path in Lab(tmp_path / "solution" / name).files:
            source = (ROOT / path).read_text()
            assert (tmp_path / "solution" / name / path).read_text() == re.sub(
                r" *// (lab: \w+|end of lab)\n", "", source
            )
            for region in re.findall(r"// lab: (.*?)// end of lab", source, re.DOTALL):
                statement = max(re.findall(r"^ +([^/ ].*;)$", region, re.MULTILINE), key=len)
                assert [folder for folder in texts if statement in texts[folder]] == [tmp_path / "solution" / name]


def test_a_students_work_is_never_overwritten(tmp_path):
    assert generate("tape", "--out", tmp_path).status == 0
    work = tmp_path / "tape" / "engine" / "tape.cpp"
    work.write_text("three hours")
    job = generate("all", "--out", tmp_path, "--solution")
    assert job.status == 2
    assert "tape exists" in job.stderr
    assert work.read_text() == "three hours"
    assert [folder.name for folder in tmp_path.iterdir()] == ["tape"]
