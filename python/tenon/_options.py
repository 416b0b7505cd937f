"""The keyword arguments, which have the names of the Rust API's options, and their way to the native module."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from . import _arrays

StrPath: TypeAlias = str | os.PathLike[str]
Layout: TypeAlias = Literal["channels-last", "source"]
PortType: TypeAlias = Literal["float32", "int8", "uint8", "int16"]
PerChannel: TypeAlias = float | Sequence[float]


class SourceOptions(TypedDict, total=False):
    source_format: Literal["onnx", "tensorflow", "tflite", "circle", "caffe"]
    encoding: Literal["binary", "text"]
    input_shapes: Mapping[str, Sequence[int]]
    dims: Mapping[str, int]
    input_names: Sequence[str]
    output_names: Sequence[str]
    signature: str
    tags: Sequence[str]
    weights: StrPath
    info: StrPath
    custom_ops: StrPath
    states: Mapping[str, str]
    max_detections: int
    io_layout: Layout | Mapping[str, Layout]
    mean: PerChannel | Mapping[str, PerChannel]
    std: PerChannel | Mapping[str, PerChannel]
    swap_rb: bool | Mapping[str, bool]


class RunOptions(SourceOptions, total=False):
    pictures: Sequence[StrPath]
    resize: Literal["stretch", "crop", "letterbox"]
    memory_limit: int


class VerifyOptions(RunOptions, total=False):
    inputs: Any
    expected: Any
    seed: int
    tolerance: float
    min_sqnr: float


class CompileOptions(VerifyOptions, total=False):
    target_format: Literal["tflite", "circle", "c"]
    optimize: Literal["speed", "size", "off"]
    profile: Literal["cpu", "gpu", "micro"]
    quantize: Literal["int8", "int16x8", "dynamic-range", "float16"]
    calibration: StrPath | Iterable[Any]
    integer_only: bool
    keep_float: Sequence[str]
    input_types: PortType | Mapping[str, PortType]
    output_types: PortType | Mapping[str, PortType]
    labels: StrPath
    prefix: str
    emit_main: bool
    emit_header: bool
    report: StrPath
    dump_ir: StrPath
    verify: bool


def to_native(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name in ("inputs", "expected"):
            given[name] = _arrays.to_native(value)
        elif isinstance(value, Mapping):
            given[name] = dict(value)
    steps = [_by_input(given.pop(name, {})) for name in ("mean", "std", "swap_rb")]
    given["preprocessing"] = [
        (name, _floats(steps[0].get(name, [])), _floats(steps[1].get(name, [])), steps[2].get(name, False))
        for name in dict.fromkeys(name for step in steps for name, value in step.items() if value is not False)
    ]
    return given


def _by_input(value: Any) -> dict[str | None, Any]:
    return value if isinstance(value, dict) else {None: value}


def _floats(value: Any) -> list[float]:
    return [float(number) for number in np.ravel(value)]


def calibration_paths(calibration: Any, scratch: Path) -> list[StrPath]:
    """Arrays go to files one at a time, so that an iterable is read once and never has to fit in memory."""
    is_one = isinstance(calibration, str | os.PathLike | Mapping) or hasattr(calibration, "shape")
    paths: list[StrPath] = []
    for position, item in enumerate([calibration] if is_one else calibration):
        if not isinstance(item, str | os.PathLike):
            # A PyTorch DataLoader gives a list of tensors, where a list of numbers is one array.
            is_several = isinstance(item, list) and all(hasattr(part, "detach") for part in item)
            arrays: dict[str, Any] = _arrays.named(tuple(item) if is_several else item)
            item = scratch / f"calibration-{position}.npz"
            np.savez(item, **arrays)
        paths.append(item)
    return paths
