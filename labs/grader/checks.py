"""Runs a lab's checks, each in a process of its own."""

import hashlib
import json
import secrets
import signal
import textwrap
from dataclasses import dataclass
from pathlib import Path

from grader.build import architecture_of
from grader.limits import first_miss
from grader.process import LINES_SHOWN, Command, Json, Outcome, excerpt, run

SIGNAL_STATUS = 128  # gpusim, like a shell, adds this to the signal that ended its command.
FOLLOW_ON = "Mend the checks above first: this may have the same cause."
# So that Open MPI 4 and 5 start any number of ranks, also as root in a container, and leave the errors to them.
OPEN_MPI = ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_orte_execute_quiet"]
MPI_SETTINGS = dict.fromkeys([*OPEN_MPI, "OMPI_MCA_rmaps_base_oversubscribe"], "1")
MPI_SETTINGS["PRTE_MCA_rmaps_default_mapping_policy"] = ":oversubscribe"


def why_failed(outcome: Outcome, seconds: float, passed: str, ranks: int) -> str | None:
    """Each rank prints `passed` as it ends. An exit(0) on the way does not."""
    if outcome.status == 0 and outcome.output.count(passed) == ranks:
        return None
    lines = outcome.output.replace(passed, "").splitlines()[-LINES_SHOWN:]
    if outcome.status is None:
        lines.append(f"still running after {seconds:g} s: an endless loop, or a wait for something that never comes")
    elif outcome.status < 0 or SIGNAL_STATUS < outcome.status < SIGNAL_STATUS + signal.NSIG:
        lines.append(f"crashed: {signal.strsignal(abs(outcome.status) % SIGNAL_STATUS)}")
    elif outcome.status == 0 or not lines:
        lines.append(f"the program ended with status {outcome.status} before the check did")
    return excerpt(lines)


@dataclass
class Runner:
    lab: Json
    gpusim: Path | None
    seconds: float
    secret: str

    def run_check(self, check: Json, program: Path, all_right_so_far: bool) -> tuple[Json, bool]:
        """The check's result, and whether the code's output was right."""
        report = program.with_name("report.json")
        launcher: Command = ["mpirun", "-np", str(self.lab["ranks"])] if "ranks" in self.lab else []
        if self.gpusim:
            launcher = [
                self.gpusim,
                "--arch",
                architecture_of(self.lab),
                "--shuffle-blocks",
                "--report-json",
                report,
                "--",
            ]
        token = secrets.token_hex(8)
        settings = {"LAB_SEED": hashlib.sha256(self.secret.encode()).hexdigest(), "LAB_TOKEN": token, **MPI_SETTINGS}
        outcome = run([*launcher, program, check["name"]], program.parent, self.seconds, settings, limited=True)

        problem = why_failed(outcome, self.seconds, f"check passed{token}\n", self.lab.get("ranks", 1))
        is_right, hint, points = problem is None, check["hint"], float(problem is None)
        has_limits = "at_most" in check or "at_least" in check
        if not is_right and (has_limits or not all_right_so_far):
            hint = FOLLOW_ON
        elif has_limits and (miss := first_miss(check, json.loads(report.read_text()), self.lab["edit"])):
            problem, points = miss.problem, miss.points
        message = f"{problem}\nHint: {hint}" if problem else ""
        return {"name": check["name"], "passed": problem is None, "points": points, "message": message}, is_right

    def run_all(self, program: Path, quietly: bool) -> tuple[list[Json], bool]:
        results, all_right = [], True
        for check in self.lab["checks"]:
            result, is_right = self.run_check(check, program, all_right)
            results.append(result)
            all_right &= is_right
            verdict = "ok" if result["passed"] else f"{result['points']:.2f}" if is_right else "FAIL"
            if not quietly:
                print(f"{verdict:<6}{check['name']}\n{textwrap.indent(result['message'], ' ' * 6)}".rstrip())
        return results, all_right
