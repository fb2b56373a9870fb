"""FastDeploy's speculative-decoding operators, with the argument lists and the values of its XPU code.

They update NumPy arrays, `paddle` tensors and CPU DLPack tensors in place.
"""

from tensorgraft.compat._imports import installer

from .model_executor.ops.xpu import *  # noqa: F403
from .model_executor.ops.xpu import __all__ as __all__
from .model_executor.ops.xpu import __getattr__ as __getattr__

install = installer("fastdeploy", "paddle")
