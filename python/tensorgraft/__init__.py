"""Load, run and save ONNX graphs.

>>> import tensorgraft as tg
>>> session = tg.Session("model.onnx")
>>> outputs = session.run({"x": x})
"""

from tensorgraft import ops
from tensorgraft._compare import compare
from tensorgraft._errors import (
    Error,
    FileError,
    InterruptedRunError,
    InvalidArgumentError,
    InvalidModelError,
    UnsupportedError,
)
from tensorgraft._native import (
    Body,
    Builder,
    Graph,
    Node,
    OptimizeReport,
    Session,
    Value,
    __version__,
    load,
    merge,
    optimize,
    optimize_passes,
)
from tensorgraft._profile import Profile, ProfiledStep
from tensorgraft._reports import Comparison
from tensorgraft._value_info import ValueInfo

__all__ = [
    "Body",
    "Builder",
    "Comparison",
    "Error",
    "FileError",
    "Graph",
    "InterruptedRunError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Node",
    "OptimizeReport",
    "Profile",
    "ProfiledStep",
    "Session",
    "UnsupportedError",
    "Value",
    "ValueInfo",
    "__version__",
    "compare",
    "load",
    "merge",
    "ops",
    "optimize",
    "optimize_passes",
]
