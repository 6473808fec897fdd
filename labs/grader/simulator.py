"""Finds gpusim, or builds it from the source that a CUDA lab carries."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grader.build import HOST_CODE_ONLY
from grader.process import BUILD, FOLDER, Command, SetupError, run

SOURCE = FOLDER / "tools" / "gpusim"
HOME = FOLDER / "gpusim"
LIBRARY_FOLDER = "gpusim-lib"
LIBRARY_UNITS = ("instructions", "machine", "runtime", "ptx")
# As in tools/gpusim/CMakeLists.txt.
FLAGS = ["-fPIC", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-fno-semantic-interposition", *(["-march=x86-64-v3"] if os.uname().machine == "x86_64" else [])]


def nvcc_release() -> str:
    return run(["nvcc", "--version"]).output.partition("release ")[2].partition(".")[0]


def build(work: Path) -> None:
    """With nvcc, which knows where CUDA's headers are."""
    runtime = f"libcudart.so.{nvcc_release()}"
    nvcc = ["nvcc", "-std=c++20", f"-I{FOLDER}", "-cudart=none", "-Wno-deprecated-gpu-targets"]
    nvcc += [f'-DGPUSIM_LIBRARY_FOLDER="{LIBRARY_FOLDER}"', f'-DGPUSIM_RUNTIME="{runtime}"']

    def call(arguments: Command) -> None:
        outcome = run([*nvcc, *arguments], work)
        if outcome.status != 0:
            raise SetupError(f"gpusim does not compile; see SETUP.md for what it needs:\n{outcome.output[-2000:]}")

    def compile_folder(name: str) -> None:
        includes = "".join(f'#include "{path}"\n' for path in sorted((SOURCE / name).glob("*.cpp")))
        (work / f"{name}.cpp").write_text(HOST_CODE_ONLY + includes)
        call(["-O0" if name == "launcher" else "-O2", f"-Xcompiler={','.join(FLAGS)}", "-c", f"{name}.cpp"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_folder, [*LIBRARY_UNITS, "launcher"]))
    exports = (SOURCE / "runtime" / "exports.map.in").read_text()
    (work / "exports.map").write_text(exports.replace("@CUDAToolkit_VERSION_MAJOR@", nvcc_release()))
    (work / HOME.name / LIBRARY_FOLDER).mkdir(parents=True)
    library = ["-shared", f"-Xlinker=-soname={runtime},--version-script=exports.map"]
    call([*library, *(f"{name}.o" for name in LIBRARY_UNITS), "-lfmt", "-o", f"{HOME.name}/{LIBRARY_FOLDER}/{runtime}"])
    call(["launcher.o", "-lfmt", "-o", f"{HOME.name}/gpusim"])


def find_gpusim(chosen: Path | None) -> Path:
    if chosen is None and not HOME.exists():
        print("Compiling gpusim, once. This takes a minute or two ...", flush=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as work:
            build(Path(work))
            if not HOME.exists():  # Another run may have been sooner.
                (Path(work) / HOME.name).rename(HOME)
    if chosen is None:
        (HOME / "gpusim").chmod(0o755)  # Not every archive keeps the mode.
    program = (chosen or HOME / "gpusim").resolve()
    cure = "give --gpusim another" if chosen else f"remove {HOME}, and it will be built anew"
    if shutil.which(program) is None:
        raise SetupError(f"{program} is not a program; {cure}")
    if not (program.parent / LIBRARY_FOLDER / f"libcudart.so.{nvcc_release()}").exists():
        raise SetupError(f"{program} was not built for nvcc {nvcc_release()}; {cure}")
    if (trial := run([program, "--shuffle-blocks", "--", "true"])).status != 0:
        raise SetupError(f"{program} does not run here; {cure}:\n{trial.output}")
    return program
