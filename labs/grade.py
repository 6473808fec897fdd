"""Builds this lab, runs its checks and writes the result as JSON.

The exit status is 0 if every check passed, 1 if not, and 2 if the lab could not be graded.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
BUILD = FOLDER / "build"
PATH_TO_LAB = re.compile(rf"{re.escape(str(FOLDER))}/(build/tmp\w+/)?")  # Or to the copy of a submission in it.
RESULT_VERSION = 1
COMPILE_SECONDS = 300
LINES_SHOWN = 20
LINE_WIDTH = 240
CHECK_LIMITS = {resource.RLIMIT_DATA: 2 << 30, resource.RLIMIT_FSIZE: 16 << 20, resource.RLIMIT_CORE: 0}
SIGNAL_STATUS = 128  # gpusim, like a shell, adds this to the signal that ended its command.
PASSED = "check passed\n"  # What labs/check.cpp prints last. An exit(0) on the way does not.

# The linker drops unused functions, and with them their calls into the parts of Ringlet that a lab leaves out.
CXX_FLAGS = ["-pthread", "-ffunction-sections", "-Werror=return-type"]
CXX_LINK_FLAGS = ["-Wl,--gc-sections"]
NVCC_FLAGS = ["-arch=compute_80", "-cudart=shared", "--no-compress", "-lineinfo", "--expt-relaxed-constexpr"]
HOST_CODE_ONLY = "#undef __NVCC__\n"  # Or fmt 9 takes it for device code, and does not compile.

Json = dict[str, Any]
Command = Sequence[str | Path]


class SetupError(Exception):
    """Something is wrong with the machine or the command line, and not with the student's code."""


class BuildError(Exception):
    """The student's code does not compile or link."""


@dataclass
class Outcome:
    status: int | None  # None if it ran out of time.
    output: str


def run(command: Command, cwd: Path, seconds: float, prepare: Callable[[], None] | None = None) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=prepare,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            status = process.returncode
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        return Outcome(status, output.read())


def excerpt(lines: list[str]) -> str:
    return "\n".join(PATH_TO_LAB.sub("", line)[:LINE_WIDTH] for line in lines)


def words_of(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


class Builder:
    def __init__(self, lab: Json) -> None:
        self.lab = lab
        if lab["cuda"]:
            self.compiler, self.libraries = ["nvcc", *NVCC_FLAGS], ["-lfmt"]
        else:
            self.compiler = [*words_of("CXX", "c++"), *CXX_FLAGS, *words_of("CXXFLAGS")]
            self.libraries = [*CXX_LINK_FLAGS, *words_of("LDFLAGS"), "-lfmt"]
        self.compiler += ["-std=c++20", f"-I{FOLDER}"]
        if shutil.which(self.compiler[0]) is None:
            raise SetupError(f"this lab needs the compiler {self.compiler[0]}, which is not on the PATH")
        for runtime in FOLDER.rglob("libcudart.so.*") if lab["cuda"] else ():
            if f"release {runtime.suffix[1:]}." not in run(["nvcc", "--version"], FOLDER, COMPILE_SECONDS).output:
                raise SetupError(f"this lab needs nvcc {runtime.suffix[1:]}, whose runtime its gpusim stands in for")

    def compile(self, arguments: Command, cwd: Path) -> None:
        outcome = run([*self.compiler, *arguments], cwd, COMPILE_SECONDS)
        if outcome.status != 0:
            lines = outcome.output.splitlines()
            if len(lines) > LINES_SHOWN:
                (BUILD / "compile.log").write_text(outcome.output)
                lines[LINES_SHOWN:] = ["... all of it is in build/compile.log"]
            raise BuildError(excerpt(lines) or "the compiler did not finish")

    def given_object(self, work: Path) -> Path:
        """All that the student does not edit, compiled as one unit and kept until any of it changes."""
        digest = hashlib.sha256(shlex.join(self.compiler).encode())
        headers = sorted(FOLDER.rglob("*.h"))
        for path in [*headers, *self.lab["given"]]:
            digest.update((FOLDER / path).read_bytes())
        kept = BUILD / f"given-{digest.hexdigest()[:16]}.o"
        if not kept.exists():
            print("Compiling the given code, once ...", flush=True)
            includes = "".join(f'#include "{path}"\n' for path in self.lab["given"])
            (work / "given.cpp").write_text(HOST_CODE_ONLY + includes)
            try:
                self.compile(["-c", "given.cpp"], work)
            except BuildError as error:
                raise SetupError(f"the given code does not compile; it needs C++20 and fmt:\n{error}") from None
            (work / "given.o").replace(kept)
        return kept

    def program(self, sources: Path, work: Path) -> Path:
        flags = ["-D_GLIBCXX_ASSERTIONS", *(["-g"] if sources == FOLDER else [])]
        inputs = [*self.lab["edit"], self.given_object(work), *self.libraries]
        self.compile([*flags, *inputs, "-o", work / "checks"], sources)
        return work / "checks"


def find_gpusim(chosen: Path | None) -> Path:
    carried = FOLDER / "gpusim" / "gpusim"
    if chosen is None and carried.exists():
        carried.chmod(0o755)  # Not every archive keeps the mode.
        chosen = carried
    found = shutil.which(chosen.resolve() if chosen else "gpusim")
    if found is None:
        raise SetupError("this lab needs gpusim: build Ringlet with CUDA, and give --gpusim its build/gpusim")
    trial = run([found, "--", "true"], FOLDER, COMPILE_SECONDS)
    if trial.status != 0:
        raise SetupError(f"{found} does not run here; give --gpusim one built on this machine:\n{trial.output}")
    return Path(found)


def copy_submission(submission: Path, files: list[str], work: Path) -> None:
    """Takes a lone file under any name; or from a folder, each file at its place in the lab or else at the top."""
    for path in files:
        places = [submission / path, submission / Path(path).name, *([submission] if len(files) == 1 else [])]
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            raise SetupError(f"{submission} does not hold {path}")
        (work / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(found, work / path)


def limit_resources() -> None:
    for kind, limit in CHECK_LIMITS.items():
        with contextlib.suppress(ValueError):  # The machine's own limit is lower.
            resource.setrlimit(kind, (limit, limit))


def why_failed(outcome: Outcome, seconds: float) -> str | None:
    if outcome.status == 0 and outcome.output.endswith(PASSED):
        return None
    lines = outcome.output.splitlines()[-LINES_SHOWN:]
    if outcome.status is None:
        lines.append(f"still running after {seconds:g} s: an endless loop, or a wait for something that never comes")
    elif outcome.status < 0 or SIGNAL_STATUS < outcome.status < SIGNAL_STATUS + signal.NSIG:
        lines.append(f"crashed: {signal.strsignal(abs(outcome.status) % SIGNAL_STATUS)}")
    elif outcome.status == 0 or not lines:
        lines.append(f"the program ended with status {outcome.status} before the check did")
    return excerpt(lines)


def shares_of(count: str, kernels: list[Json]) -> dict[str, float]:
    """One of the counts that a lab.json may limit, by the source line or the instruction that it comes from."""
    shares: dict[str, float] = defaultdict(float)
    fetched = sum(kernel["fetched_bytes"] for kernel in kernels)
    for kernel in kernels:
        if count == "global_loads":
            for instruction, executions in kernel["instructions"].items():
                shares[instruction] += executions if instruction.startswith("ld.global") else 0
        elif count == "percent_of_fetched_bytes_unused":
            for line in kernel["lines"]:
                shares[line["source"]] += 100 * (line["fetched_bytes"] - line["used_bytes"]) / max(fetched, 1)
        else:
            for line in kernel["lines"]:
                shares[line["source"]] += line[count]
    return shares


def over_limit(report: Path, limits: dict[str, int]) -> str | None:
    for count, limit in limits.items():
        shares = shares_of(count, json.loads(report.read_text())["kernels"])
        if (total := sum(shares.values())) > limit:
            worst = max(shares, key=shares.__getitem__)
            problem = f"{count.replace('_', ' ')}: expected at most {limit}, got {total:.0f}"
            return excerpt([problem, f"The largest part is from {worst}"])
    return None


def run_check(check: Json, program: Path, gpusim: Path | None, seconds: float, all_passed_so_far: bool) -> Json:
    report = program.with_name("report.json")
    simulator: Command = [gpusim, "--report-json", report, "--"] if gpusim else []
    outcome = run([*simulator, program, check["name"]], program.parent, seconds, limit_resources)
    problem = why_failed(outcome, seconds)
    if problem is None and "at_most" in check:
        problem = over_limit(report, check["at_most"])
    elif problem is not None and ("at_most" in check or not all_passed_so_far):
        check = {**check, "hint": "Mend the checks above first: this may have the same cause."}
    message = f"{problem}\nHint: {check['hint']}" if problem else ""
    print(f"FAIL  {check['name']}\n{textwrap.indent(message, ' ' * 6)}" if problem else f"ok    {check['name']}")
    return {"name": check["name"], "passed": problem is None, "message": message}


def warning_of_changes(lab: Json) -> str:
    changed = [
        path
        for path, checksum in lab["checksums"].items()
        if hashlib.sha256((FOLDER / path).read_text().encode()).hexdigest() != checksum
    ]
    if not changed:
        return ""
    return f"Warning: you changed {', '.join(changed)}, but will hand in only {' and '.join(lab['edit'])}.\n"


def grade(lab: Json, arguments: argparse.Namespace, work: Path) -> Json:
    builder = Builder(lab)
    gpusim = find_gpusim(arguments.gpusim) if lab["cuda"] else None
    if arguments.submission:
        copy_submission(arguments.submission, lab["edit"], work)
    try:
        program = builder.program(work if arguments.submission else FOLDER, work)
    except BuildError as error:
        checks = [{"name": check["name"], "passed": False, "message": "not run"} for check in lab["checks"]]
        return result_of(lab, checks, f"The code does not compile:\n{error}\n")
    checks = []
    for check in lab["checks"]:
        checks.append(run_check(check, program, gpusim, arguments.timeout, all(done["passed"] for done in checks)))
    if not arguments.submission:
        program.replace(BUILD / program.name)  # For a debugger.
    return result_of(lab, checks, warning_of_changes(lab))


def result_of(lab: Json, checks: list[Json], preface: str = "") -> Json:
    score = sum(check["passed"] for check in checks)
    return {
        "version": RESULT_VERSION,
        "lab": lab["name"],
        "passed": score == len(checks),
        "score": score,
        "max_score": len(checks),
        "message": f"{preface}{lab['name']}: {score} of {len(checks)} checks passed",
        "checks": checks,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submission", type=Path, help="grade this file, or this folder's, in place of the lab's own")
    parser.add_argument("--result", type=Path, default=FOLDER / "result.json", help="default: result.json in the lab")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for each check (default: 10)")
    parser.add_argument("--gpusim", type=Path, help="for a CUDA lab (default: the lab's copy, or else the PATH's)")
    arguments = parser.parse_args()
    try:
        if not (FOLDER / "lab.json").exists():
            raise SetupError("run the copy in a lab's folder; labs/generate.py makes one")
        if arguments.result.suffix != ".json" or arguments.result.resolve() == FOLDER / "lab.json":
            raise SetupError(f"--result would replace {arguments.result}; name a .json file of its own")
        arguments.result.unlink(missing_ok=True)
        BUILD.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as work:
            result = grade(json.loads((FOLDER / "lab.json").read_text()), arguments, Path(work))
        print(result["message"])
        arguments.result.parent.mkdir(parents=True, exist_ok=True)
        arguments.result.write_text(json.dumps(result, indent=2) + "\n")
    except (SetupError, OSError) as error:
        print(f"grade.py: {error}", file=sys.stderr)
        return 2
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
