"""Rules for the values at which rounding decides the result: zeros, the ends of ranges and infinities."""

import numpy as np
from onnx import TensorProto

from .graph import Graph, Tensor, rules

RULES, rule = rules()

ENDS = [-80.0, -1.0, 0.3, 3.0, 49.0, 255.0]
SCALES = [0.1, 1 / 3, 0.7, 3.0, 41.0, 255.0]
SPECIAL = [0.0, 0.0, 1.0, -2.5, np.inf, -np.inf]
NEAR_HALVES = [0.0, 1e-8, 3e-8, 4e-5, 0.1, 2049.0, 2051.0, 65504.0, 65519.0, 65520.0, 7e4, 3e38, np.inf]


def picked(g: Graph, values: list[float], shape: list[int]) -> Tensor:
    return g.input(g.numbers.choice(np.asarray(values, np.float32), shape))


def number(g: Graph, value: object) -> Tensor:
    return g.constant(value, np.float32)


@rule
def end_of_a_domain(g: Graph) -> None:
    """Shifts and scales take the lower end of a range to exactly 0, where a function has a pole or ends."""
    end = g.choice(ENDS)
    x = g.input(np.asarray([end, end + 0.5, end + 2], np.float32))
    if g.chance():
        x = g.add(g.choice(["Mul", "Div"]), x, number(g, g.choice(SCALES)), unbounded=True)
    x = g.add("Sub", x, number(g, x.value[0]), unbounded=True)
    if g.chance():
        x = g.add(g.choice(["Mul", "Div"]), x, number(g, g.choice(SCALES)), unbounded=True)
    if g.chance():
        x = g.add("Add", x, number(g, g.choice([1e-10, 1e-6, 1e-5])), unbounded=True)
    op = g.choice(["Log", "Sqrt", "Reciprocal", "Pow"])
    g.add(op, x, number(g, 0.3) if op == "Pow" else None, unbounded=True)


@rule
def tail(g: Graph) -> None:
    x = picked(g, [-80.0, -25.0, -18.0, -15.0, -7.0, 0.0, 7.0, 25.0, 100.0], [8])
    g.add("Log", g.add("Softplus", x, unbounded=True), unbounded=True)


@rule
def tested_infinity(g: Graph) -> None:
    shape = g.sizes(2)
    y = g.add(g.choice(["Add", "Sub", "Mul", "Div"]), *(picked(g, SPECIAL, shape) for _ in "ab"), unbounded=True)
    if g.chance():
        y = g.add(g.choice(["Add", "Mul"]), y, number(g, g.choice(SCALES)), unbounded=True)
    g.add(g.choice(["IsInf", "IsNaN"]), y)


@rule
def division_by_zero(g: Graph) -> None:
    shape = g.sizes(2)
    y = g.add("Div", g.input(g.draw(shape, "float32")), picked(g, [0.0, 1.0, -2.0], shape), unbounded=True)
    if g.chance():
        g.add(g.choice(["Add", "Sub", "Mul"]), y, number(g, g.choice(SCALES)), unbounded=True)


@rule
def reciprocal_root_of_zero(g: Graph) -> None:
    y = g.add("Reciprocal", g.add("Sqrt", picked(g, [0.0, 1.0, 4.0], [16])), unbounded=True)
    g.add("Where", g.add("IsInf", y), number(g, 0), y)


@rule
def logarithms(g: Graph) -> None:
    x = picked(g, [-np.inf, 0.0, 1.0, -30.0], [4, 3])
    x.value[:, 0] = 0
    g.add(g.choice(["LogSoftmax", "Clip"]), x, unbounded=True)


@rule
def hidden_rows(g: Graph) -> None:
    scores = g.input(g.draw([2, 4, 4], "float32"))
    if g.chance():
        scores = g.add("MatMul", scores, g.input(g.draw([2, 4, 4], "float32")))
    mask = np.where(g.numbers.random([4, 4]) < 0.6, g.choice([-np.inf, np.finfo(np.float32).min]), 0)
    mask[0] = mask.min()
    weights = g.add(
        "Softmax", g.add("Add", scores, g.given(mask.astype(np.float32)), unbounded=True), unbounded=True, axis=2
    )
    g.add("Where", g.add("IsNaN", weights), number(g, 0), weights)


@rule
def narrow_float(g: Graph) -> None:
    x = picked(g, NEAR_HALVES + [-value for value in NEAR_HALVES], [16])
    rounded = g.add(
        "Cast", g.add("Cast", x, unbounded=True, to=TensorProto.FLOAT16), unbounded=True, to=TensorProto.FLOAT
    )
    g.add("Equal", rounded, g.input(rounded.value))
