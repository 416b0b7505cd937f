#!/usr/bin/env python3
"""Convert case folders with the tool a user would pick today, and judge the result with the same comparison as ours.

    peers.py OUT_DIR CASE_OR_FOLDER ...      packages: requirements-zoo.txt

ONNX goes to onnx2tf 2.6.9 (it needs Python 3.12: give its path in ONNX2TF), TensorFlow to TFLiteConverter.
The peer is judged leniently: its inputs and outputs may be renamed, reordered, retyped or channels-last.
Keeps OUT_DIR/<case>.tflite and OUT_DIR/results.json; skips cases already there.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cases import Case, find_cases, isolated
from judge import Wrong, compare

CONVERT_TF = """
import sys, json, tensorflow as tf
model, out, shapes, outputs = sys.argv[1], sys.argv[2], json.loads(sys.argv[3]), json.loads(sys.argv[4])
if model.endswith("saved_model"): converter = tf.lite.TFLiteConverter.from_saved_model(model)
else: converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, list(shapes), outputs, shapes)
converted = converter.convert()
open(out, "wb").write(converted)
"""


def convert(case: Case, scratch: Path, figures: dict) -> Path | None:
    if case.model.suffix == ".onnx":
        shutil.copy(case.model, scratch)  # onnx2tf rewrites its input
        import onnx

        graph = onnx.load(case.model).graph
        dynamic = {i.name for i in graph.input if any(d.dim_value <= 0 for d in i.type.tensor_type.shape.dim)}
        shapes = [f"{name}:{','.join(map(str, a.shape))}" for name, a in case.inputs.items() if a.ndim and dynamic]
        command = [os.environ["ONNX2TF"], "-i", "model.onnx", "-o", ".", "-n", *(["-ois", *shapes] if shapes else [])]
    else:
        sizes = {name: a.shape for name, a in case.inputs.items()}
        command = [
            sys.executable,
            "-c",
            CONVERT_TF,
            str(case.model),
            "model_float32.tflite",
            json.dumps(sizes),
            json.dumps(list(case.expected)),
        ]
    path = f"{Path(os.environ['ONNX2TF']).parent}:{os.environ['PATH']}"
    start = time.perf_counter()
    process = subprocess.Popen(
        ["timeout", "240", *command],
        cwd=scratch,
        env={**os.environ, "PATH": path},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    usage = os.wait4(process.pid, 0)[2]
    figures.update(
        seconds=round(time.perf_counter() - start, 2),
        cpu=round(usage.ru_utime + usage.ru_stime, 2),
        rss_mb=usage.ru_maxrss >> 10,
    )
    return next(scratch.glob("*_float32.tflite"), None)


def layouts(array: np.ndarray) -> list[np.ndarray]:
    return [np.moveaxis(array, 1, -1), array] if array.ndim >= 3 else [array]


def run(path: Path, case: Case, moved: bool) -> None:
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    details = interpreter.get_input_details()
    for position, detail in enumerate(details):
        named = [
            a
            for name, a in case.inputs.items()
            if detail["name"].removeprefix("serving_default_").split(":")[0] == name
        ]
        array = (named or list(case.inputs.values())[position:])[0]
        fits = [a for a in layouts(array) if a.shape == tuple(detail["shape"])] or [array.reshape(detail["shape"])]
        interpreter.set_tensor(detail["index"], fits[0 if moved else -1].astype(detail["dtype"], order="C"))
    interpreter.invoke()
    results = [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
    for name, want in case.expected.items():
        errors = []
        for got in results:
            for form in layouts(want):
                try:
                    same = got.squeeze().shape == form.squeeze().shape
                    compare(name, (got.reshape(form.shape) if same else got).astype(want.dtype), form, case.facts)
                    break
                except Wrong as error:
                    errors.append(str(error))
            else:
                continue
            break
        else:
            raise Wrong(min(errors, key=lambda text: "expected" in text and "[" in text.split("expected")[1]))


def judge_peer(folder: Path, out: Path, scratch: Path, figures: dict) -> tuple[str, str]:
    case = Case.load(folder)
    path = convert(case, scratch, figures)
    if not path:
        return "refused", ""
    shutil.copy(path, out / f"{folder.name}.tflite")
    reference = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    ops = Counter(op["op_name"] for op in reference._get_ops_details())
    figures.update(ops=ops.total(), transposes=ops["TRANSPOSE"], bytes=path.stat().st_size)
    try:
        run(path, case, moved=True)
    except Wrong:
        run(path, case, moved=False)
    return "pass", ""


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(exist_ok=True)
    log = out / "results.json"
    rows = json.loads(log.read_text()) if log.exists() else {}
    for folder in find_cases([Path(p) for p in sys.argv[2:]]):
        if folder.name not in rows:
            rows[folder.name] = isolated(judge_peer, folder, out)
            log.write_text(json.dumps(rows, indent=1) + "\n")
            print(folder.name, rows[folder.name], flush=True)
    print(Counter(row["verdict"] for row in rows.values()))
