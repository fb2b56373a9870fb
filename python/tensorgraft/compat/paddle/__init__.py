"""As much of `paddle` as the scripts for FastDeploy's operators use: tensors on the CPU, and no networks."""

import numpy as np

from tensorgraft.compat._imports import installer

from . import device
from ._functions import (
    allclose,
    arange,
    concat,
    equal_all,
    full,
    full_like,
    ones,
    ones_like,
    rand,
    randint,
    randn,
    seed,
    stack,
    to_tensor,
    where,
    zeros,
    zeros_like,
)
from ._tensor import BFLOAT16, Tensor
from .device import (
    CPUPlace,
    CUDAPlace,
    XPUPlace,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_xpu,
    set_device,
)

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Tensor",
    "XPUPlace",
    "allclose",
    "arange",
    "concat",
    "device",
    "equal_all",
    "full",
    "full_like",
    "get_device",
    "is_compiled_with_cuda",
    "is_compiled_with_xpu",
    "ones",
    "ones_like",
    "rand",
    "randint",
    "randn",
    "seed",
    "set_device",
    "stack",
    "to_tensor",
    "where",
    "zeros",
    "zeros_like",
]

install = installer("paddle")

bool, uint8 = np.dtype("bool"), np.dtype("uint8")
int8, int16, int32, int64 = map(np.dtype, ("int8", "int16", "int32", "int64"))
float16, float32, float64 = map(np.dtype, ("float16", "float32", "float64"))
bfloat16 = BFLOAT16

all, any, argmax, max, mean, min = Tensor.all, Tensor.any, Tensor.argmax, Tensor.max, Tensor.mean, Tensor.min
cast, clone, cumsum, reshape, sum = Tensor.cast, Tensor.clone, Tensor.cumsum, Tensor.reshape, Tensor.sum
flatten, squeeze, transpose, unsqueeze = Tensor.flatten, Tensor.squeeze, Tensor.transpose, Tensor.unsqueeze
numel = Tensor.numel
empty, empty_like = zeros, zeros_like


def disable_static() -> None:
    """Accepted; there is no static mode."""


def __getattr__(name: str) -> object:
    raise AttributeError(f"TensorGraft does not provide paddle.{name}")
