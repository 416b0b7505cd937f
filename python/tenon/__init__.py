"""A neural-network compiler: ONNX, TensorFlow, TFLite, Circle and Caffe in; TFLite, Circle and C out.

>>> tenon.compile(torch_module, "model.tflite", example_inputs=x, verify=True)
"""

from ._errors import Error, Mismatch, ModelWarning
from ._jobs import compile, inspect, run, verify
from ._native import VERSION as __version__
from ._reports import (
    Compilation,
    Culprit,
    EntryCosts,
    EntryPoint,
    Inspection,
    LayerCost,
    OutputCheck,
    TensorInfo,
    Verification,
)

__all__ = [
    "Compilation",
    "Culprit",
    "EntryCosts",
    "EntryPoint",
    "Error",
    "Inspection",
    "LayerCost",
    "Mismatch",
    "ModelWarning",
    "OutputCheck",
    "TensorInfo",
    "Verification",
    "__version__",
    "compile",
    "inspect",
    "run",
    "verify",
]
