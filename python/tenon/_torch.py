"""PyTorch's modules, exported programs and `.pt2` files, through its own ONNX exporter."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from . import _arrays
from ._models import Export, as_tuple, flattened


def load(path: Path) -> Any:
    return torch.export.load(path)


def export(model: Any, example_inputs: Any, dynamic_shapes: Any, path: Path) -> Export:
    is_program = isinstance(model, torch.export.ExportedProgram)
    if is_program and dynamic_shapes is not None:
        raise TypeError("an exported program has its dynamic shapes already, and input_shapes or dims can fix them")
    if example_inputs is not None:
        args, kwargs = _arguments(example_inputs)
    elif is_program:
        args, kwargs = model.example_inputs or ((), {})
    else:
        raise TypeError("a PyTorch module needs example_inputs: a tensor, a tuple of them, or a dict by argument")
    module = model.module() if is_program else model
    table = _saturating_quantizer()
    with _evaluating(module):
        torch.onnx.export(
            model,
            args,
            path,
            kwargs=kwargs,
            dynamic_shapes=dynamic_shapes,
            custom_translation_table=table,
            verbose=False,
        )
        if not args and not kwargs:
            return Export(path)
        with torch.no_grad():
            outputs = module(*args, **kwargs)
    tensors = tuple(item for item in flattened((args, kwargs)) if isinstance(item, torch.Tensor))
    is_named = isinstance(example_inputs, Mapping)
    return Export(path, _arrays.named(kwargs if is_named else tensors), _arrays.named(flattened(outputs)))


def _arguments(example_inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(example_inputs, Mapping):
        return (), {name: torch.as_tensor(tensor) for name, tensor in example_inputs.items()}
    return tuple(torch.as_tensor(tensor) for tensor in as_tuple(example_inputs)), {}


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """A module that `torch.export` made, such as a quantized one, has its mode in its graph and refuses to switch."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        with contextlib.suppress(NotImplementedError):
            module.eval()
        for part, _ in modes:
            part.training = False
        yield
    finally:
        for part, training in modes:
            part.training = training


def _saturating_quantizer() -> dict[Any, Any]:
    """The exporter's own translation saturates at the ends of the type, also where PyTorch's range is narrower."""
    import onnx_ir
    from onnxscript import opset18 as op

    def quantize(x: Any, scale: float, zero_point: int, quant_min: int, quant_max: int, dtype: int) -> Any:
        element = onnx_ir.DataType(dtype)
        if (quant_min, quant_max) != (element.min, element.max):
            x = op.Clip(x, (quant_min - zero_point) * scale, (quant_max - zero_point) * scale)
        return op.QuantizeLinear(x, scale, op.Constant(value=onnx_ir.tensor(zero_point, dtype=element)))

    # The op exists once PyTorch's quantization is imported, as it is for any model that has it.
    known = getattr(torch.ops.quantized_decomposed, "quantize_per_tensor", None)
    return {known.default: quantize} if known else {}
