#!/usr/bin/env python3
"""Compile case folders with tenon, run each result on a runtime that we did not write, and compare.

    judge.py [--target tflite|builtin|gpu|gpu16|circle|c|run] [--tenon PATH] [--min-pass SHARE] [--json FILE]
             [--channels-last] [--dynamic] [--exact] [--via circle|tflite] CASE_OR_FOLDER_OF_CASES ...
                                                                   packages: requirements.txt

A case ends as pass, refused (exit 1 with a message), WRONG (exit 0, and the result does not load,
breaks the interface contract or gives other numbers) or CRASH (panic, signal, time-out).
`builtin` is LiteRT with no delegate. `gpu16` is the GPU at the precision that apps get by default, where 25 dB pass.
The exit status is 0 when nothing is WRONG or CRASH and at least --min-pass of the cases pass.
"""

import argparse
import ctypes
import functools
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cases import SECONDS, Arrays, Case, find_cases, isolated

Call = Callable[[], object]


class Wrong(Exception):
    pass


@dataclass(frozen=True)
class Options:
    tenon: str
    target: str
    dynamic: bool = False
    channels_last: bool = False
    exact: bool = False
    via: str | None = None


def sqnr(got: np.ndarray, want: np.ndarray) -> float:
    """Decibels, with the signal taken about its mean, so that an offset does not count as accuracy."""
    want = want.astype(np.float64)
    signal = want.var() or np.mean(want**2)
    noise = np.mean((got - want) ** 2)
    return float(10 * np.log10(signal / max(noise, 1e-30))) if np.isfinite(noise) else -np.inf


def compare(name: str, got: np.ndarray, want: np.ndarray, facts: dict) -> None:
    """Floats: 1e-3 of the value plus 1e-4 of the tensor's largest. Integers: exact. Both plus the case's atol."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise Wrong(f"{name} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}")
    atol = facts.get("atol", 0)
    if want.dtype.kind == "f" and "min_sqnr" in facts:
        if not sqnr(got, want) >= facts["min_sqnr"]:
            raise Wrong(f"{name} has {sqnr(got, want):.1f} dB, expected {facts['min_sqnr']}")
        return
    if want.dtype.kind == "f":
        rtol = 1e-2 if want.dtype == np.float16 else 1e-3
        got, want = got.astype(np.float64), want.astype(np.float64)
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        close = np.isclose(got, want, rtol, atol + rtol / 10 * largest + 1e-6, equal_nan=True)
    else:
        close = np.abs(got.astype(object) - want.astype(object)) <= atol if atol else got == want
    if not np.all(close):
        at = tuple(int(i) for i in np.argwhere(~np.asarray(close, bool))[0])
        raise Wrong(f"{name}{list(at)} is {got[at]}, expected {want[at]}")


def run_litert(
    path: Path, case: Case, figures: dict, calls: int = 1, kernels: OpResolverType = OpResolverType.AUTO
) -> Arrays:
    """Quantized sources run on the reference kernels, as their expected values did; the rest on the default ones."""
    reference = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    ops = Counter(op["op_name"] for op in reference._get_ops_details())
    figures.update(ops=ops.total(), transposes=ops["TRANSPOSE"], bytes=path.stat().st_size)
    quantized = case.model.suffix in (".tflite", ".circle") and any(
        t["quantization"][0] for t in reference.get_tensor_details()
    )
    interpreter = reference if quantized else Interpreter(str(path), experimental_op_resolver_type=kernels)
    signature = next(iter(interpreter.get_signature_list()), None)
    runner = interpreter.get_signature_runner(signature) if signature and case.model.suffix != ".tflite" else None
    for details, arrays in (
        (interpreter.get_input_details(), case.inputs),
        (interpreter.get_output_details(), case.expected),
    ):
        if [d["name"] for d in details] != list(arrays):
            raise Wrong(f"tensors {[d['name'] for d in details]}, expected {list(arrays)} in that order")
    if case.model.suffix != ".tflite" and not (runner and set(runner.get_output_details()) == set(case.expected)):
        raise Wrong("no signature with the model's own output names")
    del runner
    for detail, array in zip(interpreter.get_input_details(), case.inputs.values(), strict=False):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape, strict=True)
    interpreter.allocate_tensors()
    for _ in range(calls):
        for detail, array in zip(interpreter.get_input_details(), case.inputs.values(), strict=False):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
    # The Python package cannot read a tensor that lost its elements at run time.
    return {
        d["name"]: interpreter.get_tensor(d["index"]) if all(d["shape"]) else np.empty(d["shape"], d["dtype"])
        for d in interpreter.get_output_details()
    }


def run_gpu(path: Path, case: Case, figures: dict, float32: bool = True) -> Arrays:
    """LiteRT's GPU accelerator, which must take the whole model. int64 inputs and outputs are int32 there."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.hardware_accelerator import HardwareAccelerator
    from ai_edge_litert.options import GpuOptions, Options

    def narrow(array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array, np.int32 if array.dtype == np.int64 else None)

    log = path.with_suffix(".log")
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    try:
        model = CompiledModel.from_file(
            str(path), options=Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=float32))
        )
    except RuntimeError:
        raise Wrong("not on the GPU: " + log.read_text(errors="replace").partition("\nERROR: ")[2]) from None
    key = next(iter(model.get_signature_list()))
    inputs = {name: model.create_input_buffer_by_name(key, name) for name in case.inputs}
    outputs = {name: model.create_output_buffer_by_name(key, name) for name in case.expected}
    for name, array in case.inputs.items():
        inputs[name].write(narrow(array))
    model.run_by_name(key, inputs, outputs)
    return {
        name: outputs[name].read(want.size, narrow(want).dtype.type).reshape(want.shape).astype(want.dtype)
        for name, want in case.expected.items()
    }


def run_onert(path: Path, case: Case, figures: dict) -> Arrays:
    import onert

    if path.read_bytes()[4:8] != b"CIR0":
        raise Wrong("the file identifier is not CIR0")
    results = onert.infer.session(str(path)).infer(list(case.inputs.values()))
    return {
        name: np.asarray(result).reshape(want.shape)
        for (name, want), result in zip(case.expected.items(), results, strict=True)
    }


def scribbled(size: int) -> np.ndarray:
    memory = np.full(size + 64, 0xFF, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


def build_c(path: Path, case: Case, figures: dict, *cflags: str) -> tuple[Call, Call, Arrays]:
    """Builds the model and runs it once. Returns functions that run it again and reset its state, and the arrays that it fills."""
    start = time.perf_counter()
    flags = ["-std=c99", "-O2", "-march=native", "-Wall", "-Werror", "-shared", "-fPIC", *cflags]
    built = subprocess.run(
        ["cc", *flags, path.name, "-o", "model.so", "-lm"], cwd=path.parent, capture_output=True, text=True, check=False
    )
    if built.returncode:
        raise Wrong("cc: " + next((line for line in built.stderr.splitlines() if "error" in line), built.stderr))
    sizes = dict(re.findall(r"#define MODEL_(ARENA|STATE)_BYTES \(?(\d+)", path.with_suffix(".h").read_text()))
    size, library = int(sizes["ARENA"]), ctypes.CDLL(str(path.with_suffix(".so")))
    figures.update(cc_seconds=round(time.perf_counter() - start, 2), arena=size)
    arena, state = scribbled(size + 64), [scribbled(int(sizes["STATE"]))] if "STATE" in sizes else []
    outputs = {name: np.full_like(want, 77, order="C") for name, want in case.expected.items()}
    arrays = [arena, *state, *(np.ascontiguousarray(a) for a in case.inputs.values()), *outputs.values()]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]  # each keeps its array alive
    call = functools.partial(library.model_run, *pointers)
    reset = functools.partial(library.model_reset, pointers[1]) if state else lambda: None
    reset()
    if call() != 0 or (arena[size:] != 0xFF).any():
        raise Wrong("model_run failed, or wrote past its arena")
    return call, reset, outputs


def run_c(path: Path, case: Case, figures: dict) -> Arrays:
    """A later run counts, so that nothing may depend on what the arena held. State must carry over as it does on LiteRT."""
    call, reset, outputs = build_c(path, case, figures)
    call()
    if case.model.suffix == ".tflite":
        first, second = (run_litert(case.model, case, {}, calls) for calls in (1, 2))
        for name in second:
            if not np.array_equal(first[name], second[name]):
                compare(f"second call: {name}", outputs[name], second[name], case.facts)
    reset()
    call()
    return outputs


TARGETS: dict[str, tuple[str, Callable[..., Arrays]]] = {
    "tflite": ("model.tflite", run_litert),
    "builtin": (
        "model.tflite",
        functools.partial(run_litert, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES),
    ),
    "gpu": ("model.tflite", run_gpu),
    "gpu16": ("model.tflite", functools.partial(run_gpu, float32=False)),
    "circle": ("model.circle", run_onert),
    "c": ("model.c", run_c),
    "run": ("outputs.npz", lambda path, case, figures: dict(np.load(path))),
}


def channels_last(arrays: Arrays) -> Arrays:
    return {name: np.moveaxis(a, 1, -1).copy() if a.ndim == 4 else a for name, a in arrays.items()}


def judge(folder: Path, options: Options, scratch: Path, figures: dict) -> tuple[str, str]:
    case = Case.load(folder)
    name, execute = TARGETS[options.target]
    result = scratch / name
    verb = ["run", "--inputs", scratch / "inputs.npz"] if options.target == "run" else ["compile"]
    dynamic = options.dynamic or (case.facts.get("dynamic", False) and options.target != "c")
    flags = case.flags(dynamic) + (["--io-layout=channels-last"] if options.channels_last else [])
    flags += ["--profile=gpu"] if options.target.startswith("gpu") else []
    if options.target == "gpu16":
        case.facts.setdefault("min_sqnr", 25)
    if options.channels_last and case.model.suffix in (".onnx", ".prototxt"):
        case.inputs, case.expected = channels_last(case.inputs), channels_last(case.expected)
    if options.exact and all(want.dtype.kind != "f" for want in case.expected.values()):
        case.facts.pop("atol", None)
    np.savez(scratch / "inputs.npz", **case.inputs)
    between = scratch / f"between.{options.via}"
    steps = (
        [(["compile", case.model, *flags], between), ([*verb, between], result)]
        if options.via
        else [([*verb, case.model, *flags], result)]
    )
    start = time.perf_counter()
    for arguments, written in steps:
        done = subprocess.run(
            [options.tenon, *arguments, "-o", written], capture_output=True, text=True, check=False, timeout=SECONDS - 5
        )
        message = " ".join(done.stderr.split())
        if done.returncode == 1 and message and not written.exists():
            return "refused", message
        if done.returncode:
            return "CRASH", f"exit {done.returncode}: {message}"
    figures["seconds"] = round(time.perf_counter() - start, 3)
    got = execute(result, case, figures)
    for output, want in case.expected.items():
        compare(output, got[output], want, case.facts)
    return "pass", ""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--target", choices=TARGETS, default="tflite")
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--min-pass", type=float, default=1.0)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--dynamic", action="store_true", help="give no --input-shape, and resize in the runtime")
    parser.add_argument("--exact", action="store_true", help="integer outputs get no tolerance")
    parser.add_argument(
        "--via", choices=("circle", "tflite"), help="compile to this format first, and take that file as the source"
    )
    options = parser.parse_args()
    subprocess.run([options.tenon, "--version"], check=True)
    asked = Options(options.tenon, options.target, options.dynamic, options.channels_last, options.exact, options.via)
    rows = {}
    for folder in find_cases(options.cases):
        row = rows[str(folder) if folder.name in rows else folder.name] = isolated(judge, folder, asked)
        if row["verdict"] != "pass":
            print(f"{row['verdict']:8}{folder.name}: {row['why']}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    counts = Counter(row["verdict"] for row in rows.values())
    print(
        f"{counts['pass']}/{len(rows)} pass, {counts['refused']} refused, {counts['WRONG']} wrong, {counts['CRASH']} crashed"
    )
    sys.exit(not rows or counts["WRONG"] + counts["CRASH"] > 0 or counts["pass"] < options.min_pass * len(rows))


if __name__ == "__main__":
    main()
