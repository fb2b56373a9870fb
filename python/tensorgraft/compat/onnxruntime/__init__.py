"""ONNX Runtime's Python interface, on TensorGraft.

    import tensorgraft.compat.onnxruntime as ort

An option that only tunes ONNX Runtime is accepted. One whose meaning we cannot honour raises.
"""

from tensorgraft.compat._imports import installer

from . import capi
from ._binding import IOBinding
from ._environment import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    get_build_info,
    set_global_thread_pool_sizes,
    set_seed,
)
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._providers import get_all_providers, get_available_providers, get_device, preload_dlls
from ._session import InferenceSession, ModelMetadata
from ._values import NodeArg, OrtValue
from .capi import (  # noqa: F401 (scripts reach them as attributes of `capi`)
    onnxruntime_inference_collection,
    onnxruntime_pybind11_state,
)

# Scripts test this to learn which interface they have, so it is the release that ours follows.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "capi",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

install = installer("onnxruntime")
SessionIOBinding = IOBinding


def set_default_logger_severity(level: int) -> None:
    """Accepted; TensorGraft logs nothing."""


def set_default_logger_verbosity(level: int) -> None:
    """Accepted; TensorGraft logs nothing."""


def disable_telemetry_events() -> None:
    """Accepted; TensorGraft sends nothing."""


def enable_telemetry_events() -> None:
    """Accepted; TensorGraft sends nothing."""


def get_version_string() -> str:
    return __version__


def __getattr__(name: str) -> object:
    raise AttributeError(f"TensorGraft does not provide onnxruntime.{name}")
