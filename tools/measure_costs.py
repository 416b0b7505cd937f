#!/usr/bin/env python3
"""Measure this processor's costs for `CpuCost`, and what each rewrite that depends on them gains on LiteRT.

measure_costs.py [--tenon PATH]        packages: requirements.txt
"""

import argparse
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from onnx import helper, numpy_helper
from race import Run, fastest

SIDE, CHANNELS = 28, 128
ELEMENTS = SIDE * SIDE * CHANNELS


def model(nodes: list[onnx.NodeProto], shape: list[int], **constants: np.ndarray) -> onnx.ModelProto:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    y.type.tensor_type.ClearField("shape")
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return helper.make_model(
        helper.make_graph(nodes, "costs", [x], [y], stored), opset_imports=[helper.make_opsetid("", 17)]
    )


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def convolution() -> onnx.ModelProto:
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    return model([node], [1, CHANNELS, SIDE, SIDE], w=noise(CHANNELS, CHANNELS, 3, 3))


def shifted_sum() -> onnx.ModelProto:
    nodes = [
        helper.make_node("Slice", ["x", "start", "end", "axis"], ["part"]),
        helper.make_node("Pad", ["part", "pads"], ["shifted"]),
        helper.make_node("Add", ["x", "shifted"], ["y"]),
    ]
    integers = {"start": [1], "end": [SIDE], "axis": [3], "pads": [0] * 7 + [1]}
    return model(nodes, [1, CHANNELS, SIDE, SIDE], **{name: np.array(numbers) for name, numbers in integers.items()})


def upsampled_convolution() -> onnx.ModelProto:
    nodes = [
        helper.make_node(
            "Resize", ["x", "", "scales"], ["large"], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        ),
        helper.make_node("Conv", ["large", "w"], ["y"], pads=[1] * 4),
    ]
    return model(nodes, [1, 32, SIDE, SIDE], scales=np.array([1, 1, 2, 2], np.float32), w=noise(32, 32, 3, 3))


def loaded(tenon: str, source: onnx.ModelProto, optimize: str) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        path, output = Path(scratch, "model.onnx"), Path(scratch, "model.tflite")
        onnx.save(source, path)
        flags = ["--quiet", "--io-layout=channels-last", f"--optimize={optimize}"]
        subprocess.run([tenon, "compile", path, *flags, "-o", output], check=True)
        interpreter = Interpreter(model_content=output.read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], noise(*detail["shape"]))
    return interpreter.invoke


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--tenon", default="target/release/tenon")
    load = functools.partial(loaded, parser.parse_args().tenon)
    ms = fastest(
        {
            "direct": load(convolution(), "size"),
            "winograd": load(convolution(), "speed"),
            "add": load(shifted_sum(), "size"),
            "large": load(upsampled_convolution(), "size"),
            "small": load(upsampled_convolution(), "speed"),
        }
    )
    mac = ms["direct"] / (ELEMENTS * 9 * CHANNELS)
    # Winograd's form does half of the multiply-adds, and transforms the input and the output.
    transform = (ms["winograd"] - ms["direct"] / 2) / (2 * ELEMENTS)
    cache_bytes = int(subprocess.check_output(["getconf", "LEVEL2_CACHE_SIZE"]))
    print(f"winograd_transform_in_macs: {transform / mac:.0f}")
    print(f"add_in_macs: {ms['add'] / ELEMENTS / mac:.0f}")
    print(f"cached_floats: {cache_bytes // 4}")
    print(f"Winograd takes {ms['winograd'] / ms['direct']:.2f} of the direct convolution's time")
    print(f"a convolution of the small image takes {ms['small'] / ms['large']:.2f} of the time of upsampling first")


if __name__ == "__main__":
    main()
