#!/usr/bin/env python3
"""Checks what can be known of the tuned CUDA kernels' speed without a GPU.

From the machine code of every architecture in the build: that a kernel keeps nothing on the stack, where spilled
registers go, and has the instructions that it was written for. From ptxas: that it lets a kernel's wgmma instructions
overlap. From a run on aligned shapes under gpusim: that a kernel has no bank conflict, and uses 90% or more of the
global bytes that it fetches.

Needs cuobjdump, nvdisasm and ptxas on PATH, and a build with the tests. Exits with 1 on a miss, 77 if it cannot look.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

CANNOT_LOOK = 77
MIN_USED = 0.9

# A pattern for each instruction, in the assembler's spelling.
INSTRUCTIONS = {
    "HGMMA": r"\bHGMMA\.",
    "UTMALDG": r"\bUTMALDG\.",
    "MULTICAST": r"\bUTMALDG\S*\.MULTICAST",
    "UTMASTG": r"\bUTMASTG\.",
    "STSM": r"\bSTSM\.",
    "HMMA": r"\bHMMA\.",
    "LDSM": r"\bLDSM\.",
    "LDGSTS.128": r"\bLDGSTS\S*\.128",
    "LDG.128": r"\bLDG\.\S*128",
    "LDS.128": r"\bLDS\S*\.128",
    "STG.128": r"\bSTG\.\S*128",
}


@dataclass(frozen=True)
class Family:
    name: str
    pattern: str  # In the kernel's name.
    instructions: tuple[str, ...]
    oldest: int = 75  # For older architectures the kernel is a stub.
    gathers: bool = False  # Its single elements share sectors through the L1 cache, which gpusim does not model.


# The first that matches counts. Kernels that match none, such as the ladder's, are not tuned.
GATHER = r".*\(Read\)1"
FAMILIES = (
    Family("wgmma, scattering", r"wgmma_gemm.*ScatteredRows", ("HGMMA", "MULTICAST")),
    Family("wgmma to f32", r"wgmma_gemm.*Gradient<float>", ("HGMMA", "MULTICAST", "UTMASTG")),
    Family("wgmma to bf16", r"wgmma_gemm", ("HGMMA", "MULTICAST", "STSM", "UTMASTG")),
    Family("halo split sums", r"halo_sum_parts", ("LDG.128",)),
    Family("halo", r"halo_", ("HMMA", "LDSM", "LDGSTS.128"), oldest=80),
    Family("mma, gathering", r"mma_gemm" + GATHER, ("HMMA",), oldest=80, gathers=True),
    # ldmatrix cannot transpose tf32, so with both operands summed down their columns it has nothing to do.
    Family("mma tf32, transposing", r"mma_gemm<float(.*\(Sum\)1){2}", ("HMMA", "LDGSTS.128"), oldest=80),
    Family("mma tf32", r"mma_gemm<float", ("HMMA", "LDSM", "LDGSTS.128"), oldest=80),
    Family("mma bf16", r"mma_gemm", ("HMMA", "LDSM", "LDGSTS.128"), oldest=80),
    Family("simt, gathering", r"simt_gemm" + GATHER, ("LDS.128",), gathers=True),
    Family("simt", r"simt_gemm", ("LDG.128", "LDS.128")),
    Family("unaligned, by element", r"Packet<\w+, 1>", (), gathers=True),
    Family("resize", r"resize<Packet", ("LDG.128", "STG.128")),
    Family("memory-bound", r"Packet<", ("LDG.128",)),
)


@dataclass
class Code:
    """A kernel's machine code for one architecture."""

    registers: int
    stack_bytes: int
    instructions: set[str] = field(default_factory=set)


@dataclass
class Kernel:
    name: str
    family: Family
    code: dict[int, Code]  # By architecture.
    conflicts: int | None  # This and the next are None if it was not launched.
    used: float | None  # Also None if all its loads are TMA's.
    serialised: str | None  # The reason that ptxas gives, if it waits for each wgmma before it issues the next.

    def misses(self) -> list[str]:
        found = [] if self.code else ["no machine code"]
        for arch, code in self.code.items():
            if code.stack_bytes > 0:
                found.append(f"{code.stack_bytes} bytes of stack on sm_{arch}")
            found += [f"no {name} on sm_{arch}" for name in self.family.instructions if name not in code.instructions]
        if self.serialised:
            found.append(f"ptxas has serialised its wgmma: {self.serialised}")
        if self.conflicts:
            found.append(f"{self.conflicts} bank conflicts")
        if not self.family.gathers:
            if self.conflicts is None:
                found.append("not launched")
            if self.used is not None and self.used < MIN_USED:
                found.append(f"uses {self.used:.1%} of what it fetches")
        return found


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def machine_code(program: Path) -> dict[str, dict[int, Code]]:
    """By mangled name and architecture."""
    found: dict[str, dict[int, Code]] = {}
    listing = output_of("cuobjdump", "--dump-resource-usage", "--dump-sass", program)
    parts = re.split(r"^arch = sm_(\d+)\w*$", listing, flags=re.MULTILINE)
    for arch, text in zip(map(int, parts[1::2]), parts[2::2], strict=True):
        for symbol, registers, stack in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", text):
            found.setdefault(symbol, {})[arch] = Code(int(registers), int(stack))
        for function in text.split("Function : ")[1:]:
            present = {name for name, pattern in INSTRUCTIONS.items() if re.search(pattern, function)}
            found[function.split(maxsplit=1)[0]][arch].instructions = present
    return found


def serialised_in(ptx: Path) -> dict[str, str]:
    """The reasons by mangled name. ptxas only mentions this loss, and succeeds even if warnings are errors."""
    command = ["ptxas", "--verbose", "--gpu-name", "sm_90a", str(ptx), "--output-file", os.devnull]
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    loss = r"wgmma\S* instructions are serialized|warpgroup\.wait is injected"
    notes = re.findall(rf"\((C\d+)\).*?((?:{loss}).*?) in (?:the )?function '(\S+)'", said)
    return {symbol: f"{number}, {reason}" for number, reason, symbol in notes}


def serialised_kernels(program: Path) -> dict[str, str]:
    """Assembles the program's PTX again, since a build keeps no record of what ptxas said."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["cuobjdump", "--extract-ptx", "all", program.resolve()], check=True, stdout=subprocess.DEVNULL, cwd=folder
        )
        modules = [ptx for ptx in Path(folder).iterdir() if "wgmma.mma_async" in ptx.read_text()]
        if not modules:
            sys.exit(f"{program} holds no PTX with wgmma")
        return {symbol: reason for ptx in modules for symbol, reason in serialised_in(ptx).items()}


def short_name(name: str) -> str:
    """Without namespaces, return type and parameters."""
    name = re.sub(r"\(anonymous namespace\)::|\w+::|^void |_kernel|__nv_", "", name)
    return re.sub(r"(?<=[\w>])\(.*\)$", "", name).replace(" >", ">")


def tuned_kernels(gpusim: Path, workload: Path, code: dict[str, dict[int, Code]]) -> list[Kernel]:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        output_of(gpusim, "--arch", "sm_90a", "--report-json", report.name, "--", workload)
        entries = json.loads(Path(report.name).read_text())["kernels"]
    serialised = serialised_kernels(workload)

    kernels = []
    for entry in entries:
        name = short_name(entry["name"])
        family = next((family for family in FAMILIES if re.search(family.pattern, name)), None)
        if family is None:
            continue
        kernels.append(
            Kernel(
                name,
                family,
                {arch: one for arch, one in code.get(entry["symbol"], {}).items() if arch >= family.oldest},
                entry["bank_conflicts"] if entry["launches"] > 0 else None,
                entry["used_bytes"] / entry["fetched_bytes"] if entry["fetched_bytes"] > 0 else None,
                serialised.get(entry["symbol"]),
            )
        )
    return kernels


COLUMNS = "{:>7} {:>9} {:>5}  {:<28} {:>9} {:>6}  {}"


def row(kernels: list[Kernel], name: str) -> str:
    """The worst of each measure. A share of bytes that is not judged is in brackets."""
    family = kernels[0].family
    code = [one for kernel in kernels for one in kernel.code.values()]
    used = min((kernel.used for kernel in kernels if kernel.used is not None), default=None)
    return COLUMNS.format(
        len(kernels),
        max((one.registers for one in code), default="-"),
        max((one.stack_bytes for one in code), default="-"),
        " ".join(wanted for wanted in family.instructions if all(wanted in one.instructions for one in code)),
        max((kernel.conflicts for kernel in kernels if kernel.conflicts is not None), default="-"),
        "-" if used is None else f"({used:.0%})" if family.gathers else f"{used:.0%}",
        name,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--each", action="store_true", help="a row for each kernel, not only for each family")
    arguments = parser.parse_args()
    gpusim = arguments.build / "gpusim"
    workload = arguments.build / "audit_workload"

    for program in (gpusim, workload):
        if not program.is_file():
            parser.error(f"there is no {program}: build with CUDA and -DRINGLET_TESTS=ON")
    if missing := [tool for tool in ("cuobjdump", "nvdisasm", "ptxas") if shutil.which(tool) is None]:
        print(f"Cannot audit: no {' or '.join(missing)} on PATH")
        return CANNOT_LOOK
    code = machine_code(workload)
    if not code:
        print(f"Cannot audit: {workload} holds no machine code")
        return CANNOT_LOOK

    kernels = tuned_kernels(gpusim, workload, code)
    print("Machine code for", ", ".join(f"sm_{arch}" for arch in sorted({a for one in code.values() for a in one})))
    print(COLUMNS.format("kernels", "registers", "stack", "instructions", "conflicts", "used", "family"))
    misses = [f"{kernel.name}: {miss}" for kernel in kernels for miss in kernel.misses()]
    for family in FAMILIES:
        members = [kernel for kernel in kernels if kernel.family is family]
        if not members:
            misses.append(f"{family.name}: no kernel has such a name")
            continue
        print(row(members, family.name))
        if arguments.each:
            print(*(row([kernel], "  " + kernel.name) for kernel in members), sep="\n")
    print(f"{len(kernels)} kernels, {len(misses)} misses", *misses, sep="\n")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
