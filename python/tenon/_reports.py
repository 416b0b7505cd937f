"""What the jobs give back. The fields are those of the command line's `--json`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True, kw_only=True)
class _Report:
    @classmethod
    def _from_json(cls, data: dict[str, Any]) -> Self:
        def read(annotation: object, value: Any) -> Any:
            name = str(annotation).removeprefix("list[").removesuffix("]").removesuffix(" | None")
            nested = next((report for report in _Report.__subclasses__() if report.__name__ == name), None)
            if nested is None or value is None:
                return value
            return [nested._from_json(item) for item in value] if isinstance(value, list) else nested._from_json(value)

        return cls(**{field.name: read(field.type, data[field.name]) for field in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class TensorInfo(_Report):
    """An input, an output or a state. A dynamic dim is its name, or "?"."""

    name: str
    type: str
    shape: list[int | str]
    quantization: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class EntryPoint(_Report):
    """A function of a compiled model. All of a model's entry points share its weights and its state."""

    name: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]


@dataclass(frozen=True, kw_only=True)
class OutputCheck(_Report):
    """How one output compares. `max_error` and `sqnr`, in decibels, are None where they are not finite."""

    name: str
    passed: bool
    max_error: float | None
    sqnr: float | None
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class Culprit(_Report):
    """The first source node whose value is lost, and the nodes after it that the fault may be in."""

    node: str
    layer: list[str]


@dataclass(frozen=True, kw_only=True)
class Verification(_Report):
    """What `verify` found. It is true if every check passed."""

    passed: bool
    method: str
    outputs: list[OutputCheck]
    expected: list[OutputCheck]
    culprit: Culprit | None
    warnings: list[str]

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True, kw_only=True)
class Compilation(_Report):
    """What `compile` wrote."""

    format: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    entries: list[EntryPoint]
    ops: dict[str, int]
    ops_before: dict[str, int]
    bytes: int
    memory: dict[str, int | None] | None
    min_runtime_version: str | None
    quantization: dict[str, Any] | None
    verification: Verification | None
    files_written: list[str]
    files_read: list[str]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class LayerCost(_Report):
    """The multiply-adds of a convolution or a matrix product, or None if they are known only at run time."""

    name: str
    op: str
    macs: int | None


@dataclass(frozen=True, kw_only=True)
class EntryCosts(_Report):
    """An entry point, and what one call of it costs. Its layers come costliest first."""

    name: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    macs: int | None
    peak_bytes: int | None
    peak_node: str | None
    layers: list[LayerCost]


@dataclass(frozen=True, kw_only=True)
class Inspection(_Report):
    """What `inspect` found. Counts are for one sample."""

    format: str
    complete: bool
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    states: list[TensorInfo]
    ops: dict[str, int]
    parameters: int
    weight_bytes: int
    macs: int | None
    peak_bytes: int | None
    layers: list[LayerCost]
    entries: list[EntryCosts]
    metadata: dict[str, Any]
    unsupported: list[dict[str, Any]]
    refusals: list[dict[str, Any]]
    warnings: list[str]
