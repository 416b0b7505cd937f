"""Rules for operators that move elements."""

import math

import numpy as np

from .graph import ANY, FLOATS, NUMBERS, Array, Graph, Tensor, require, rules

RULES, rule = rules()

RANKS = range(1, 6)


def with_axes(g: Graph, op: str, x: Tensor, axes: list[int]) -> Tensor:
    return g.add(op, x, g.ints(axes), exact=True) if g.opset >= 13 else g.add(op, x, exact=True, axes=axes)


def indices(g: Graph, size: int, shape: list[int]) -> Array:
    return np.asarray(g.numbers.integers(-size if g.opset >= 11 else 0, size, shape))


@rule
def transpose(g: Graph) -> None:
    x = g.operand(ANY, range(2, 7))
    g.add("Transpose", x, exact=True, perm=g.random.sample(range(x.rank), x.rank) if g.chance(0.9) else None)


@rule
def reshape(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    at = g.between(0, x.rank - 1)
    merged = math.prod(x.shape[at : at + 2])
    factor = g.choice([n for n in range(1, merged + 1) if merged % n == 0])
    middle = g.choice([[-1], [factor, -1], [-1, factor], [factor, 1, merged // factor]])
    leading = [0] * at if g.chance() else x.shape[:at]
    g.add("Reshape", x, g.ints(leading + middle + x.shape[at + 2 :]), exact=True)


@rule
def reshape_by_own_shape(g: Graph) -> None:
    x = g.operand(ANY, range(2, 6))
    kept = g.add("Gather", g.add("Shape", x), g.ints(g.random.sample(range(x.rank), g.between(1, x.rank))))
    g.add("Reshape", x, g.add("Concat", *g.random.sample([kept, g.ints([-1])], 2), axis=0), exact=True)


@rule
def change_rank(g: Graph) -> None:
    x = g.operand(ANY, range(5))
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance():
        with_axes(g, "Squeeze", x, [g.choice(ones)])
    elif g.chance():
        with_axes(g, "Unsqueeze", x, g.axes(x.rank + 1)[:1])
    else:
        g.add("Flatten", x, exact=True, axis=g.axis(x))


@rule
def concat(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    axis, shape = g.axis(x), x.shape
    shape[axis] = g.between(1, 3)
    parts = [x, g.given(g.draw(shape, x.dtype)), x][: g.between(2, 3)]
    g.add("Concat", *g.random.sample(parts, len(parts)), exact=True, axis=axis)


@rule
def split(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    axis = g.axis(x)
    first = g.between(1, x.shape[axis] - 1)
    sizes = [first, x.shape[axis] - first]
    if g.chance(0.3):
        g.add("Split", x, exact=True, outputs=2, axis=axis, num_outputs=g.since(18, 2))
    elif g.opset >= 13:
        g.add("Split", x, g.ints(sizes), exact=True, outputs=2, axis=axis)
    else:
        g.add("Split", x, exact=True, outputs=2, axis=axis, split=sizes)


@rule
def slice_(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    axes = g.axes(x.rank)[:2]
    steps = [g.choice([1, 1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1 for _ in axes]
    starts = [g.between(-x.shape[axis] - 1, x.shape[axis]) for axis in axes]
    ends = [g.choice([g.between(-8, 8), 2**63 - 1 if step > 0 else -(2**63)]) for step in steps]
    if g.opset >= 10:
        first = g.input(np.asarray(starts), fixed=True) if g.open_share == 1 and g.chance(0.3) else g.ints(starts)
        result = g.add("Slice", x, first, g.ints(ends), g.ints(axes), g.ints(steps), exact=True)
    else:
        result = g.add("Slice", x, exact=True, starts=starts, ends=ends, axes=axes)
    require(result.value.size or g.chance(0.1))


@rule
def pad(g: Graph) -> None:
    x = g.operand(NUMBERS, RANKS)
    mode = g.choice(["constant", "constant", "reflect", "edge", "wrap" if g.opset >= 19 else "edge"])
    pads = [g.choice([0, 0, 0, 1, 1, 2, -1 if mode == "constant" else 0]) for _ in range(2 * x.rank)]
    require(all(size + min(pads[axis], 0) + min(pads[x.rank + axis], 0) > 0 for axis, size in enumerate(x.shape)))
    fill = g.choice([0, 2]) if mode == "constant" else 0
    if g.opset >= 11:
        g.add("Pad", x, g.ints(pads), g.given(np.asarray(fill, x.dtype)) if fill else None, exact=True, mode=mode)
    else:
        g.add("Pad", x, exact=True, mode=mode, pads=pads, value=float(fill))


@rule
def repeat(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    if g.chance():
        g.add("Tile", x, g.ints([g.choice([1, 1, 2, 3]) for _ in x.shape]), exact=True)
    else:
        shape = [g.between(1, 3) if size == 1 else g.choice([1, size]) for size in [1] * g.between(0, 1) + x.shape]
        g.add("Expand", x, g.ints(shape), exact=True)


@rule
def gather(g: Graph) -> None:
    x = g.operand(ANY, RANKS)
    axis = g.axis(x)
    chosen = indices(g, x.shape[axis], g.sizes(g.between(0, 2))).astype(g.choice(["int32", "int64"]))
    g.add("Gather", x, g.given(chosen), exact=True, axis=axis)


@rule
def by_elements(g: Graph) -> None:
    x = g.operand(NUMBERS, RANKS)
    axis, shape = g.axis(x), [g.choice([size, size, g.between(1, size)]) for size in x.shape]
    if g.chance():
        g.add("GatherElements", x, g.given(indices(g, x.shape[axis], shape)), exact=True, axis=axis)
        return
    reduction = g.since(18, g.choice([None, "add", "mul", "max", "min"]))
    shape[axis] = shape[axis] if reduction else 1
    operands = g.given(indices(g, x.shape[axis], shape)), g.given(g.draw(shape, x.dtype))
    g.add("ScatterElements", x, *operands, axis=axis, reduction=reduction)


@rule
def by_coordinates(g: Graph) -> None:
    x = g.operand(NUMBERS, RANKS)
    if g.chance():
        batch = g.since(12, g.between(0, min(x.rank - 1, 2)))
        outer, indexed = x.shape[: batch or 0] + g.sizes(g.between(0, 1)), x.shape[batch or 0 :]
        chosen = np.stack([indices(g, size, outer) for size in indexed[: g.between(1, len(indexed))]], -1)
        g.add("GatherND", x, g.given(chosen, fixed=True), exact=True, batch_dims=batch)
        return
    reduction, depth = g.since(18, g.choice([None, "add", "max"])), g.between(1, x.rank)
    outer = g.sizes(1) if reduction else [1]
    chosen = np.stack([indices(g, size, outer) for size in x.shape[:depth]], -1)
    g.add(
        "ScatterND",
        x,
        g.given(chosen, fixed=True),
        g.given(g.draw(outer + x.shape[depth:], x.dtype)),
        reduction=reduction,
    )


@rule
def blocks(g: Graph) -> None:
    x = g.operand(FLOATS, [4])
    if g.chance():
        g.add("DepthToSpace", x, exact=True, blocksize=2, mode=g.since(11, g.choice(["DCR", "CRD"])))
    else:
        g.add("SpaceToDepth", x, exact=True, blocksize=g.between(2, 3))


@rule
def triangle(g: Graph) -> None:
    g.add("Trilu", g.operand(NUMBERS, range(2, 5)), g.given(np.asarray(g.between(-3, 3))), exact=True, upper=g.flag())


@rule
def one_hot(g: Graph) -> None:
    chosen = g.input(indices(g, 5, g.sizes(g.between(1, 3))))
    g.add("OneHot", chosen, g.ints(4), g.constant([-1, 2], np.float32), exact=True, axis=g.between(-1, chosen.rank))


@rule
def reverse_sequence(g: Graph) -> None:
    x, time = g.operand(NUMBERS, range(2, 5)), g.between(0, 1)
    lengths = g.given(g.numbers.integers(1, x.shape[time] + 1, x.shape[1 - time]))
    g.add("ReverseSequence", x, lengths, exact=True, time_axis=time, batch_axis=1 - time)


@rule
def by_value(g: Graph) -> None:
    require(g.open_share == 1)
    x = g.operand(NUMBERS, range(1, 4), exact=True)
    axis = g.axis(x)
    match g.choice(["NonZero", "Compress", "Unique"]):
        case "NonZero":
            g.add("NonZero", x)
        case "Compress":
            g.add("Compress", x, g.input(g.draw([x.shape[axis]], "bool")), exact=True, axis=axis)
        case _:
            g.add("Unique", x, exact=True, outputs=4, axis=g.choice([None, axis]), sorted=g.flag())
