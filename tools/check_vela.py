#!/usr/bin/env python3
"""Compile cases under `--profile ethos-u`, and have Arm's Vela compiler (the package `ethos-u-vela`) judge the files.

    check_vela.py --tenon TENON CASE.. [CASE=ORIGINAL.tflite]..

A float model is quantized on its case's inputs. With an original, Vela's estimate of its cycles is the yardstick.
The exit status is 1 if an operator is left to the CPU, or a file takes too many cycles.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ai_edge_litert import schema_py_generated as schema
from cases import Case
from ethosu.vela import vela

ACCELERATOR = "ethos-u55-128"
MAX_RATIO = 1.02
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


class Verdict(NamedTuple):
    cpu_operators: list[str]
    cycles: float


def compile_with_vela(model: Path) -> Verdict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "m.tflite").write_bytes(model.read_bytes())
        if vela.main([str(folder / "m.tflite"), "--accelerator-config", ACCELERATOR, "--output-dir", name]):
            raise RuntimeError("Vela failed")
        result = schema.ModelT.InitFromPackedBuf((folder / "m_vela.tflite").read_bytes())
        with next(folder.glob("*summary*.csv")).open() as summary:
            cycles = float(next(csv.DictReader(summary))["cycles_total"])
    codes = [result.operatorCodes[op.opcodeIndex] for graph in result.subgraphs for op in graph.operators or []]
    left = [code for code in codes if code.customCode != b"ethos-u"]
    return Verdict([NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in left], cycles)


def compile_with_tenon(tenon: str, case: Case, output: Path) -> None:
    flags = ["--profile=ethos-u", "--quiet", *case.shape_flags()]
    if any(array.dtype.kind == "f" for array in case.inputs.values()):
        flags += ["--quantize=int8", f"--calibration={case.folder / 'inputs.npz'}"]
    subprocess.run([tenon, "compile", case.model, *flags, "-o", output], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("cases", nargs="+")
    arguments = parser.parse_args()
    # Vela prints its own report from native code.
    report = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    failed = False
    for argument in arguments.cases:
        case, _, original = argument.partition("=")
        with tempfile.TemporaryDirectory() as folder:
            compile_with_tenon(arguments.tenon, Case.load(Path(case)), Path(folder) / "model.tflite")
            left, cycles = compile_with_vela(Path(folder) / "model.tflite")
        line = f"{Path(case).name}: {cycles:.0f} cycles, on the CPU: {', '.join(left) or 'nothing'}"
        ratio = cycles / compile_with_vela(Path(original)).cycles if original else 0
        print(line + (f", {ratio:.3f} of the original's cycles" if original else ""), file=report)
        failed |= bool(left) or ratio > MAX_RATIO
    sys.exit(failed)


if __name__ == "__main__":
    main()
