"""Whatever a user calls a model, as something that the native module reads."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arrays

if TYPE_CHECKING:
    from ._native import Model

NAMES_BY_IDENTIFIER = {b"TFL3": "model.tflite", b"CIR0": "model.circle"}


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


def exported(model: Any, example_inputs: Any, scratch: Path) -> Export:
    """Also a Keras model or a `torch.nn.Module`, through that framework's own exporter."""
    # On Keras's PyTorch back end a model is both.
    if _is_instance(model, "keras", "Model"):
        return _from_keras(model, example_inputs, scratch / "saved_model")
    if _is_instance(model, "torch.nn", "Module"):
        return _from_torch(model, example_inputs, scratch / "model.onnx")
    if example_inputs is not None:
        raise TypeError("example_inputs are for PyTorch and Keras models; to verify on given arrays, use inputs")
    return Export(stored(model))


def _is_instance(model: Any, module: str, name: str) -> bool:
    """Imports nothing: whoever holds a framework's model has imported the framework."""
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def _from_torch(module: Any, example_inputs: Any, path: Path) -> Export:
    import torch

    if example_inputs is None:
        raise TypeError("a PyTorch module needs example_inputs: a tensor, a tuple of them, or a dict by argument")
    by_name = isinstance(example_inputs, Mapping)
    given = example_inputs.values() if by_name else _as_tuple(example_inputs)
    tensors = tuple(torch.as_tensor(tensor) for tensor in given)
    args, kwargs = ((), dict(zip(example_inputs, tensors, strict=True))) if by_name else (tensors, {})
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        torch.onnx.export(module, args, path, kwargs=kwargs, verbose=False)
        with torch.no_grad():
            outputs = module(*args, **kwargs)
    finally:
        for part, training in modes:
            part.training = training
    return Export(path, _arrays.named(kwargs or args), _arrays.named(_flattened(outputs)))


def _from_keras(model: Any, example_inputs: Any, path: Path) -> Export:
    import keras

    if example_inputs is None:
        model.export(path, format="tf_saved_model", verbose=False)
        return Export(path)
    is_named = isinstance(example_inputs, Mapping)
    inputs = _arrays.named(example_inputs if is_named else _as_tuple(example_inputs))
    if not is_named:
        own = [tensor.name for tensor in getattr(model, "inputs", None) or []]
        names = own if len(own) == len(inputs) else [f"input_{position}" for position in range(len(inputs))]
        inputs = dict(zip(names, inputs.values(), strict=True))

    def as_argument(items: dict[str, Any]) -> Any:
        return items if is_named else list(items.values()) if len(items) > 1 else next(iter(items.values()))

    specs = {name: keras.InputSpec(array.dtype.name, array.shape, name=name) for name, array in inputs.items()}
    outputs = model(as_argument(inputs), training=False)
    model.export(path, format="tf_saved_model", verbose=False, input_signature=[as_argument(specs)])
    if not isinstance(outputs, Mapping):
        outputs = {f"output_{position}": output for position, output in enumerate(_flattened(outputs))}
    return Export(path, inputs, _arrays.named(outputs))


def _as_tuple(inputs: Any) -> tuple[Any, ...]:
    return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)


def _flattened(outputs: Any) -> tuple[Any, ...]:
    """The tensors in nested tuples, lists and dicts, in the order that exporters give them."""
    if isinstance(outputs, Mapping | tuple | list):
        parts = outputs.values() if isinstance(outputs, Mapping) else outputs
        return tuple(tensor for part in parts for tensor in _flattened(part))
    return () if outputs is None else (outputs,)
