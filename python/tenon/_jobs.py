"""compile, run, verify and inspect."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arrays, _errors, _models, _native, _options, _runtimes
from ._reports import Compilation, Inspection, OutputCheck, Verification

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import CompileOptions, RunOptions, SourceOptions, StrPath, VerifyOptions


def compile(
    model: Any,
    output: StrPath,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    **options: Unpack[CompileOptions],
) -> Compilation:
    """Compiles a model to `output`: a .tflite, .circle or .c file.

    `model` is a path, bytes, an `onnx.ModelProto`, a Keras model, an `ExportedProgram`, or a `torch.nn.Module` with
    `example_inputs` and perhaps `dynamic_shapes`, as `torch.export` takes them.
    With `verify=True` nothing is written unless the result agrees with the source, and the source, on the example
    inputs, with its framework.
    """
    given: dict[str, Any] = dict(options)
    arrays = _options.arrays(options)
    if any(arrays) and not options.get("verify"):
        raise TypeError("the options inputs and expected have no effect without verify=True")
    _models.refuse_overwriting(model, [output, options.get("report")])
    with tempfile.TemporaryDirectory() as scratch:
        export = _models.exported(model, Path(scratch), example_inputs, dynamic_shapes)
        if options.get("verify") and export.outputs:
            found = _against(export.model, export.inputs, export.outputs, options.get("tolerance"))
            if not found:
                raise _errors.mismatch("the exported model, as tenon reads it, differs from its framework", found)
        if given.get("calibration") is not None:
            given["calibration"] = _options.calibration_paths(given["calibration"], Path(scratch))
        compiled = Compilation._from_json(
            _read(_native.compile(export.model, output, _options.keywords(given), *arrays))
        )
    _warn(compiled.warnings)
    own_file = [os.fspath(model)] if _models.framework_of(model) else []
    files_read = own_file + [path for path in compiled.files_read if scratch not in path]
    return dataclasses.replace(compiled, files_read=files_read)


def run(model: Any, inputs: Any = (), **options: Unpack[RunOptions]) -> _arrays.Arrays:
    """Runs a model on tenon's interpreter. `inputs` is a dict of arrays by name, a tuple of them, or one array."""
    with _readable(model) as source:
        outputs, messages = _native.run(source, _options.keywords(options), _arrays.to_native(inputs))
    _warn([_native.reworded(message) for message in messages])
    return _arrays.from_native(outputs)


def verify(
    model: Any, compiled: Any = None, *, runtimes: bool = False, **options: Unpack[VerifyOptions]
) -> Verification:
    """Compares a compiled model with its source, and the source with `expected`. The result is true if they agree.

    With `runtimes=True` each model also runs on its own runtime, ONNX Runtime or LiteRT. Those checks join `expected`.
    """
    with _readable(model) as source:
        return _verify((source, None if compiled is None else _models.stored(compiled)), runtimes, options)


def _verify(models: tuple[_native.Model, _native.Model | None], runtimes: bool, options: VerifyOptions) -> Verification:
    report, *inputs = _native.verify(*models, _options.keywords(options), *_options.arrays(options))
    found = Verification._from_json(_read(report))
    _warn(found.warnings, stacklevel=4)
    if not runtimes:
        return found
    if changed := {
        "io_layout",
        "mean",
        "std",
        "swap_rb",
        "states",
        "input_names",
        "input_values",
        "max_detections",
    } & set(options):
        raise ValueError(
            f"runtimes=True runs the source as it is stored, so it cannot apply {', '.join(sorted(changed))}"
        )
    checks = list(found.expected)
    for stored, arrays in zip(models, inputs, strict=True):
        if stored is not None:
            checks += _on_own_runtime(stored, _arrays.from_native(arrays), options.get("tolerance"))
    return dataclasses.replace(found, expected=checks, passed=found.passed and all(check.passed for check in checks))


def inspect(model: Any, *, html: StrPath | None = None, **options: Unpack[SourceOptions]) -> Inspection:
    """Describes a model. `html` names a page to write that draws it."""
    _models.refuse_overwriting(model, [html])
    with _readable(model) as source:
        report = _native.inspect(source, _options.keywords({**options, "html": html}))
    found = Inspection._from_json(_read(report))
    _warn(found.warnings)
    return found


@contextlib.contextmanager
def _readable(model: Any) -> Iterator[_native.Model]:
    """A model that needs no example inputs, exported first if it is a framework's."""
    with tempfile.TemporaryDirectory() as scratch:
        yield _models.exported(model, Path(scratch)).model


def _against(model: _native.Model, inputs: Any, expected: Any, tolerance: float | None) -> Verification:
    given = {"inputs": inputs, "expected": expected, "tolerance": tolerance}
    report, _, _ = _native.verify(model, None, _options.keywords(given), *_options.arrays(given))
    return Verification._from_json(_read(report))


def _on_own_runtime(model: _native.Model, inputs: _arrays.Arrays, tolerance: float | None) -> list[OutputCheck]:
    return _against(model, inputs, _runtimes.run(model, inputs), tolerance).expected


def _read(report: str) -> Any:
    """A report's JSON, whose messages name keywords in place of flags."""

    def reword(fields: dict[str, Any]) -> dict[str, Any]:
        for name in ("cause", "help", "reason") if "node" in fields else ():
            if isinstance(fields.get(name), str):
                fields[name] = _native.reworded(fields[name])
        if isinstance(fields.get("warnings"), list):
            fields["warnings"] = [_native.reworded(message) for message in fields["warnings"]]
        return fields

    return json.loads(report, object_hook=reword)


def _warn(messages: list[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, _errors.ModelWarning, stacklevel=stacklevel)
