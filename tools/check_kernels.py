#!/usr/bin/env python3
"""Run the one-op files of tenon-lite's `kernels` test on a real runtime, and compare with tenon's interpreter.

    TENON_KERNELS=/tmp/kernels cargo test -p tenon-lite --test kernels
    check_kernels.py /tmp/kernels/cpu          # or circle, gpu, micro, ethos-u: the folder's name picks the runtime

Under a Python that has the older `tflite-runtime` in place of LiteRT, `cpu`, `cpu-2.9` and `cpu-2.14` run on that. A
file may then fail to load if its `min_runtime_version` says so.

This is what keeps the descriptions in crates/tenon-lite/src/target true. The exit status is 1 if a file fails,
unless tenon names what the runtime lacks for it. A file without expected results has an index outside its axis,
and must fail.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, isolated

Array = Any  # Python 3.9, which TensorFlow Lite 2.9 needs, has no TypeAlias.
Arrays = dict[str, Array]
Runs = Iterator[tuple[str, list[Array]]]
IS_OLD = find_spec("tflite_runtime") is not None
LITERT = "tflite_runtime.interpreter" if IS_OLD else "ai_edge_litert.interpreter"


def is_too_new(model: Path) -> bool:
    """Whether the file says that it needs a later runtime than this one."""
    needed = re.search(rb"2\.(\d+)\.0\0{10}", model.read_bytes())
    return bool(IS_OLD and needed and int(needed[1]) > int(import_module("tflite_runtime").__version__.split(".")[1]))


def on_litert(model: Path, inputs: Arrays, expected: Arrays) -> Runs:
    litert = import_module(LITERT)
    # Older releases register few versions of their reference kernels, and their Python has no uint16.
    if IS_OLD and any(array.dtype == np.uint16 for array in (*inputs.values(), *expected.values())):
        return
    for kernels in ("BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO")[IS_OLD:]:
        print(kernels, file=sys.stderr)
        try:
            interpreter = litert.Interpreter(str(model), experimental_op_resolver_type=litert.OpResolverType[kernels])
            ports = {detail["index"]: inputs[detail["name"]] for detail in interpreter.get_input_details()}
            for port, array in ports.items():
                interpreter.resize_tensor_input(port, array.shape, strict=True)
            interpreter.allocate_tensors()
        except (ValueError, RuntimeError):
            if is_too_new(model):
                return
            raise
        for port, array in ports.items():
            interpreter.set_tensor(port, array)
        interpreter.invoke()
        # The Python package cannot read a tensor without elements.
        outputs = ((detail["index"], detail["shape"]) for detail in interpreter.get_output_details())
        yield kernels, [interpreter.get_tensor(port) if all(shape) else np.empty(shape) for port, shape in outputs]


def on_onert(model: Path, inputs: Arrays, expected: Arrays) -> Runs:
    with tempfile.TemporaryDirectory() as folder:
        named = Path(folder) / "model.circle"
        named.write_bytes(model.read_bytes())
        results = import_module("onert").infer.session(str(named)).infer(list(inputs.values()))
    yield "onert", [np.reshape(got, want.shape) for got, want in zip(results, expected.values(), strict=True)]


def on_gpu(model: Path, inputs: Arrays, expected: Arrays) -> Runs:
    yield (
        "gpu",
        list(import_module("judge").run_gpu(model, Case(model.parent, model, inputs, expected, {}), {}).values()),
    )


def on_micro(model: Path, inputs: Arrays, expected: Arrays) -> Runs:
    arena = int((model.parent / "arena").read_text())
    interpreter = import_module("tflite_micro").runtime.Interpreter.from_bytes(model.read_bytes(), arena_size=arena)
    for position, array in enumerate(inputs.values()):
        interpreter.set_input(array.astype(np.int32) if array.dtype == np.int64 else array, position)
    interpreter.invoke()
    yield "micro", [interpreter.get_output(position) for position in range(len(expected))]


def on_ethos_u(model: Path, inputs: Arrays, expected: Arrays) -> Runs:
    """Vela's result runs only on the device. So Vela must take the whole file, and LiteRT computes what it means."""
    if left := import_module("check_vela").compile_with_vela(model).cpu_operators:
        raise RuntimeError(f"Vela leaves {', '.join(left)} to the CPU")
    yield next(on_litert(model, inputs, expected))


RUNTIMES: dict[str, tuple[str, Callable[[Path, Arrays, Arrays], Runs]]] = {
    "cpu": (LITERT, on_litert),
    "circle": ("onert", on_onert),
    "gpu": ("ai_edge_litert.compiled_model", on_gpu),
    "micro": ("tflite_micro", on_micro),
    "ethos-u": ("check_vela", on_ethos_u),
}


def difference(got: Array, want: Array, kind: str) -> str:
    if got.shape != want.shape:
        return f"the shape {got.shape} is not {want.shape}"
    if kind == "quantized":
        # Optimised kernels round otherwise than the reference ones.
        close = np.abs(got.astype(np.int64) - want) <= 3
    elif kind == "hybrid":
        # Each runtime has its own way to quantize the floats that meet integer weights.
        close = np.abs(got - want) <= 0.02 * np.abs(want).max(initial=0) + 0.005
    elif want.dtype.kind == "f":
        tolerance = 1e-2 if want.dtype == np.float16 else 2e-4
        # Reference kernels give the largest finite number for an infinity.
        close = np.isclose(*(np.clip(a, -6e4, 6e4) for a in (got, want)), tolerance, tolerance, equal_nan=True)
    else:
        close = got == want
    return "" if np.all(close) else f"{got[~close].flat[0]} is not {want[~close].flat[0]}"


def fault(case: Path) -> str:
    arrays, kinds = {}, {}
    for line in (case / "tensors").read_text().splitlines():
        name, kind, dtype, *sizes = line.split()
        arrays[name] = np.fromfile(case / name, dtype).reshape([int(size) for size in sizes])
        kinds[name] = kind
    inputs, expected = ({name: a for name, a in arrays.items() if name[0] == prefix} for prefix in "xy")
    for kernels, results in RUNTIMES[case.parent.name.partition("-")[0]][1](case / "model", inputs, expected):
        for position, (name, want) in enumerate(expected.items()):
            if why := difference(results[position], want, kinds[name]):
                return f"{kernels}: {why}"
    return ""


def logged_fault(case: Path, scratch: Path, figures: dict) -> tuple[str, str]:
    log = os.open(case / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    return "ran", fault(case)


def main() -> None:
    folder, seeds = Path(sys.argv[1]).resolve(), sys.argv[2:]
    import_module(RUNTIMES[folder.name.partition("-")[0]][0])
    cases = [folder / seed for seed in seeds or sorted((path.name for path in folder.glob("[0-9]*")), key=int)]
    failed = 0
    for case in cases:
        why = isolated(logged_fault, case)["why"]
        if not (case / "y0").exists():
            why = "" if why else "it runs, though an index lies outside its axis"
        elif lacks := (case / "lacks").read_text():
            why = "" if why else f"it runs, though tenon says that the runtime lacks {lacks}"
        if why:
            failed += 1
            nodes = [line for line in (case / "source.ir").read_text().splitlines() if " : " in line]
            print(f"{case.name}: {why[:200]}\n    {' '.join(nodes)[:200]}", flush=True)
    print(f"{len(cases) - failed} of {len(cases)} agree")
    sys.exit(failed > 0 or not cases)


if __name__ == "__main__":
    main()
