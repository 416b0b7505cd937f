"""Rules for the layers of networks."""

from typing import Any

import numpy as np

from .graph import FLOATS, Graph, Tensor, require, rules

RULES, rule = rules()

IMAGES = [3, 4, 4, 4, 5]


def window(g: Graph, x: Tensor, dilates: bool = True) -> dict[str, Any]:
    axes = range(x.rank - 2)
    taps = [g.between(1, 3) for _ in axes]
    attributes: dict[str, Any] = {"kernel_shape": taps, "strides": [g.choice([1, 1, 2, 3]) for _ in axes]}
    if g.chance(0.2):
        require(all(stride <= size for stride, size in zip(attributes["strides"], taps, strict=True)))
        return attributes | {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [g.choice([1, 1, 2]) for _ in axes] if dilates else None
    return attributes | {"dilations": dilations, "pads": [g.between(0, size - 1) for size in taps * 2]}


def require_fit(x: Tensor, attributes: dict[str, Any]) -> None:
    """Runtimes differ on a window that is larger than the input, or that meets only padding."""
    dilations = attributes.get("dilations") or [1] * (x.rank - 2)
    spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(attributes["kernel_shape"], dilations, strict=True)]
    require(all(span <= size for span, size in zip(spans, x.shape[2:], strict=True)))


def divisor(g: Graph, number: int) -> int:
    return g.choice([1, number, g.choice([n for n in range(1, number + 1) if number % n == 0])])


@rule
@rule
def conv(g: Graph) -> None:
    x = g.operand(FLOATS, IMAGES)
    attributes, groups = window(g, x), divisor(g, x.shape[1])
    require_fit(x, attributes)
    filters = groups * g.between(1, 4)
    weights = g.weights(filters, x.shape[1] // groups, *attributes["kernel_shape"])
    weights = g.input(weights.value) if not g.open_share and g.chance(0.1) else weights
    g.add("Conv", x, weights, g.weights(filters) if g.chance() else None, group=groups, **attributes)


@rule
def conv_transpose(g: Graph) -> None:
    x = g.operand(FLOATS, IMAGES)
    attributes, groups, each = window(g, x), divisor(g, x.shape[1]), g.between(1, 3)
    if "pads" in attributes:
        attributes["output_padding"] = [g.between(0, stride - 1) for stride in attributes["strides"]]
    weights, bias = g.weights(x.shape[1], each, *attributes["kernel_shape"]), g.weights(groups * each)
    g.add("ConvTranspose", x, weights, bias if g.chance() else None, group=groups, **attributes)


@rule
@rule
def pool(g: Graph) -> None:
    op, dilates, rounds = g.choice([("MaxPool", 10, 10), ("AveragePool", 19, 10), ("LpPool", 18, 18)])
    indexed = op == "MaxPool" and g.chance(0.2)
    x = g.operand(FLOATS, IMAGES, exact=indexed)
    attributes = window(g, x, g.opset >= dilates)
    require_fit(x, attributes)
    if "pads" in attributes:
        attributes["ceil_mode"] = g.flag(rounds)
    if op == "AveragePool" and not (attributes.get("ceil_mode") and attributes.get("dilations")):
        attributes["count_include_pad"] = g.flag()
    g.add(op, x, exact=op == "MaxPool", outputs=1 + indexed, **attributes)


@rule
def global_pool(g: Graph) -> None:
    g.add(g.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]), g.operand(FLOATS, IMAGES))


@rule
def matmul(g: Graph) -> None:
    x = g.operand([*FLOATS * 8, "int32"], range(1, 6))
    batch = [g.choice([1, size]) for size in x.shape[g.between(0, x.rank) : -2]]
    shape = [x.shape[-1]] if g.chance(0.1) else [*batch, x.shape[-1], *g.sizes(1)]
    g.add("MatMul", x, g.given(g.draw(shape, x.dtype)))


@rule
def gemm(g: Graph) -> None:
    x, (columns,), swap_a, swap_b = g.operand(FLOATS, [2]), g.sizes(1), g.between(0, 1), g.between(0, 1)
    rows, depth = x.shape[swap_a], x.shape[1 - swap_a]
    other = g.given(g.draw([columns, depth] if swap_b else [depth, columns], "float32"))
    term = g.given(g.draw(g.choice([[], [columns], [rows, 1], [rows, columns]]), "float32"))
    g.add("Gemm", x, other, term, transA=swap_a, transB=swap_b, alpha=g.choice([1.0, 0.5]), beta=g.choice([1.0, 2.0]))


@rule
def einsum(g: Graph) -> None:
    x = g.operand(FLOATS, range(1, 5))
    own = "abcd"[: x.rank]
    sizes = dict(zip(own + "xy", x.shape + g.sizes(2), strict=True))
    other = g.random.sample(list(sizes), g.between(1, 3))
    labels = sorted({*own, *other})
    result = g.random.sample(labels, g.between(0, len(labels)))
    operand = g.given(g.draw([sizes[label] for label in other], "float32"))
    g.add("Einsum", x, operand, equation=f"{own},{''.join(other)}->{''.join(result)}")


@rule
def normalize(g: Graph) -> None:
    """The epsilon is large, since a small one magnifies rounding errors where the variance is 0."""
    x = g.operand(FLOATS, IMAGES)
    affine, axis = [g.weights(x.shape[1]) for _ in range(2)], g.axis(x)
    match g.choice(["Batch", "Batch", "Instance", "Group", "Layer", "RMS", "Lp", "LRN"]):
        case "Batch":
            variance = g.constant(g.numbers.uniform(0.5, 2, x.shape[1]), np.float32)
            g.add("BatchNormalization", x, *affine, g.weights(x.shape[1]), variance)
        case "Instance":
            g.add("InstanceNormalization", x, *affine, epsilon=0.1)
        case "Group":
            require(g.opset >= 21)
            g.add("GroupNormalization", x, *affine, num_groups=divisor(g, x.shape[1]), epsilon=0.1)
        case "Layer" | "RMS" as kind:
            require(g.opset >= 17)
            g.add(f"{kind}Normalization", x, g.weights(*x.shape[axis:]), axis=axis, epsilon=0.1)
        case "Lp":
            require(x.exact)
            g.add("LpNormalization", x, axis=axis, p=g.between(1, 2))
        case _:
            g.add("LRN", x, size=g.choice([1, 3, 5]), alpha=0.3, beta=g.choice([0.5, 0.75]))


@rule
@rule
def resize(g: Graph) -> None:
    x, mode = g.operand(FLOATS, [3, 4, 4, 5]), g.choice(["nearest", "nearest", "linear", "linear", "cubic"])
    scales = [1, 1] + [g.choice([1, 2, 2, 3, 0.5, 1.5, 0.75]) for _ in x.shape[2:]]
    # ONNX Runtime copies the input when the shape stays, whatever the scale and the mapping are.
    require(any(int(size * scale) != size for size, scale in zip(x.shape, scales, strict=True)))
    if g.opset < 11:
        if g.opset < 9:
            result = g.add("Upsample", x, mode=mode, scales=[float(scale) for scale in scales])
        else:
            result = g.add("Upsample" if g.opset == 9 else "Resize", x, g.constant(scales, np.float32), mode=mode)
    else:
        mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"]
        attributes: dict[str, Any] = {
            "mode": mode,
            "coordinate_transformation_mode": g.choice(mappings if g.opset >= 19 else mappings[:-1]),
            "nearest_mode": g.choice(["floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
            "exclude_outside": g.flag() if mode == "cubic" else None,
            "antialias": g.since(18, 1) if mode != "nearest" and g.chance(0.2) else None,
        }
        empty = g.constant([], np.float32) if g.opset < 13 else None
        sizes = g.ints(x.shape[:2] + [g.between(1, 11) for _ in x.shape[2:]])
        operands = [empty, g.constant(scales, np.float32)] if g.chance() else [empty, empty, sizes]
        result = g.add("Resize", x, *operands, **attributes)
    require(result.value.size)


@rule
def grid_sample(g: Graph) -> None:
    x = g.operand(FLOATS, [4, 4, 5])
    shape = [x.shape[0], *(g.between(1, 4) for _ in x.shape[2:]), x.rank - 2]
    grid = g.given(g.numbers.uniform(-1.6, 1.6, shape).astype(np.float32))
    mode = g.choice(["nearest", "linear", "cubic"] if g.opset >= 20 else ["nearest", "bilinear", "bicubic"])
    padding = g.choice(["zeros", "border", "reflection"])
    g.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.flag())


@rule
def roi_align(g: Graph) -> None:
    x, count = g.operand(FLOATS, [4]), g.between(1, 3)
    corners = np.sort(g.numbers.uniform(-2, 10, [count, 2, 2]), 1).reshape(count, 4).astype(np.float32)
    attributes: dict[str, Any] = {
        "mode": g.choice(["avg", "avg", "max"]),
        "output_height": g.between(1, 3),
        "output_width": g.between(1, 3),
        "sampling_ratio": g.between(0 if g.open_share == 1 else 1, 2),
        "spatial_scale": g.choice([0.5, 1.0]),
        "coordinate_transformation_mode": g.since(16, g.choice(["half_pixel", "output_half_pixel"])),
    }
    g.add("RoiAlign", x, g.input(corners), g.given(g.numbers.integers(0, x.shape[0], count)), **attributes)


@rule
def recurrent(g: Graph) -> None:
    x, units = g.operand(FLOATS, [3]), g.between(1, 4)
    op, gates, states = g.choice([("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2), ("LSTM", 4, 2)])
    direction = g.choice(["forward", "reverse", "bidirectional"])
    (time, batch, width), courses = x.shape, 1 + (direction == "bidirectional")
    optional = [
        g.weights(courses, 2 * gates * units),
        g.given(g.numbers.integers(1, time + 1, batch, np.int32)),
        *(g.given(g.draw([courses, batch, units], "float32")) for _ in range(states)),
        *([g.weights(courses, 3 * units)] if op == "LSTM" else []),
    ]
    attributes: dict[str, Any] = {
        "clip": 1.5 if g.chance(0.1) else None,
        "linear_before_reset": g.flag() if op == "GRU" else None,
        "input_forget": 1 if op == "LSTM" and g.chance(0.1) else None,
    }
    weights = [g.weights(courses, gates * units, width), g.weights(courses, gates * units, units)]
    operands = [x, *weights, *(operand if g.chance(0.4) else None for operand in optional)]
    g.add(op, *operands, outputs=g.between(1, 1 + states), hidden_size=units, direction=direction, **attributes)


@rule
def attention(g: Graph) -> None:
    require(g.opset >= 23)
    query = g.operand(FLOATS, [4])
    (batch, heads, length, size), (keys,) = query.shape, g.sizes(1)
    shape = [batch, divisor(g, heads), keys, size]
    key, value = (g.given(g.draw(shape, "float32")) for _ in range(2))
    mask = g.given(g.draw([length, keys], "float32")) if g.chance() else None
    g.add("Attention", query, key, value, mask, is_causal=g.flag(), softcap=g.choice([None, 2.0]))
