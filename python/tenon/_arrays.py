"""NumPy's arrays, to and from the native module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._native import Exported

Arrays = dict[str, np.ndarray[Any, Any]]


def named(arrays: Any) -> Arrays:
    """A mapping's arrays by name. A tuple's, or a single one, under the names that stand for positions."""
    if not isinstance(arrays, Mapping):
        items = arrays if isinstance(arrays, tuple) else (arrays,)
        arrays = {f"arr_{position}": item for position, item in enumerate(items)}
    return {name: _as_array(item) for name, item in arrays.items()}


def _as_array(item: Any) -> np.ndarray[Any, Any]:
    # A PyTorch tensor converts only once it is off the GPU and out of the autograd graph.
    array = np.asarray(item.detach().cpu() if hasattr(item, "detach") else item)
    return array.astype(np.float32 if array.dtype == np.float64 else array.dtype.newbyteorder("<"), copy=False)


def to_native(arrays: Any) -> list[tuple[str, str, tuple[int, ...], bytes]]:
    return [(name, array.dtype.name, array.shape, array.tobytes()) for name, array in named(arrays).items()]


def from_native(exported: Exported) -> Arrays:
    return {name: np.frombuffer(data, dtype).reshape(shape) for name, dtype, shape, data in exported}
