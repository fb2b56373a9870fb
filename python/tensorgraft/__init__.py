"""Load, run and save ONNX graphs.

>>> import tensorgraft as tg
>>> session = tg.Session("model.onnx")
>>> outputs = session.run({"x": x})
"""

from tensorgraft._errors import (
    Error,
    FileError,
    InterruptedRunError,
    InvalidArgumentError,
    InvalidModelError,
    UnsupportedError,
)
from tensorgraft._native import Graph, Session, __version__, load
from tensorgraft._value_info import ValueInfo

__all__ = [
    "Error",
    "FileError",
    "Graph",
    "InterruptedRunError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Session",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "load",
]
