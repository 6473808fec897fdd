"""Finds the files of a lab in what a student has handed in."""

import shutil
from pathlib import Path


class MissingError(Exception):
    """A file was not handed in, or it is not clear which one is meant."""


def find_file(submission: Path, path: str, is_only: bool = False) -> Path | None:
    """A lone file counts under any name. In a folder, the file may be at its place in the lab, or anywhere."""
    if submission.is_file():
        return submission if is_only else None
    name = Path(path).name
    for place in (submission / path, submission / name):
        if place.is_file():
            return place
    named = sorted(file for file in submission.rglob("*") if file.name.lower() == name.lower() and file.is_file())
    found = [file for file in named if file.as_posix().endswith(f"/{path}")] or named
    if len(found) > 1:
        raise MissingError(f"{submission} holds {name} more than once: {', '.join(map(str, found))}")
    return found[0] if found else None


def copy_submission(submission: Path, files: list[str], work: Path) -> None:
    for path in files:
        found = find_file(submission, path, is_only=len(files) == 1)
        if found is None:
            raise MissingError(f"{submission} does not hold {path}")
        (work / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(found, work / path)
