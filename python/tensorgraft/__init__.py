"""Load, build, edit, verify and run tensor graphs.

>>> import tensorgraft as tg
>>> session = tg.Session("model.onnx")
>>> outputs = session.run({"x": x})
"""

from tensorgraft import _image_decoder, ops, pattern  # noqa: F401 (the first defines an operator)
from tensorgraft._batching import BatchingSession, BatchingStats
from tensorgraft._check_operator import OperatorReport, check_operator
from tensorgraft._compare import compare
from tensorgraft._devices import DeviceInfo, devices
from tensorgraft._draw import draw
from tensorgraft._errors import (
    Error,
    FileError,
    InterruptedRunError,
    InvalidArgumentError,
    InvalidModelError,
    MemoryLimitError,
    TimeLimitError,
    UnsupportedError,
)
from tensorgraft._generate import Generation, Generator, Request
from tensorgraft._generate_types import (
    GenerationProgress,
    GeneratorStatistics,
    TimestampRules,
    TokenLogprobs,
    Update,
)
from tensorgraft._native import (
    Body,
    Builder,
    DeviceTensor,
    Graph,
    Match,
    Node,
    Occurrence,
    OptimizeReport,
    Picture,
    Rule,
    Session,
    Value,
    __version__,
    load,
    merge,
    optimize,
    optimize_passes,
)
from tensorgraft._operators import Operator, get_include, load_plugin, operator
from tensorgraft._profile import GenerationProfile, Profile, ProfiledStep, profile_generation
from tensorgraft._quantize import quantize, raise_opset
from tensorgraft._reports import Comparison, QuantizedLayer, QuantizeReport
from tensorgraft._sizes import Size, TensorType
from tensorgraft._value_info import ValueInfo

__all__ = [
    "BatchingSession",
    "BatchingStats",
    "Body",
    "Builder",
    "Comparison",
    "DeviceInfo",
    "DeviceTensor",
    "Error",
    "FileError",
    "Generation",
    "GenerationProfile",
    "GenerationProgress",
    "Generator",
    "GeneratorStatistics",
    "Graph",
    "InterruptedRunError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Match",
    "MemoryLimitError",
    "Node",
    "Occurrence",
    "Operator",
    "OperatorReport",
    "OptimizeReport",
    "Picture",
    "Profile",
    "ProfiledStep",
    "QuantizeReport",
    "QuantizedLayer",
    "Request",
    "Rule",
    "Session",
    "Size",
    "TensorType",
    "TimeLimitError",
    "TimestampRules",
    "TokenLogprobs",
    "UnsupportedError",
    "Update",
    "Value",
    "ValueInfo",
    "__version__",
    "check_operator",
    "compare",
    "devices",
    "draw",
    "get_include",
    "load",
    "load_plugin",
    "merge",
    "operator",
    "ops",
    "optimize",
    "optimize_passes",
    "pattern",
    "profile_generation",
    "quantize",
    "raise_opset",
]
