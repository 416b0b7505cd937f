"""Runs models on ONNX Runtime and LiteRT, which are imported only when they are asked for."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ._arrays import Arrays
    from ._native import Model


def run(model: Model, inputs: Arrays) -> Arrays:
    name, stored = model if isinstance(model, tuple) else (os.fspath(model), os.fspath(model))
    if name.lower().endswith(".onnx"):
        return _on_onnx_runtime(stored, inputs)
    if name.lower().endswith(".tflite"):
        return _on_litert(stored, inputs)
    raise ValueError(f"runtimes=True runs .onnx and .tflite files, and not {name}")


def _on_onnx_runtime(model: str | bytes, inputs: Arrays) -> Arrays:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def _on_litert(model: str | bytes, inputs: Arrays) -> Arrays:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=model) if isinstance(model, bytes) else Interpreter(model_path=model)
    arrays = {port["index"]: inputs[port["name"]] for port in interpreter.get_input_details()}
    for index, array in arrays.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in arrays.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    # LiteRT's Python package cannot read a tensor that lost its elements at run time.
    return {
        port["name"]: interpreter.get_tensor(port["index"])
        if all(port["shape"])
        else np.empty(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    }
