#!/usr/bin/env python3
"""Counts the instructions that a case's C takes on a Cortex-M under qemu. They are instructions, not cycles.

    count_instructions.py --core m4 --core m55 CASE..

It needs arm-none-eabi-gcc with newlib, and qemu-system-arm. Flash is the code, the weights and the library functions
that they call. The exit status is 1 if an integer result differs from that of `tenon run`, or if a limit is passed.
"""

import argparse
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cases import Case

HARNESS = Path(__file__).with_suffix(".c").resolve()
LINKER_SCRIPT = """SECTIONS {{
    .vectors 0 : {{ KEEP(*(.vectors)) }}
    .text {memory:#x} : {{ *(.text*) }}
    .rodata : {{ *(.rodata*) }}
    .data : {{ *(.data*) }}
    .bss : {{ *(.bss*) *(COMMON) }}
    /DISCARD/ : {{ *(.ARM.exidx*) *(.ARM.extab*) }}
}}
"""


@dataclass(frozen=True)
class Core:
    flags: str
    board: str
    memory: int  # Where the board has 4 MiB.


CORES = {
    "m0plus": Core("-mcpu=cortex-m0plus -mfloat-abi=soft", "mps2-an385", 0x20000000),
    "m3": Core("-mcpu=cortex-m3 -mfloat-abi=soft", "mps2-an385", 0x20000000),
    "m4": Core("-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "mps2-an386", 0x20000000),
    "m55": Core("-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547", 0x21000000),
}


@dataclass(frozen=True)
class Count:
    instructions: int
    flash: int
    stack: int
    uses_soft_float: bool
    outputs: bytes


def run(folder: Path, *command: object) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: {command[0]} ended with status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


def write_ports(folder: Path, inputs: int, outputs: int) -> None:
    """Writes the buffers and the calls that the harness needs for this model."""
    sizes = [f"MODEL_INPUT_{at}_BYTES" for at in range(inputs)] + [f"MODEL_OUTPUT_{at}_BYTES" for at in range(outputs)]
    names = [f"port{at}" for at in range(len(sizes))]
    buffers = "".join(f"static uint64_t {name}[{size} / 8 + 1];\n" for name, size in zip(names, sizes, strict=True))
    arguments = ", ".join(f"(void *){name}" for name in names)
    (folder / "ports.h").write_text(f"""{buffers}
static void *const ports[] = {{{", ".join(names)}}};
static const uint32_t port_bytes[] = {{{", ".join(sizes)}}};
#ifdef MODEL_STATE_BYTES
static uint64_t state[MODEL_STATE_BYTES / 8 + 1];
#define RESET_MODEL() model_reset(state)
#define RUN_MODEL(arena) model_run(arena, state, {arguments})
#else
#define RESET_MODEL()
#define RUN_MODEL(arena) model_run(arena, {arguments})
#endif
""")


def prepare(case: Case, folder: Path, tenon: Path, flags: list[str]) -> list[np.ndarray]:
    """Writes the C and its inputs into the folder, and gives what `tenon run` computes."""
    run(folder, tenon, "compile", case.model, *case.shape_flags(), *flags, "-o", "model.c")
    run(
        folder,
        tenon,
        "run",
        case.model,
        *case.shape_flags(),
        "--inputs",
        case.folder / "inputs.npz",
        "-o",
        "expected.npz",
    )
    expected = list(np.load(folder / "expected.npz").values())
    (folder / "inputs").write_bytes(b"".join(array.tobytes() for array in case.inputs.values()))
    write_ports(folder, len(case.inputs), len(expected))
    return expected


def count(folder: Path, core: Core, cflags: list[str]) -> Count:
    gcc = ["arm-none-eabi-gcc", "-mthumb", *core.flags.split(), "-ffunction-sections", "-fdata-sections"]
    link = [*gcc, "-nostartfiles", "-T", "layout.ld", "-Wl,--gc-sections,-z,noexecstack"]
    (folder / "layout.ld").write_text(LINKER_SCRIPT.format(memory=core.memory))
    run(folder, *gcc, *cflags, "-c", "model.c")
    run(folder, *link, "-emodel_run", "model.o", "-lm", "-o", "alone.elf")
    run(folder, *link, "-ereset", "-O1", "-I.", HARNESS, "model.o", "-lm", "-o", "program.elf")
    qemu = f"qemu-system-arm -M {core.board} -display none -monitor none -serial none -nic none -icount shift=0"
    run(folder, *qemu.split(), "-semihosting-config", "enable=on,target=native", "-kernel", "program.elf")

    results = (folder / "results").read_bytes()
    instructions, stack = struct.unpack_from("<QQ", results)
    sections = re.findall(
        r"^\.(?:text|rodata|data) +(\d+)", run(folder, "arm-none-eabi-size", "-A", "alone.elf"), re.MULTILINE
    )
    soft_float = re.search(r"__aeabi_(?:[df]|\w+2[df]$)", run(folder, "arm-none-eabi-nm", "alone.elf"), re.MULTILINE)
    return Count(instructions, sum(map(int, sections)), stack, soft_float is not None, results[16:])


def has_integers_of(outputs: bytes, expected: list[np.ndarray]) -> bool:
    ends = np.cumsum([array.nbytes for array in expected])
    pairs = zip(ends, expected, strict=True)
    return all(array.dtype.kind == "f" or outputs[end - array.nbytes : end] == array.tobytes() for end, array in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--core", action="append", choices=CORES, help="may be repeated; m4 by default")
    parser.add_argument("--tenon", type=Path, default="target/release/tenon")
    parser.add_argument("--tenon-flags", default="", help="write it as --tenon-flags=..")
    parser.add_argument("--cflags", default="-O2", help="write it as --cflags=..")
    parser.add_argument("--at-most", action="append", type=int, help="instructions; once for each core")
    parser.add_argument("--no-soft-float", action="store_true", help="fail if floats are computed in software")
    options = parser.parse_args()
    cores = options.core or ["m4"]
    limits = options.at_most or [None] * len(cores)
    if len(limits) != len(cores):
        parser.error("give --at-most once for each core")

    failures = []
    print("| case | core | instructions | flash | stack |\n|---|---|---|---|---|")
    for case in options.cases:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            expected = prepare(
                Case.load(case.resolve()), folder, options.tenon.resolve(), shlex.split(options.tenon_flags)
            )
            for core, limit in zip(cores, limits, strict=True):
                found = count(folder, CORES[core], shlex.split(options.cflags))
                print(
                    f"| {case.name} | {core} | {found.instructions:,} | {found.flash:,} | {found.stack} |", flush=True
                )
                if not has_integers_of(found.outputs, expected):
                    failures.append(f"{case.name} on {core}: the results differ from those of tenon run")
                if limit is not None and found.instructions > limit:
                    failures.append(f"{case.name} on {core}: more than {limit:,} instructions")
                if options.no_soft_float and found.uses_soft_float:
                    failures.append(f"{case.name} on {core}: it computes floats in software")
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
