"""Whatever a user calls a model, as something that the native module reads."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arrays, _errors

if TYPE_CHECKING:
    from ._native import Model

NAMES_BY_IDENTIFIER = {b"TFL3": "model.tflite", b"CIR0": "model.circle"}


@dataclass(frozen=True)
class Framework:
    name: str
    module: str
    packages: str


_KERAS = Framework("Keras", "._keras", "keras tensorflow")
FRAMEWORKS = {
    ".pt2": Framework("PyTorch", "._torch", "torch onnxscript"),
    ".keras": _KERAS,
    ".h5": _KERAS,
    ".hdf5": _KERAS,
}


def stored(model: Any) -> Model:
    """A path, bytes or an `onnx.ModelProto`."""
    if isinstance(model, str | os.PathLike):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        return NAMES_BY_IDENTIFIER.get(bytes(model[4:8]), "model.onnx"), bytes(model)
    if _is_instance(model, "onnx", "ModelProto"):
        return "model.onnx", model.SerializeToString()
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")


@dataclass
class Export:
    """A model, and what its framework computes from the example inputs, if it is a framework's."""

    model: Model
    inputs: _arrays.Arrays = field(default_factory=dict)
    outputs: _arrays.Arrays = field(default_factory=dict)


def exported(model: Any, scratch: Path, example_inputs: Any = None, dynamic_shapes: Any = None) -> Export:
    """Also a model of PyTorch or Keras, or a file of one, through that framework's own loader and exporter."""
    if framework_of(model):
        return _from_file(Path(model), scratch, example_inputs, dynamic_shapes)
    # On Keras's PyTorch back end a model is both.
    is_keras = _is_instance(model, "keras", "Model")
    is_torch = _is_instance(model, "torch.nn", "Module") or _is_instance(model, "torch.export", "ExportedProgram")
    if is_torch and not is_keras:
        from . import _torch

        return _torch.export(model, example_inputs, dynamic_shapes, scratch / "model.onnx")
    if dynamic_shapes is not None:
        raise TypeError("dynamic_shapes is for PyTorch modules")
    if is_keras:
        from . import _keras

        return _keras.export(model, example_inputs, scratch / "saved_model")
    if example_inputs is not None:
        raise TypeError("example_inputs are for PyTorch and Keras models; to verify on given arrays, use inputs")
    return Export(stored(model))


def framework_of(model: Any) -> Framework | None:
    """The framework that reads a path, if tenon itself does not."""
    return FRAMEWORKS.get(Path(model).suffix.lower()) if isinstance(model, str | os.PathLike) else None


def _from_file(path: Path, scratch: Path, example_inputs: Any, dynamic_shapes: Any) -> Export:
    framework = FRAMEWORKS[path.suffix.lower()]
    if not path.is_file():
        raise _errors.refusal(f"cannot read {path}: it is not a file", "check the model's path")
    try:
        model = importlib.import_module(framework.module, __package__).load(path)
        return exported(model, scratch, example_inputs, dynamic_shapes)
    except ImportError as error:
        cause = f"{path} needs {framework.name} to be read: {error}"
        raise _errors.refusal(cause, f"pip install {framework.packages}") from error
    except Exception as error:
        cause = f"{framework.name} cannot load or export {path}: {error}"
        raise _errors.refusal(
            cause, "load the model in the program that defines it, and pass it to tenon.compile"
        ) from error


def _is_instance(model: Any, module: str, name: str) -> bool:
    """Imports nothing: whoever holds a framework's model has imported the framework."""
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def as_tuple(inputs: Any) -> tuple[Any, ...]:
    return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)


def flattened(outputs: Any) -> tuple[Any, ...]:
    """The tensors in nested tuples, lists and dicts, in the order that exporters give them."""
    if isinstance(outputs, Mapping | tuple | list):
        parts = outputs.values() if isinstance(outputs, Mapping) else outputs
        return tuple(tensor for part in parts for tensor in flattened(part))
    return () if outputs is None else (outputs,)


def refuse_overwriting(model: Any, outputs: Iterable[Any]) -> None:
    """The native module guards the files that it reads, and it never sees a framework's own."""
    for output in outputs if framework_of(model) else ():
        if output and os.path.exists(output) and os.path.exists(model) and os.path.samefile(model, output):
            raise _errors.refusal(f"{os.fspath(output)} is the model itself", "give the output another name")
