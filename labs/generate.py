"""Generates labs from the marked regions of Ringlet's source. Each is a folder that needs nothing of the checkout."""

import argparse
import hashlib
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from grader import timing
from grader.build import Builder, BuildError
from grader.process import BUILD, Json, SetupError
from grader.simulator import LIBRARY_UNITS

LABS = Path(__file__).resolve().parent
ROOT = LABS.parent
NAMES = sorted(manifest.parent.name for manifest in LABS.glob("*/lab.json"))
GPUSIM_SOURCES = [f"tools/gpusim/{folder}/*.cpp" for folder in (*LIBRARY_UNITS, "launcher")]
GPUSIM_FILES = ("gpusim", "gpusim-lib/libcudart.so.*")

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
REGION = re.compile(r"^(?P<indent> *)// lab: (?P<lab>\w+)\n(?P<code>.*?)^ *// end of lab\n", re.MULTILINE | re.DOTALL)


class GenerationError(Exception):
    pass


def without_bodies(code: str, indent: str, note: str) -> str:
    """The functions with their comments and signatures, and a note in place of each body."""

    def stub(function: re.Match[str]) -> str:
        body = [f"// {note}"] if re.search(r"\bvoid ", function["head"]) else [f"// {note}", "return {};"]
        return function["head"] + "{\n" + "".join(f"{indent}  {line}\n" for line in body) + indent + "}\n"

    # clang-format keeps a function on one line, or else puts its last brace under its first letter.
    return re.sub(rf"^(?P<head>{indent}\w[^{{]*)\{{(.*\}}|(\n.*)*?\n{indent}\}})\n", stub, code, flags=re.MULTILINE)


def cut_regions(text: str, lab: Json, solution: bool) -> str:
    """A lab comes with our answers to those that it builds on. All others' regions are emptied."""

    def replace(region: re.Match[str]) -> str:
        is_own = region["lab"] == lab["name"]
        if (solution and is_own) or region["lab"] in lab.get("builds_on", []):
            return region["code"]
        note = "Your code here." if is_own else "This belongs to another lab. Leave it empty."
        return without_bodies(region["code"], region["indent"], note)

    return REGION.sub(replace, text)


def with_headers(sources: list[str]) -> dict[str, str]:
    """The text of these files, and of all that they include."""
    texts: dict[str, str] = {}
    waiting = list(sources)
    while waiting:
        path = waiting.pop()
        if path not in texts:
            texts[path] = (ROOT / path).read_text()
            waiting += INCLUDE.findall(texts[path])
    return texts


def matching(pattern: str) -> list[str]:
    paths = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob(pattern))
    if not paths:
        raise GenerationError(f"a lab.json lists {pattern}, but the source has no such file")
    return paths


def load_lab(name: str) -> Json:
    lab: Json = json.loads((LABS / name / "lab.json").read_text())
    given = [
        path for pattern in [*lab["given"], "labs/check.cpp", f"labs/{name}/checks.cpp"] for path in matching(pattern)
    ]
    return lab | {"name": name, "given": [path for path in given if path not in lab["edit"] + lab.get("with", [])]}


def write_files(texts: dict[str, str], folder: Path) -> None:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def write_sources(lab: Json, folder: Path, solution: bool) -> Json:
    """Returns the lab with the checksums of what is not to be edited."""
    sources = with_headers(lab["edit"] + lab.get("with", []) + lab["given"])
    for path in lab["edit"]:
        if lab["name"] not in (region["lab"] for region in REGION.finditer(sources[path])):
            raise GenerationError(f'{path} has no region from "// lab: {lab["name"]}" to "// end of lab"')
    texts = {path: cut_regions(text, lab, solution) for path, text in sources.items()}
    write_files(texts, folder)
    fixed = {path: text for path, text in texts.items() if path not in lab["edit"]}
    return lab | {"checksums": {path: hashlib.sha256(text.encode()).hexdigest() for path, text in fixed.items()}}


def carry_gpusim(program: Path | None, folder: Path) -> None:
    """Its source, and if given the program too, which spares students the wait for the compiler."""
    sources = [path for pattern in GPUSIM_SOURCES for path in matching(pattern)]
    write_files(with_headers([*sources, "tools/gpusim/runtime/exports.map.in"]), folder)
    if program is None:
        return
    build = program.resolve().parent
    for path in (file.relative_to(build) for pattern in GPUSIM_FILES for file in build.glob(pattern)):
        (folder / "gpusim" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / path, folder / "gpusim" / path)


def compile_ours(lab: Json, folder: Path) -> None:
    """Our solution as a program that needs only a driver, for grade.py to time beside a student's."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / BUILD.name).mkdir()
        builder = Builder(write_sources(lab, work, solution=True), timing.FOR_ANY_GPU + timing.SELF_CONTAINED, work)
        shutil.copy(builder.program(work, work), folder / timing.OURS)


def generate(name: str, folder: Path, arguments: argparse.Namespace) -> None:
    lab = write_sources(load_lab(name), folder, arguments.solution)
    (folder / "lab.json").write_text(json.dumps(lab, indent=2) + "\n")
    for extra in (LABS / name / "README.md", LABS / "SETUP.md", LABS / "grade.py", ROOT / "LICENSE"):
        shutil.copy(extra, folder)
    shutil.copytree(LABS / "grader", folder / "grader", ignore=shutil.ignore_patterns("__pycache__"))
    print(f"{folder}: {'the solution is in' if arguments.solution else 'edit'} {' and '.join(lab['edit'])}")
    if not lab["cuda"]:
        return
    carry_gpusim(arguments.gpusim, folder)
    try:
        if not arguments.untimed:
            compile_ours(lab, folder)
    except (SetupError, BuildError) as error:
        print(f"  On a real GPU, students will see their time without ours: {error}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="+", choices=[*NAMES, "all"], metavar="LAB", help=f"{', '.join(NAMES)} or all")
    parser.add_argument("--out", type=Path, required=True, help="the folder to make each lab's folder in")
    parser.add_argument("--solution", action="store_true", help="leave the real code in")
    parser.add_argument(
        "--gpusim", type=Path, help="copied into CUDA labs (default: each student's grade.py builds it)"
    )
    parser.add_argument("--untimed", action="store_true", help="do not compile our kernels, to be timed on real GPUs")
    arguments = parser.parse_args()
    folders = [arguments.out / name for name in NAMES if {name, "all"} & set(arguments.labs)]
    try:
        if arguments.gpusim and not arguments.gpusim.is_file():
            raise GenerationError(f"--gpusim {arguments.gpusim} is not built; leave the flag out")
        for folder in folders:
            if folder.exists():
                raise GenerationError(f"{folder} exists, and may hold somebody's work; choose another --out")
        for folder in folders:
            generate(folder.name, folder, arguments)
    except (GenerationError, OSError) as error:
        print(f"generate.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
