"""Keras models and their files, through Keras's own exporter of SavedModels."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from . import _arrays
from ._models import Export, as_tuple, flattened


def load(path: Path) -> Any:
    return keras.models.load_model(path, compile=False)


def _for_inference(model: Any) -> Any:
    """Keras exports a call without `training`, in which its augmentation layers stay random."""
    if not getattr(model, "inputs", None):
        return model
    inputs = model.inputs[0] if isinstance(model, keras.Sequential) and len(model.inputs) == 1 else model.input
    return keras.Model(inputs, model(inputs, training=False))


def export(model: Any, example_inputs: Any, path: Path) -> Export:
    model = _for_inference(model)
    if example_inputs is None:
        model.export(path, format="tf_saved_model", verbose=False)
        return Export(path)
    is_named = isinstance(example_inputs, Mapping)
    inputs = _arrays.named(example_inputs if is_named else as_tuple(example_inputs))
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
        outputs = {f"output_{position}": output for position, output in enumerate(flattened(outputs))}
    return Export(path, inputs, _arrays.named(outputs))
