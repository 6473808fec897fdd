"""Runs clang-tidy on all C++ and CUDA sources, given a build folder and the CUDA Toolkit's, if there is one.

It reads the build's own units, so that a folder's files share the cost of their headers here too.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These two rules look only at the file that is compiled, and not at those that a unit includes.
MAIN_FILE_RULES = "--checks=-*,misc-unused-alias-decls,misc-unused-using-decls"
THEIR_SUBJECT = re.compile(r"^\s*(?:using [\w:]*::|namespace )(\w+)(?:;| = ).*", re.MULTILINE)


def may_have_unused_name(source: str) -> bool:
    """Only then is a file worth reading again for those rules."""
    code = re.sub(r"//.*", "", Path(source).read_text())
    others = set(re.findall(r"\w+", THEIR_SUBJECT.sub("", code)))
    return not others.issuperset(THEIR_SUBJECT.findall(code))


def tracked(*patterns: str) -> set[str]:
    names = subprocess.check_output(["git", "ls-files", *patterns], text=True).splitlines()
    return {str(Path(name).resolve()) for name in names}


def cpp_jobs(build: Path, with_unbuilt: bool) -> list[list[str]]:
    """Writes a database that has a command for each source, and not only for its unit."""
    entries = json.loads((build / "compile_commands.json").read_text())
    sources = tracked("*.cpp")
    jobs = []
    for entry in list(entries):
        unit = entry["file"]
        members = re.findall(r'#include "(.*)"', Path(unit).read_text()) if "/Unity/" in unit else [unit]
        if sources.isdisjoint(members):
            continue
        sources -= set(members)
        jobs.append([unit])
        for source in set(members) - {unit}:
            entries.append({**entry, "file": source, "command": entry["command"].replace(unit, source)})
            if may_have_unused_name(source):
                jobs.append([source, MAIN_FILE_RULES])
    jobs += [[source] for source in sorted(sources) if with_unbuilt]
    (build / "lint").mkdir(exist_ok=True)
    (build / "lint/compile_commands.json").write_text(json.dumps(entries))
    return [[*job, "-p", str(build / "lint")] for job in jobs]


def cuda_jobs(build: str, toolkit: str) -> list[list[str]]:
    flags = ["-std=c++20", "-I.", f"-I{build}/include", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}"]
    flags += ["-isystem", f"{toolkit}/include/cccl", "-Wno-unknown-cuda-version"]
    return [[source, "--", *flags] for source in sorted(tracked("*.cu", ":!tests/gpusim/cutlass"))]


def passes(job: list[str]) -> bool:
    done = subprocess.run(["clang-tidy-22", "--quiet", *job], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, done.stderr, sep="", flush=True)
    return done.returncode == 0


def main(build: str, toolkit: str = "") -> None:
    """Without CUDA's headers, only what was built can be read."""
    jobs = cpp_jobs(Path(build), with_unbuilt=bool(toolkit)) + (cuda_jobs(build, toolkit) if toolkit else [])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(passes, jobs))))


if __name__ == "__main__":
    main(*sys.argv[1:])
