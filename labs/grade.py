"""Builds this lab, runs its checks and writes the result as JSON.

The exit status is 0 if every check passed, 1 if not, and 2 if the lab could not be graded.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

from grader import results, timing
from grader.build import Builder, BuildError
from grader.checks import Runner
from grader.process import BUILD, FOLDER, Json, SetupError
from grader.simulator import find_gpusim
from grader.submission import CLUTTER, MissingError, copy_submission

SECRET = "RINGLET_LAB_SECRET"


def warning_of_changes(lab: Json) -> str:
    changed = [
        path
        for path, checksum in lab["checksums"].items()
        if hashlib.sha256((FOLDER / path).read_text(errors="replace").encode()).hexdigest() != checksum
    ]
    if not changed:
        return ""
    return f"Warning: you changed {', '.join(changed)}, but will hand in only {' and '.join(lab['edit'])}.\n"


def grade(builder: Builder, runner: Runner, submission: Path | None, in_class: bool = False) -> Json:
    lab = runner.lab
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        work = Path(scratch)
        sources = work if submission else FOLDER
        if submission:
            copy_submission(submission, lab["edit"], work)
        try:
            program = builder.program(sources, work)
        except BuildError as error:
            return results.not_run(lab, f"The code does not compile:\n{error}")
        checks, all_right = runner.run_all(program, quietly=in_class)
        preface = warning_of_changes(lab)
        if lab["cuda"] and all_right and not in_class and timing.has_gpu():
            preface += timing.compare_times(lab, sources, work)
        if not submission:
            program.replace(BUILD / program.name)  # For a debugger.
    return results.result_of(lab, checks, preface)


def grade_or_zero(builder: Builder, runner: Runner, submission: Path | None, in_class: bool = False) -> Json:
    try:
        return grade(builder, runner, submission, in_class)
    except MissingError as error:
        return results.not_run(runner.lab, str(error))


def grade_class(builder: Builder, runner: Runner, folder: Path, table: Path) -> bool:
    results.check_table_is_ours(table, runner.lab)
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith(CLUTTER))
    rows = {}
    for entry in entries:
        if entry.resolve() != table.resolve():
            result = rows[entry.name] = grade_or_zero(builder, runner, entry, in_class=True)
            print(f"{result['points']:5g} of {result['max_score']}  {entry.name!a}", flush=True)
    if not rows:
        raise SetupError(f"{folder} holds no submission")
    results.write_table(table, runner.lab, rows)
    return all(result["passed"] for result in rows.values())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"{SECRET} in the environment seeds the inputs.")
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument("--submission", type=Path, help="grade this file, or this folder's, in place of the lab's own")
    whose.add_argument("--submissions", type=Path, help="grade every file or folder in this folder, into --table")
    parser.add_argument("--result", type=Path, help="default: result.json in the lab")
    parser.add_argument("--gradescope", action="store_true", help="write the result as Gradescope's results.json")
    parser.add_argument("--table", type=Path, help="a CSV file, with a row for each of --submissions")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for each check (default: 10)")
    parser.add_argument("--gpusim", type=Path, help="for a CUDA lab (default: the lab's own, which is built once)")
    arguments = parser.parse_args()
    if bool(arguments.submissions) != bool(arguments.table):
        parser.error("--submissions and --table go together")
    if arguments.submissions and (arguments.result or arguments.gradescope):
        parser.error("--result and --gradescope are for one submission")
    arguments.result = arguments.result or FOLDER / "result.json"
    return arguments


def main() -> int:
    arguments = parse_arguments()
    try:
        if not (FOLDER / "lab.json").exists():
            raise SetupError("run the copy in a lab's folder; labs/generate.py makes one")
        if arguments.result.suffix != ".json" or arguments.result.resolve() == FOLDER / "lab.json":
            raise SetupError(f"--result would replace {arguments.result}; name a .json file of its own")
        if not arguments.submissions:
            arguments.result.unlink(missing_ok=True)
        BUILD.mkdir(exist_ok=True)
        lab = json.loads((FOLDER / "lab.json").read_text())
        builder = Builder(lab)
        secret = os.environ.pop(SECRET, "")  # The submission does not get to see it.
        runner = Runner(lab, find_gpusim(arguments.gpusim) if lab["cuda"] else None, arguments.timeout, secret)
        if arguments.submissions:
            return 0 if grade_class(builder, runner, arguments.submissions, arguments.table) else 1
        # Gradescope shows a student nothing but the result, so a missing file has to be one.
        result = (grade_or_zero if arguments.gradescope else grade)(builder, runner, arguments.submission)
        print(result["message"])
        results.write_json(arguments.result, results.for_gradescope(result) if arguments.gradescope else result)
    except (SetupError, MissingError, OSError) as error:
        print(f"grade.py: {error}", file=sys.stderr)
        return 2
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
