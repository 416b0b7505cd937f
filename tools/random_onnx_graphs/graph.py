"""A graph that grows node by node. Each node is run at once, so that the next one knows its operands."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")

OPSETS = [7, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 24]
SIZES = [1, 1, 2, 3, 3, 4, 4, 5, 6, 7, 8]
FLOATS = ["float32"]
NUMBERS = [*FLOATS * 6, "int32", "int64", "int64", "uint8", "int8"]
ANY = [*NUMBERS, "bool"]
MAX_ELEMENTS = 5000
MAX_MAGNITUDE = 1000

onnxruntime.set_default_logger_severity(4)


class Inapplicable(Exception):
    """A rule cannot add its node here."""


def require(condition: object) -> None:
    if not condition:
        raise Inapplicable


def is_moderate(value: Array) -> bool:
    return bool((np.abs(value.astype(float)) <= MAX_MAGNITUDE).all())


@dataclass
class Tensor:
    name: str
    value: Array
    exact: bool
    """Whether every runtime computes the same bits, so that rounding and comparing it is safe."""

    @property
    def shape(self) -> list[int]:
        return list(self.value.shape)

    @property
    def rank(self) -> int:
        return self.value.ndim

    @property
    def dtype(self) -> str:
        return self.value.dtype.name

    def info(self, shape: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.value.dtype), shape)


Rule = Callable[["Graph"], object]


def rules() -> tuple[list[Rule], Callable[[Rule], Rule]]:
    """A list, and a decorator that adds to it."""
    found: list[Rule] = []

    def rule(function: Rule) -> Rule:
        found.append(function)
        return function

    return found, rule


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice(OPSETS)
        self.open_share = self.choice([0, 0, 0.3, 1])
        self.tensors: dict[str, Tensor] = {}
        self.declared: dict[str, list[int | str]] = {}
        self.constants: set[str] = set()
        self.nodes: list[onnx.NodeProto] = []
        self.steps: list[int] = []
        """The number of nodes after each rule that applied."""

    def choice(self, options: Sequence[T]) -> T:
        require(options)
        return self.random.choice(options)

    def between(self, low: int, high: int) -> int:
        require(low <= high)
        return self.random.randint(low, high)

    def chance(self, share: float = 0.5) -> bool:
        return self.random.random() < share

    def since(self, opset: int, value: T) -> T | None:
        """An attribute or input that older opsets lack."""
        return value if self.opset >= opset else None

    def flag(self, opset: int = 1) -> int | None:
        return self.since(opset, self.between(0, 1))

    def axis(self, x: Tensor) -> int:
        return self.between(-x.rank if self.opset >= 11 else 0, x.rank - 1)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.between(1, rank))
        return [axis - rank * (self.opset >= 11 and self.chance()) for axis in chosen]

    def sizes(self, count: int) -> list[int]:
        """Often equal ones, which is where a mistaken layout goes unnoticed by shapes."""
        return [self.choice(SIZES)] * count if self.chance(0.2) else [self.choice(SIZES) for _ in range(count)]

    def draw(self, shape: Sequence[int], dtype: str) -> Array:
        """Quarters for floats, so that there are ties, and sums are exact."""
        whole = self.numbers.integers(0 if dtype == "uint8" else -8, 9, shape)
        return np.asarray(whole / 4 if dtype == "float32" else whole > 0 if dtype == "bool" else whole, dtype)

    def constant(self, value: object, dtype: DTypeLike = None) -> Tensor:
        tensor = self._define(np.asarray(value, dtype), exact=True)
        self.constants.add(tensor.name)
        return tensor

    def ints(self, value: object) -> Tensor:
        return self.constant(value, np.int64)

    def weights(self, *shape: int) -> Tensor:
        return self.constant(self.draw(shape, "float32") / 4, np.float32)

    def input(self, value: Array, fixed: bool = False) -> Tensor:
        """With `fixed`, no dim is left open, as for an operand whose length decides a rank."""
        tensor, share = self._define(value, exact=True), 0 if fixed else self.open_share
        self.declared[tensor.name] = [
            f"{tensor.name}_{i}" if self.chance(share) else n for i, n in enumerate(tensor.shape)
        ]
        return tensor

    def given(self, value: Array, fixed: bool = False) -> Tensor:
        """A constant or an input."""
        return self.constant(value) if self.chance() else self.input(value, fixed)

    def operand(self, dtypes: Sequence[str] = FLOATS, ranks: Sequence[int] = range(6), exact: bool = False) -> Tensor:
        """Mostly the latest result that fits, sometimes an earlier one, and else a new input."""
        results = [self.tensors[name] for node in self.nodes for name in node.output]
        results = [x for x in results if is_moderate(x.value)]
        fitting = [x for x in results if x.dtype in dtypes and x.rank in ranks and x.exact >= exact and x.value.size]
        if fitting:
            return fitting[-1] if self.chance(0.7) else self.choice(fitting)
        shape = self.sizes(4 if 4 in ranks and self.chance(0.3) else self.choice(ranks))
        require(np.prod(shape) <= MAX_ELEMENTS)
        return self.input(self.draw(shape, self.choice(dtypes)))

    def partner(self, x: Tensor, dtype: str | None = None) -> Tensor:
        """A tensor that broadcasts to `x`."""
        dtype = dtype or x.dtype
        alike = [y for y in self.tensors.values() if y.shape == x.shape and y.dtype == dtype and y.exact >= x.exact]
        alike = [y for y in alike if is_moderate(y.value)]
        if alike and self.chance(0.3):
            return self.choice(alike)
        shape = [1 if self.chance(0.3) else size for size in x.shape[self.between(0, x.rank) :]]
        return self.given(self.draw(shape, dtype))

    def add(
        self,
        op: str,
        *inputs: Tensor | None,
        exact: bool = False,
        unbounded: bool = False,
        outputs: int = 1,
        **attributes: Any,
    ) -> Tensor:
        """Adds a node and gives its first result.

        With `exact`, it gives exact results for exact operands. With `unbounded`, they may be large or not finite.
        """
        given = [x for x in inputs if x]
        names = [x.name if x else "" for x in inputs]
        while names and not names[-1]:
            names.pop()
        results = [f"t{len(self.tensors) + position}" for position in range(outputs)]
        node = helper.make_node(op, names, results, name=f"{op}{len(self.nodes)}", **attributes)
        values = self._run(node, {x.name: x for x in given})
        for value in values:
            require(value.size <= MAX_ELEMENTS and (unbounded or is_moderate(value)))
        self.nodes.append(node)
        stays_exact = exact and all(x.exact for x in given)
        defined = [self._define(value, stays_exact or value.dtype.kind != "f") for value in values]
        return defined[0]

    def attempt(self, rule: Rule) -> None:
        tensors, nodes = dict(self.tensors), list(self.nodes)
        try:
            rule(self)
            self.steps.append(len(self.nodes))
        except Inapplicable:
            self.tensors, self.nodes = tensors, nodes
            self.constants &= tensors.keys()

    def case(self, steps: int) -> tuple[onnx.ModelProto, dict[str, Array], dict[str, Array]]:
        """The model of the first steps, its inputs and its outputs: the results that nothing else reads."""
        nodes = self.nodes[: self.steps[steps - 1]]
        read, computed = ({name for node in nodes for name in getattr(node, side)} for side in ("input", "output"))
        sources = [x for x in self.tensors.values() if x.name in read - computed]
        inputs = [x for x in sources if x.name not in self.constants]
        outputs = [x for x in self.tensors.values() if x.name in computed - read]
        infos = [x.info(self.declared[x.name]) for x in inputs], [x.info([None] * x.rank) for x in outputs]
        model = self._model(nodes, *infos, [x for x in sources if x.name in self.constants])
        return model, {x.name: x.value for x in inputs}, {x.name: x.value for x in outputs}

    def _define(self, value: Array, exact: bool) -> Tensor:
        name = f"t{len(self.tensors)}"
        self.tensors[name] = Tensor(name, value, exact)
        return self.tensors[name]

    def _model(
        self,
        nodes: list[onnx.NodeProto],
        inputs: list[onnx.ValueInfoProto],
        outputs: list[onnx.ValueInfoProto],
        constants: list[Tensor],
    ) -> onnx.ModelProto:
        initializers = [numpy_helper.from_array(x.value, x.name) for x in constants]
        graph = helper.make_graph(nodes, "random", inputs, outputs, initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def _run(self, node: onnx.NodeProto, operands: dict[str, Tensor]) -> list[Array]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        model = self._model([node], [], outputs, list(operands.values()))
        try:
            return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {}))
        except Exception as rejection:  # its exceptions share no base class
            raise Inapplicable from rejection
