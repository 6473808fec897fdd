"""A lab's result: as our own JSON, as Gradescope's, and as a row of a class's table."""

import csv
import json
from pathlib import Path

from grader.process import Json, SetupError

VERSION = 1


def result_of(lab: Json, checks: list[Json], preface: str = "") -> Json:
    score = sum(check["passed"] for check in checks)
    points = round(sum(check["points"] for check in checks), 2)
    partly = f", and {points:g} points with partial credit" if points > score else ""
    return {
        "version": VERSION,
        "lab": lab["name"],
        "passed": score == len(checks),
        "score": score,
        "points": points,
        "max_score": len(checks),
        "message": f"{preface}{lab['name']}: {score} of {len(checks)} checks passed{partly}",
        "checks": checks,
    }


def not_run(lab: Json, why: str) -> Json:
    checks = [{"name": check["name"], "passed": False, "points": 0, "message": "not run"} for check in lab["checks"]]
    return result_of(lab, checks, f"{why}\n")


def for_gradescope(result: Json) -> Json:
    tests = [
        {"name": check["name"], "score": check["points"], "max_score": 1, "output": check["message"]}
        for check in result["checks"]
    ]
    return {"score": result["points"], "output": result["message"], "output_format": "text", "tests": tests}


def write_json(path: Path, result: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=2) + "\n")


def as_text(cell: str) -> str:
    """A spreadsheet would take these for formulas."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def columns_of(lab: Json) -> list[str]:
    return ["submission", "points", "max_points", *(check["name"] for check in lab["checks"]), "message"]


def check_table_is_ours(path: Path, lab: Json) -> None:
    if path.exists() and not path.read_bytes().startswith(f"{','.join(columns_of(lab))}\r\n".encode("utf-8-sig")):
        raise SetupError(f"--table would replace {path}, which is not a table that this lab has written")


def write_table(path: Path, lab: Json, results: dict[str, Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        table = csv.writer(file)
        table.writerow(columns_of(lab))
        for name, result in results.items():
            points = [f"{each['points']:g}" for each in (result, *result["checks"])]
            table.writerow([as_text(name), points[0], result["max_score"], *points[1:], as_text(result["message"])])
