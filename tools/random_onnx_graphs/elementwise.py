"""Rules for element-wise operators and reductions."""

import numpy as np
from onnx import helper

from .graph import ANY, FLOATS, NUMBERS, Graph, require, rules

RULES, rule = rules()

SMOOTH = ["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish", "Mish", "Gelu", "Selu"]
SMOOTH += ["Exp", "Erf", "Sin", "Cos", "Atan", "Asinh", "Sinh", "Cosh"]
STEEP = ["Floor", "Ceil", "Round", "Sign", "Shrink", "ThresholdedRelu"]
STEEP += ["Log", "Sqrt", "Reciprocal", "Tan", "Asin", "Acos", "Atanh", "Acosh"]
WIDE = [*FLOATS * 4, "int32", "int64"]


@rule
def smooth_function(g: Graph) -> None:
    g.add(g.choice(SMOOTH), g.operand())


@rule
def steep_function(g: Graph) -> None:
    g.add(g.choice(STEEP), g.operand(exact=True))


@rule
def activation(g: Graph) -> None:
    x = g.operand()
    if g.chance(0.3):
        g.add("PRelu", x, g.partner(x))
    else:
        g.add(g.choice(["LeakyRelu", "Elu", "Celu", "HardSigmoid"]), x, alpha=g.choice([0.1, 0.5, 1.0, 2.0]))


@rule
def clip(g: Graph) -> None:
    x = g.operand(NUMBERS if g.opset >= 12 else FLOATS)
    low, high = g.choice([None, -1.0, 0.0, 1.0]), g.choice([None, 1.0, 6.0])
    if g.opset < 11:
        g.add("Clip", x, exact=True, min=low, max=high)
    else:
        require(x.dtype != "uint8" or low != -1)
        g.add(
            "Clip", x, *(None if end is None else g.given(np.asarray(end, x.dtype)) for end in (low, high)), exact=True
        )


@rule
def arithmetic(g: Graph) -> None:
    x = g.operand(NUMBERS)
    op = g.choice(["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", "Sum", "Mean", "Neg", "Abs"])
    operands = [x] if op in ("Neg", "Abs") else g.random.sample([x, g.partner(x)], 2)
    g.add(op, *operands, exact=op != "Mul")


@rule
def division(g: Graph) -> None:
    op = g.choice(["Div", "Mod"])
    x = g.operand(NUMBERS, exact=op == "Mod")
    divisor = g.draw(x.shape[g.between(0, x.rank) :], x.dtype)
    fmod = None if op == "Div" else 1 if x.dtype in FLOATS else g.flag()
    g.add(op, x, g.given(np.where(divisor == 0, 3, divisor).astype(x.dtype)), fmod=fmod)


@rule
def power(g: Graph) -> None:
    x = g.operand(WIDE, exact=True)
    exponent = g.choice([0, 1, 2, 3, 0.5, -1, -0.5, 1.5] if x.dtype in FLOATS else [0, 1, 2, 3])
    g.add("Pow", x, g.given(np.asarray(exponent, x.dtype)))


@rule
def comparison(g: Graph) -> None:
    x = g.operand(NUMBERS, exact=True)
    g.add(g.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]), x, g.partner(x))


@rule
def logic(g: Graph) -> None:
    x = g.operand(["bool", "int32", "uint8", "int64"])
    op = ("" if x.dtype == "bool" else "Bitwise") + g.choice(["And", "Or", "Xor", "Not"])
    g.add(op, x, None if op.endswith("Not") else g.partner(x))


@rule
def where(g: Graph) -> None:
    x = g.operand(NUMBERS)
    g.add("Where", g.partner(x, "bool"), *g.random.sample([x, g.partner(x)], 2), exact=True)


@rule
def cast(g: Graph) -> None:
    x, dtype = g.operand(ANY, exact=True), np.dtype(g.choice(ANY))
    if x.dtype in FLOATS and dtype.kind in "iu":
        require(np.iinfo(dtype).min <= x.value.min() and x.value.max() <= np.iinfo(dtype).max)
    g.add("Cast", x, exact=True, to=helper.np_dtype_to_tensor_dtype(dtype))


@rule
def reduce(g: Graph) -> None:
    op = "Reduce" + g.choice(["Sum", "Mean", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"])
    x = g.operand(WIDE if op in ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1") else FLOATS, range(1, 6))
    axes = g.axes(x.rank) if g.chance(0.8) else None
    if g.opset >= (13 if op == "ReduceSum" else 18):
        g.add(op, x, g.ints(axes) if axes else None, keepdims=g.flag())
    else:
        g.add(op, x, axes=axes, keepdims=g.flag())


@rule
def extremes(g: Graph) -> None:
    x = g.operand(NUMBERS, range(1, 6), exact=True)
    axis = g.axis(x)
    if g.chance():
        g.add(g.choice(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=g.flag(), select_last_index=g.flag(12))
    else:
        k = g.ints([g.between(1, x.shape[axis])])
        g.add("TopK", x, k, exact=True, outputs=2, axis=axis, largest=g.flag(11))


@rule
def softmax(g: Graph) -> None:
    op = g.choice(["Softmax", "Softmax", "LogSoftmax", "Hardmax"])
    x = g.operand(FLOATS, range(1, 6), exact=op == "Hardmax")
    g.add(op, x, axis=g.axis(x))


@rule
def cumulative_sum(g: Graph) -> None:
    x = g.operand(WIDE, range(1, 6))
    g.add("CumSum", x, g.ints(g.axis(x)), exact=True, exclusive=g.flag(), reverse=g.flag())


@rule
def quantize_and_back(g: Graph) -> None:
    x, dtype = g.operand(exact=True), g.choice(["uint8", "int8"])
    scaling = g.constant(g.choice([0.013, 0.07, 0.3]), np.float32), g.constant(g.between(0, 20), dtype)
    require((np.abs(x.value / scaling[0].value % 1 - 0.5) > 0.01).all())
    g.add("DequantizeLinear", g.add("QuantizeLinear", x, *scaling), *scaling)
