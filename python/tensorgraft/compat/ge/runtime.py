"""The tensors that custom operators see. Their memory is the host's."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy.typing as npt

from .graph import DataType, Format
from .graph.tensor import data_type_of


@dataclass
class Shape:
    dims: list[int] = field(default_factory=list)

    @property
    def shape_size(self) -> int:
        return -1 if min(self.dims, default=0) < 0 else math.prod(self.dims)


def _dims(shape: Any) -> list[int]:
    shape = getattr(shape, "origin_shape", shape)
    return [int(size) for size in getattr(shape, "dims", shape)]


class StorageShape:
    def __init__(self, origin_shape: Any = (), storage_shape: Any = None) -> None:
        self.origin_shape = Shape(_dims(origin_shape))
        self.storage_shape = Shape(_dims(origin_shape if storage_shape is None else storage_shape))


@dataclass
class StorageFormat:
    origin_format: Format = Format.FORMAT_ND
    storage_format: Format = Format.FORMAT_ND


class TensorDesc:
    def __init__(self, shape: Any, data_type: DataType) -> None:
        self.shape, self.data_type = StorageShape(shape), DataType(data_type)


class Tensor(TensorDesc):
    """Elements in row-major order at the address `addr`, which holds while the Tensor does."""

    def __init__(self, array: npt.NDArray[Any]) -> None:
        super().__init__(array.shape, data_type_of(array.dtype))
        self._array = array
        self.addr, self.size, self.shape_size = array.ctypes.data, array.nbytes, array.size
        self.origin_shape, self.storage_shape = self.shape.origin_shape, self.shape.storage_shape
        self.format = StorageFormat()
