"""Type hints for the keyword arguments, and their way to the native module, which parses them as it parses flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from . import _arrays, _native

StrPath: TypeAlias = str | os.PathLike[str]
Layout: TypeAlias = Literal["channels-last", "source"]
PortType: TypeAlias = Literal["float32", "int8", "uint8", "int16"]
PerChannel: TypeAlias = float | Sequence[float]

_ARRAYS = ("inputs", "expected")


class SourceOptions(TypedDict, total=False):
    source_format: Literal["onnx", "tensorflow", "tflite", "circle", "caffe", "huggingface", "litertlm"]
    encoding: Literal["binary", "text"]
    input_shapes: Mapping[str, Sequence[int | None]]
    input_values: Mapping[str, Any]
    dims: Mapping[str, int]
    input_names: Sequence[str]
    output_names: Sequence[str]
    signature: str | Sequence[str]
    all_signatures: bool
    freeze_variables: bool
    tags: Sequence[str]
    weights: StrPath
    info: StrPath
    custom_ops: StrPath
    states: Mapping[str, str]
    max_detections: int
    context: int
    entries: Sequence[StrPath]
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
    max_kl: float
    min_sqnr: float


class CompileOptions(VerifyOptions, total=False):
    target_format: Literal["tflite", "circle", "c", "litertlm"]
    optimize: Literal["speed", "size", "off"]
    profile: Literal["cpu", "gpu", "micro", "ethos-u"]
    runtime: str
    quantize: Literal["int8", "int16x8", "dynamic-range", "float16", "int4"]
    calibration: StrPath | Iterable[Any]
    integer_only: bool
    keep_float: Sequence[str]
    input_types: PortType | Mapping[str, PortType]
    output_types: PortType | Mapping[str, PortType]
    labels: StrPath
    prefix: str
    ram_budget: int | str
    inputs_in_arena: bool
    emit_main: bool
    emit_header: bool
    external_weights: bool
    report: StrPath
    dump_ir: StrPath
    verify: bool


def keywords(options: Mapping[str, Any]) -> _native.Keywords:
    """The options as text. Arrays travel apart, and so `inputs` is free for the paths of images."""
    given = {name: value for name, value in options.items() if name not in _ARRAYS}
    given["inputs"] = given.pop("pictures", None)
    # As arrays, True and False are values and not switches.
    given["input_values"] = {
        name: np.asarray(value) for name, value in (given.get("input_values") or {}).items()
    } or None
    if isinstance(given.get("signature"), str):
        given["signature"] = [given["signature"]]
    return [(name, _value(value)) for name, value in given.items() if value is not None]


def arrays(options: Mapping[str, Any]) -> tuple[_native.Given, _native.Given]:
    """The inputs and the expected outputs."""
    inputs, expected = (_arrays.to_native(() if options.get(key) is None else options[key]) for key in _ARRAYS)
    return inputs, expected


def _value(value: Any) -> bool | str | list[str] | dict[str, list[str]]:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Mapping):
        items = ((key, item) for key, item in value.items() if item is not False)
        return {"items": [key if item is True else f"{key}={_text(item)}" for key, item in items]}
    if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        return [os.fspath(item) for item in value]
    return _text(value)


def _text(value: Any) -> str:
    """A word, a path, a number, or numbers between commas, of which a dynamic dim is None."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return ",".join("?" if number is None else str(number) for number in np.ravel(value).tolist())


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
