#!/usr/bin/env python3
"""Write the ONNX standard's own operator tests as case folders (see README.md).

    make_onnx_nodes.py OUT_DIR        packages: requirements.txt

Left out: training, random, string, sequence and optional operators, and element types that no
target has. An input that decides an output's shape becomes a constant, as exporters write it.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from cases import save_case
from onnx.backend.test.case.node import collect_testcases

DTYPES = {"float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"}
LEFT_OUT = (
    "training",
    "bernoulli",
    "random",
    "multinomial",
    "sequence",
    "_seq",
    "optional",
    "_opt",
    "string",
    "tfidf",
    "regex",
    "image_decoder",
    "nllloss",
    "sce_",
    "adagrad",
    "adam",
    "momentum",
    "gradient",
    "ai_onnx_ml",
)
SHAPE_INPUTS = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "Compress": [1],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Dropout": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "NonMaxSuppression": [2, 3, 4],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reduce": [1],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Trilu": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}


def as_array(value: object) -> np.ndarray | None:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.name in DTYPES:
        return np.asarray(value)
    return None


def shape_inputs(model: onnx.ModelProto) -> set[str]:
    node = model.graph.node[0]
    positions = SHAPE_INPUTS.get("Reduce" if node.op_type.startswith("Reduce") else node.op_type, [])
    return {name for position, name in enumerate(node.input) if position in positions}


def main(out: Path, wanted: Callable[[str], bool]) -> None:
    warnings.simplefilter("ignore")
    written = 0
    for test in collect_testcases(None):
        name = test.name.removeprefix("test_")
        left_out = any(word in name.replace("reversesequence", "") for word in LEFT_OUT)
        if left_out or not wanted(name):
            continue
        graph = test.model.graph
        inputs, expected = (
            {info.name: as_array(value) for info, value in zip(infos, values, strict=False)}
            for infos, values in zip((graph.input, graph.output), test.data_sets[0], strict=False)
        )
        if any(array is None for array in [*inputs.values(), *expected.values()]):
            continue
        for constant in sorted(shape_inputs(test.model) & set(inputs)):
            graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(constant), constant))
            graph.input.remove(next(info for info in graph.input if info.name == constant))
        folder = out / name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(test.model, folder / "model.onnx")
        save_case(folder, inputs, expected, source=f"onnx {onnx.__version__} {test.name}")
        written += 1
    print(written, "cases written")


if __name__ == "__main__":
    main(Path(sys.argv[1]), lambda name: "_expanded" not in name)
