"""paddle.Tensor, over a NumPy array."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from .device import CPUPlace, CUDAPlace, Place, as_place

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def unwrapped(value: Any) -> Any:
    """The same value with arrays for its tensors."""
    if isinstance(value, Tensor):
        return value._array
    if isinstance(value, tuple):
        return tuple(map(unwrapped, value))
    return list(map(unwrapped, value)) if isinstance(value, list) else value


def _computed(result: Any, *operands: Any) -> Tensor:
    """Where NumPy turns integers into float64, Paddle gives float32."""
    array = np.asarray(result)
    if array.dtype == np.float64 and array.dtype not in [x.dtype for x in operands if hasattr(x, "dtype")]:
        array = array.astype(np.float32)
    return Tensor(array)


def _binary(function: Callable[[Any, Any], Any], swapped: bool = False) -> Any:
    def method(self: Tensor, other: Any) -> Tensor:
        pair = (self._array, unwrapped(other))
        return _computed(function(*(pair[::-1] if swapped else pair)), *pair)

    return method


def _reduction(function: Callable[..., Any]) -> Any:
    def method(self: Tensor, axis: Any = None, *, keepdim: bool = False) -> Tensor:
        axes = tuple(axis) if isinstance(axis, list) else axis
        return _computed(function(self._array, axis=axes, keepdims=keepdim), self)

    return method


class Tensor:
    """As in Paddle, indexing by numbers and slices gives a view, and `x += y` makes a new tensor."""

    __array_priority__ = 100  # So that `array + tensor` is a tensor.
    stop_gradient = True

    def __init__(self, value: npt.ArrayLike, place: Place | str | None = None) -> None:
        self._array: npt.NDArray[Any] = np.asarray(value)
        self.place = as_place(place)

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    def numpy(self) -> npt.NDArray[Any]:
        """As in Paddle, bfloat16 comes as its bits in uint16."""
        return self._array.copy().view(np.uint16 if self.dtype == BFLOAT16 else self.dtype)

    def numel(self) -> Tensor:
        return Tensor(np.int64(self.size))

    def tolist(self) -> Any:
        return self._array.tolist()

    def item(self, *index: int) -> Any:
        return self._array.item(*index)

    def clone(self) -> Tensor:
        return Tensor(self._array.copy(), self.place)

    def to(self, device: Any = None, dtype: Any = None, blocking: bool | None = None) -> Tensor:
        """A copy, unless the tensor has that place and type already. The type may also come first."""
        if isinstance(device, np.dtype) or (isinstance(device, str) and device[1:3] != "pu"):
            device, dtype = None, device
        place, dtype = as_place(device or self.place), dtype or self.dtype
        return (
            self if place == self.place and dtype == self.dtype else Tensor(self._array.astype(dtype), place)
        )

    def cpu(self) -> Tensor:
        return self.to(CPUPlace())

    def cuda(self, device_id: int | None = None) -> Tensor:
        return self.to(CUDAPlace(device_id or 0))

    def detach(self) -> Tensor:
        return Tensor(self._array, self.place)

    def contiguous(self) -> Tensor:
        return self if self._array.flags.c_contiguous else self.clone()

    def copy_(self, other: Tensor, blocking: bool = True) -> Tensor:
        """As in Paddle, the tensor takes the other's shape."""
        if other.shape == self.shape:
            self[...] = other
        else:
            self._array = other._array.astype(self.dtype, order="C")
        return self

    def astype(self, dtype: npt.DTypeLike) -> Tensor:
        return Tensor(self._array.astype(dtype), self.place)

    cast = astype

    def reshape(self, shape: Any) -> Tensor:
        """A size of 0 keeps that of the same axis."""
        return Tensor(self._array.reshape([int(size) or self.shape[axis] for axis, size in enumerate(shape)]))

    def flatten(self, start_axis: int = 0, stop_axis: int = -1) -> Tensor:
        shape = self.shape or [1]
        start, stop = start_axis % len(shape), stop_axis % len(shape) + 1
        return Tensor(self._array.reshape([*shape[:start], math.prod(shape[start:stop]), *shape[stop:]]))

    def squeeze(self, axis: Any = None) -> Tensor:
        """An axis whose size is not 1 stays."""
        axes = range(self.ndim) if axis is None else np.atleast_1d(axis)
        return Tensor(self._array.squeeze(tuple(each for each in axes if self.shape[each] == 1)))

    def transpose(self, perm: Sequence[int]) -> Tensor:
        return Tensor(self._array.transpose(perm))

    def unsqueeze(self, axis: Any) -> Tensor:
        return Tensor(np.expand_dims(self._array, axis))

    def cumsum(self, axis: int | None = None, dtype: npt.DTypeLike | None = None) -> Tensor:
        """Lengths stay int32, as the operators want them."""
        return Tensor(np.cumsum(self._array, axis, dtype or (np.int64 if self.dtype == bool else self.dtype)))

    def fill_(self, value: Any) -> Tensor:
        self[...] = value
        return self

    all, any, max, min = _reduction(np.all), _reduction(np.any), _reduction(np.max), _reduction(np.min)
    argmax, mean, _sum = _reduction(np.argmax), _reduction(np.mean), _reduction(np.sum)

    def sum(self, axis: Any = None, dtype: Any = None, keepdim: bool = False) -> Tensor:
        total: Tensor = self.to(dtype=dtype)._sum(axis, keepdim=keepdim)
        return total.to(dtype=dtype)

    def _key(self, key: Any) -> tuple[Any, ...]:
        """A tensor of rank 0 counts as a number, with which NumPy gives a view and not a copy."""
        parts = key if isinstance(key, tuple) else (key,)
        return tuple(x.item() if isinstance(x, Tensor) and x.ndim == 0 else unwrapped(x) for x in parts)

    def __getitem__(self, key: Any) -> Tensor:
        parts = self._key(key)
        found = self._array[parts]
        # NumPy copies a single element, unless the index has an ellipsis.
        return Tensor(found if isinstance(found, np.ndarray) else self._array[(*parts, ...)], self.place)

    def __setitem__(self, key: Any, value: Any) -> None:
        source = np.asarray(unwrapped(value))
        self._array[self._key(key)] = source.reshape(()) if source.size == 1 else source

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    def __hash__(self) -> int:
        return id(self)

    def __neg__(self) -> Tensor:
        return Tensor(-self._array)

    def __invert__(self) -> Tensor:
        return Tensor(~self._array)

    def __abs__(self) -> Tensor:
        return Tensor(abs(self._array))

    __eq__, __ne__ = _binary(operator.eq), _binary(operator.ne)
    __lt__, __le__ = _binary(operator.lt), _binary(operator.le)
    __gt__, __ge__ = _binary(operator.gt), _binary(operator.ge)
    __add__, __radd__ = _binary(operator.add), _binary(operator.add, swapped=True)
    __sub__, __rsub__ = _binary(operator.sub), _binary(operator.sub, swapped=True)
    __mul__, __rmul__ = _binary(operator.mul), _binary(operator.mul, swapped=True)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _binary(operator.truediv, swapped=True)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv), _binary(operator.floordiv, swapped=True)
    __mod__, __rmod__ = _binary(operator.mod), _binary(operator.mod, swapped=True)
    __and__, __or__, __xor__ = _binary(operator.and_), _binary(operator.or_), _binary(operator.xor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if self.ndim == 0 else repr(self)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype}, {self._array})"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"TensorGraft does not provide paddle.Tensor.{name}")
