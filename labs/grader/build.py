"""Compiles a submission with the lab's given code and checks."""

import hashlib
import os
import shlex
import shutil
from pathlib import Path

from grader.process import BUILD, FOLDER, LINES_SHOWN, Command, Json, SetupError, excerpt, run

# The linker drops unused functions, and with them their calls into the parts of Ringlet that a lab leaves out.
CXX_FLAGS = ["-pthread", "-ffunction-sections", "-Werror=return-type"]
CXX_LINK_FLAGS = ["-Wl,--gc-sections"]
NVCC_FLAGS = ["--expt-relaxed-constexpr", "-Wno-deprecated-gpu-targets"]
# gpusim runs the PTX, and learns the registers from the machine code. Under conda it needs the last flag to come first.
FOR_GPUSIM = ["-cudart=shared", "--no-compress", "-lineinfo", "-Xlinker=--enable-new-dtags"]
HOST_CODE_ONLY = "#undef __NVCC__\n"  # Or fmt 9 takes it for device code, and does not compile.
HEADERS = (".h", ".cuh")


class BuildError(Exception):
    """The student's code does not compile or link."""


def architecture_of(lab: Json) -> str:
    return str(lab.get("arch", "sm_80"))


def words_of(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


class Builder:
    def __init__(self, lab: Json, cuda_target: list[str] | None = None, folder: Path = FOLDER) -> None:
        self.lab, self.folder = lab, folder
        cuda_target = cuda_target or [f"-arch={architecture_of(lab)}", *FOR_GPUSIM]
        self.libraries = [*lab.get("libraries", []), *([] if "-DFMT_HEADER_ONLY" in cuda_target else ["-lfmt"])]
        if lab["cuda"]:
            self.compiler = ["nvcc", *NVCC_FLAGS, *cuda_target]
        else:
            compiler = words_of("MPICXX", "mpicxx") if "ranks" in lab else words_of("CXX", "c++")
            self.compiler = [*compiler, *CXX_FLAGS, *words_of("CXXFLAGS")]
            self.libraries = [*CXX_LINK_FLAGS, *words_of("LDFLAGS"), *self.libraries]
        self.compiler += ["-std=c++20", *lab.get("flags", []), "-I.", f"-I{folder}"]
        if shutil.which(self.compiler[0]) is None:
            raise SetupError(f"this lab needs the compiler {self.compiler[0]}, which is not on the PATH; see SETUP.md")

    def compile(self, arguments: Command, cwd: Path) -> None:
        outcome = run([*self.compiler, *arguments], cwd)
        if outcome.status != 0:
            lines = outcome.output.splitlines()
            if len(lines) > LINES_SHOWN:
                lines[LINES_SHOWN:] = ["..."]
                if cwd == FOLDER:
                    (BUILD / "compile.log").write_text(outcome.output)
                    lines[-1] += " all of it is in build/compile.log"
            raise BuildError(excerpt(lines) or "the compiler did not finish")

    def given_object(self, work: Path) -> Path:
        """All that the student's files do not change, compiled as one unit and kept until any of it changes."""
        digest = hashlib.sha256(shlex.join(self.compiler).encode())
        for path in self.lab["checksums"]:
            digest.update((self.folder / path).read_bytes())
        kept = self.folder / BUILD.name / f"given-{digest.hexdigest()[:16]}.o"
        if not kept.exists():
            print("Compiling the given code, once ...", flush=True)
            includes = "".join(f'#include "{path}"\n' for path in self.lab["given"])
            includes += "".join(f"#include <{header}>\n" for header in self.lab.get("system_headers", []))
            (work / "given.cpp").write_text(HOST_CODE_ONLY + includes)
            try:
                self.compile(["-c", "given.cpp"], work)
            except BuildError as error:
                raise SetupError(f"the given code does not compile; see SETUP.md for what it needs:\n{error}") from None
            (work / "given.o").replace(kept)
        return kept

    def program(self, sources: Path, work: Path) -> Path:
        """`sources` is the lab's folder, or one with just the files that are to be edited."""
        own = [path for path in self.lab["edit"] if not path.endswith(HEADERS)]
        inputs = [*own, *(self.folder / path for path in self.lab.get("with", [])), self.given_object(work)]
        flags = ["-D_GLIBCXX_ASSERTIONS", *(["-g"] if sources == FOLDER else [])]
        self.compile([*flags, *inputs, *self.libraries, "-o", work / "checks"], sources)
        return work / "checks"
