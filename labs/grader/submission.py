"""Finds the files of a lab in what a student has handed in."""

import codecs
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath

CLUTTER = (".", "__MACOSX")  # How the names begin that an operating system or an editor adds.
SOURCE_SUFFIXES = (".cpp", ".cu", ".cuh", ".h")
MOST_BYTES = 1 << 20


class MissingError(Exception):
    """A file was not handed in, or it is not clear which one is meant."""


def as_source(content: bytes) -> bytes:
    """In an encoding that compilers read, with plain ends of lines."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def sources_in(submission: Path) -> Iterator[tuple[PurePath, bytes]]:
    """Of a folder or a zip archive, and of the archives in a folder."""

    def is_wanted(name: PurePath) -> bool:
        return name.suffix.lower() in SOURCE_SUFFIXES and not any(part.startswith(CLUTTER) for part in name.parts)

    for file in [submission] if submission.is_file() else sorted(filter(Path.is_file, submission.rglob("*"))):
        name = file.relative_to(submission)
        if is_wanted(name) and file.stat().st_size <= MOST_BYTES:
            yield name, file.read_bytes()
        elif zipfile.is_zipfile(file):
            try:
                with zipfile.ZipFile(file) as archive:
                    for member in archive.infolist():
                        if is_wanted(PurePath(member.filename)) and member.file_size <= MOST_BYTES:
                            yield name / member.filename, archive.read(member)
            except (zipfile.BadZipFile, RuntimeError, zlib.error) as error:
                raise MissingError(f"{file} cannot be unpacked: {error}") from None


def find_files(submission: Path, paths: list[str]) -> dict[str, bytes]:
    """Each by its name, wherever it lies. A lab's only file may have any name, if it comes alone."""
    if not submission.exists():
        return {}
    if submission.is_file() and not zipfile.is_zipfile(submission):
        return {paths[0]: as_source(submission.read_bytes())} if len(paths) == 1 else {}
    sources = {name: as_source(content) for name, content in sources_in(submission)}
    if len(paths) == len(sources) == 1:
        return {paths[0]: sources.popitem()[1]}
    found: dict[str, bytes] = {}
    for path in paths:
        named = [name for name in sources if name.name.lower() == PurePath(path).name.lower()]
        # Ringlet has files of one name in several folders, so the others count only at the top.
        if any(name.match(path) for name in named):
            named = [name for name in named if name.match(path) or name.parent.suffix == ".zip" or not name.parent.name]
        if len({sources[name] for name in named}) > 1:
            raise MissingError(f"{submission} holds different versions of {path}: {', '.join(map(str, named))}")
        if named:
            found[path] = sources[named[0]]
    return found


def copy_submission(submission: Path, paths: list[str], work: Path) -> None:
    found = find_files(submission, paths)
    for path in paths:
        if path not in found:
            raise MissingError(f"{submission} does not hold {path}")
        (work / path).parent.mkdir(parents=True, exist_ok=True)
        (work / path).write_bytes(found[path])
