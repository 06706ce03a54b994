"""graphcc compiles a neural network to fast machine code, or to one plain C file.

model = graphcc.load("model.onnx")
y = model(x)
model.emit("model.c")
"""

from ._library import DeviceError, Error, InputError, UsageError, lib
from .model import Model, from_torch, load
from .session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    SessionOptions,
    get_available_providers,
    set_default_logger_severity,
)

__version__: str = lib.graphcc_version().decode()
__all__ = [
    "DeviceError",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "Model",
    "SessionOptions",
    "UsageError",
    "from_torch",
    "get_available_providers",
    "load",
    "set_default_logger_severity",
]
