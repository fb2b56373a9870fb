"""The descriptions of tensors."""

import copy
import math

from .._checks import expect, expect_list
from .types import DataType, Format


class Shape(list[int]):
    def __init__(self, dims: list[int] | None = None) -> None:
        expect_list("shape", [] if dims is None else dims, int)
        super().__init__(dims or [])

    def is_unknown_shape(self) -> bool:
        return any(size < 0 for size in self)

    def get_shape_size(self) -> int:
        """0 for a scalar, and -1 if a size is unknown."""
        return -1 if self.is_unknown_shape() else math.prod(self) if self else 0


class TensorDesc:
    def __init__(
        self,
        shape: list[int] | None = None,
        format: Format = Format.FORMAT_ND,
        data_type: DataType = DataType.DT_FLOAT,
    ) -> None:
        self._origin_shape: Shape | None = None
        self._origin_format: Format | None = None
        self.set_shape(shape).set_format(format).set_data_type(data_type)

    def set_shape(self, shape: list[int] | None) -> "TensorDesc":
        self.shape = Shape(shape)
        return self

    def set_format(self, format: Format) -> "TensorDesc":
        expect("format", format, Format)
        self.format = format
        return self

    def set_data_type(self, data_type: DataType) -> "TensorDesc":
        expect("data_type", data_type, DataType)
        self.data_type = data_type
        return self

    def get_shape(self) -> Shape:
        return Shape(self.shape)

    def get_format(self) -> Format:
        return self.format

    def get_data_type(self) -> DataType:
        return self.data_type

    def set_origin_shape(self, shape: list[int]) -> "TensorDesc":
        self._origin_shape = Shape(shape)
        return self

    def set_origin_format(self, format: Format) -> "TensorDesc":
        expect("format", format, Format)
        self._origin_format = format
        return self

    def get_origin_shape(self) -> Shape:
        """The shape, until another is set."""
        return Shape(self.shape if self._origin_shape is None else self._origin_shape)

    def get_origin_format(self) -> Format:
        """The format, until another is set."""
        return self.format if self._origin_format is None else self._origin_format

    origin_shape = property(get_origin_shape)
    origin_format = property(get_origin_format)

    def _copy(self) -> "TensorDesc":
        return copy.copy(self).set_shape(self.shape)

    def __repr__(self) -> str:
        return f"TensorDesc(shape={self.shape}, format={self.format.name}, data_type={self.data_type.name})"
