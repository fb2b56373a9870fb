"""The functions that make and compare tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._tensor import BFLOAT16, Tensor, unwrapped
from .device import Place

_random = np.random.default_rng()


def _sizes(shape: Any) -> list[int]:
    return [int(size) for size in shape] if np.ndim(unwrapped(shape)) else [int(shape)]


def seed(seed: int) -> None:
    """Makes the draws repeatable. They are not the numbers that Paddle draws."""
    global _random
    _random = np.random.default_rng(seed)


def to_tensor(
    data: Any, dtype: Any = None, place: Place | str | None = None, stop_gradient: bool = True
) -> Tensor:
    """A copy. Python's floats become float32. An array keeps its type, but uint16 means bfloat16's bits."""
    if isinstance(data, np.ndarray) and data.dtype == np.uint16:
        data = data.view(BFLOAT16)
    array = np.array(unwrapped(data), dtype, order="C")
    if dtype is None and array.dtype == np.float64 and not hasattr(data, "dtype"):
        array = array.astype(np.float32)
    return Tensor(array, place)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """An integer that the type cannot hold wraps around."""
    dtype = dtype or (np.bool_ if isinstance(fill_value, bool) else np.float32)
    return Tensor(np.full(_sizes(shape), np.asarray(unwrapped(fill_value)).astype(dtype)))


def zeros(shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, 1, dtype)


def full_like(x: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    return full(x.shape, fill_value, dtype or x.dtype)


def zeros_like(x: Tensor, dtype: Any = None) -> Tensor:
    return full_like(x, 0, dtype)


def ones_like(x: Tensor, dtype: Any = None) -> Tensor:
    return full_like(x, 1, dtype)


def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    bounds = (0, start) if end is None else (start, end)
    return to_tensor(np.arange(*unwrapped((*bounds, step))).tolist(), dtype)


def randint(low: int = 0, high: int | None = None, shape: Any = (1,), dtype: Any = None) -> Tensor:
    return Tensor(_random.integers(low, high, _sizes(shape), dtype or np.int64))


def rand(shape: Any, dtype: Any = None) -> Tensor:
    return to_tensor(_random.random(_sizes(shape), np.float32), dtype)


def randn(shape: Any, dtype: Any = None) -> Tensor:
    return to_tensor(_random.standard_normal(_sizes(shape), np.float32), dtype)


def concat(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    return Tensor(np.concatenate(unwrapped(x), axis))


def stack(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    return Tensor(np.stack(unwrapped(x), axis))


def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    return Tensor(np.where(*unwrapped((condition, x, y))))


def equal_all(x: Tensor, y: Tensor) -> Tensor:
    return Tensor(np.array_equal(*unwrapped((x, y))))


def allclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    return Tensor(np.allclose(unwrapped(x), unwrapped(y), rtol, atol, equal_nan))
