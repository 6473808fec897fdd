"""Generates labs from the marked regions of Ringlet's source. Each is a folder that needs nothing of the checkout."""

import argparse
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

LABS = Path(__file__).resolve().parent
ROOT = LABS.parent
NAMES = sorted(manifest.parent.name for manifest in LABS.glob("*/lab.json"))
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


def cut_regions(text: str, name: str, solution: bool) -> str:
    """Other labs' regions are always emptied, so that no lab gives another away."""

    def replace(region: re.Match[str]) -> str:
        if region["lab"] != name:
            return without_bodies(region["code"], region["indent"], "This belongs to another lab. Leave it empty.")
        return region["code"] if solution else without_bodies(region["code"], region["indent"], "Your code here.")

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


def generate(name: str, folder: Path, solution: bool, gpusim: Path) -> None:
    lab = json.loads((LABS / name / "lab.json").read_text())
    given = [path for pattern in lab["given"] for path in matching(pattern) if path not in lab["edit"]]
    lab |= {"name": name, "given": [*given, "labs/check.cpp", f"labs/{name}/checks.cpp"]}

    sources = with_headers(lab["edit"] + lab["given"])
    for path in lab["edit"]:
        if name not in (region["lab"] for region in REGION.finditer(sources[path])):
            raise GenerationError(f'{path} has no region from "// lab: {name}" to "// end of lab"')
    texts = {path: cut_regions(text, name, solution) for path, text in sources.items()}
    lab["checksums"] = {
        path: hashlib.sha256(text.encode()).hexdigest() for path, text in texts.items() if path not in lab["edit"]
    }
    texts["lab.json"] = json.dumps(lab, indent=2) + "\n"

    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for extra in (LABS / name / "README.md", LABS / "grade.py", ROOT / "LICENSE"):
        shutil.copy(extra, folder)
    print(f"{folder}: {'the solution is in' if solution else 'edit'} {' and '.join(lab['edit'])}")
    if lab["cuda"]:
        carry_gpusim(gpusim, folder / "gpusim")


def carry_gpusim(program: Path, folder: Path) -> None:
    if not program.is_file():
        print(f"  {program} is not built, so grading will need gpusim on the PATH, or --gpusim")
        return
    build = program.resolve().parent
    for path in (file.relative_to(build) for pattern in GPUSIM_FILES for file in build.glob(pattern)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / path, folder / path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="+", choices=[*NAMES, "all"], metavar="LAB", help=f"{', '.join(NAMES)} or all")
    parser.add_argument("--out", type=Path, required=True, help="the folder to make each lab's folder in")
    parser.add_argument("--solution", action="store_true", help="leave the real code in")
    parser.add_argument(
        "--gpusim", type=Path, default=ROOT / "build" / "gpusim", help="copied into CUDA labs (default: build/gpusim)"
    )
    arguments = parser.parse_args()
    folders = [arguments.out / name for name in NAMES if {name, "all"} & set(arguments.labs)]
    try:
        for folder in folders:
            if folder.exists():
                raise GenerationError(f"{folder} exists, and may hold somebody's work; choose another --out")
        for folder in folders:
            generate(folder.name, folder, arguments.solution, arguments.gpusim)
    except (GenerationError, OSError) as error:
        print(f"generate.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
