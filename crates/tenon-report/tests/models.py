"""The models that the tests open."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples"
CASES = ROOT / "crates/tenon-compiler/tests/cases"


def public(case):
    """A case of other people's, which is kept beside the repository."""
    path = ROOT.parent / "shared/cases/public" / case
    if not path.exists():
        pytest.skip(f"{path} is missing")
    return path


def node(name, op, *inputs, **attributes):
    """Its result is NAME_out."""
    return helper.make_node(op, inputs, [f"{name}_out"], name=name, **attributes)


def tensor(name, shape=None, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def model(shape, nodes, inputs=(), functions=(), **constants):
    """From the input `x` to the last node's result. A constant that is a tuple is a shape, to be filled at random."""
    random = np.random.default_rng(0)
    arrays = {
        name: random.normal(size=value).astype(np.float32) if isinstance(value, tuple) else np.asarray(value)
        for name, value in constants.items()
    }
    stored = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "test", [tensor("x", shape), *inputs], [tensor(nodes[-1].output[0])], stored)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("acme", 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=9)


def convolutions(shape=(1, 4, 16, 16), middle=None):
    """Two layers, of which the one with the longer name comes first. `middle` goes between them."""
    nodes = [
        node("conv10", "Conv", "x", "w10", pads=[1] * 4),
        node("act", "Relu", "conv10_out"),
        middle or node("middle", "Tanh", "act_out"),
        node("conv1", "Conv", "middle_out", "w1"),
    ]
    return model(shape, nodes, w10=(8, 4, 3, 3), w1=(2, 8, 1, 1))


def loop(count=None):
    """Each iteration widens a column and a row of 1,000 numbers to a square of 4 MB, and sums that."""
    flag, scalar = {"element": TensorProto.BOOL, "shape": []}, {"element": TensorProto.INT64, "shape": []}
    steps = [
        node("outer_product", "MatMul", "h", "row"),
        node("squash", "ReduceMax", "outer_product_out", "last_axis"),
        node("again", "Identity", "go"),
    ]
    inputs = [tensor("i", **scalar), tensor("go", **flag), tensor("h", [1000, 1])]
    body = helper.make_graph(steps, "body", inputs, [tensor("again_out", **flag), tensor("squash_out")])
    nodes = [node("loop", "Loop", "count", "", "x", body=body)]
    if count is None:
        return model([1000, 1], nodes, [tensor("count", **scalar)], row=(1, 1000), last_axis=[1])
    return model([1000, 1], nodes, count=count, row=(1, 1000), last_axis=[1])


def chain(length):
    """A chain whose last node also reads the first."""
    nodes = [node(f"n{at}", ("Sin", "Tanh")[at % 2], f"n{at - 1}_out" if at else "x") for at in range(length - 1)]
    return model([4], [*nodes, node("join", "Add", nodes[-1].output[0], "n0_out")])
