"""Tensors."""

import array
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from tensorgraft import InvalidArgumentError

from .._checks import Uncopyable, expect, unsupported
from .tensor_desc import Shape, TensorDesc
from .types import DataType, Format, Placement

# What a Tensor can be made from, and then what only a run can give.
_GIVEN = ["FLOAT16", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64", "BOOL"]
_GIVEN_NAMES = {DataType.DT_FLOAT: "float32"} | {DataType[f"DT_{name}"]: name.lower() for name in _GIVEN}
_NAMES = _GIVEN_NAMES | {DataType.DT_DOUBLE: "float64", DataType.DT_BF16: "bfloat16"}
_DATA_TYPES = {name: data_type for data_type, name in _NAMES.items()}


def dtype_name(data_type: int) -> str:
    """TensorGraft's name for a DataType or its number."""
    if data_type not in _NAMES:
        unsupported(f"the data type {next((t.name for t in DataType if t == data_type), data_type)}")
    return _NAMES[DataType(data_type)]


def data_type_of(dtype: np.dtype[Any]) -> DataType:
    return _DATA_TYPES[dtype.name]


def flat_array(data: list[Any], data_type: DataType) -> npt.NDArray[Any]:
    """The array module reads a list as fast as NumPy does, and refuses None, strings and nested lists."""
    dtype = np.dtype(_GIVEN_NAMES[data_type])
    if dtype.kind == "b":
        if not set(map(type, data)) <= {bool}:
            raise TypeError("the data of a DT_BOOL tensor must be a flat list of bools")
        return np.array(data, dtype)
    code = "d" if dtype == np.float16 else dtype.char
    try:
        try:
            elements = array.array(code, data)
        except TypeError:
            if dtype.kind == "f":
                raise
            elements = array.array(code, list(map(math.trunc, data)))
    except TypeError as error:
        raise TypeError(f"data must be a flat list of numbers: {error}") from None
    except OverflowError as error:
        raise ValueError(f"an element does not fit in {data_type.name}: {error}") from None
    return np.frombuffer(elements, code).astype(dtype, copy=False)


def shaped(elements: npt.NDArray[Any], shape: list[int]) -> npt.NDArray[Any]:
    if min(shape, default=0) < 0 or elements.size != math.prod(shape):
        raise ValueError(f"{elements.size} elements do not fit the shape {list(shape)}")
    return elements.reshape(shape)


class Tensor(Uncopyable):
    """`data` is a flat list, and `file_path` names a file of raw elements. With neither, it is empty."""

    def __init__(
        self,
        data: list[Any] | None = None,
        file_path: str | None = None,
        data_type: DataType = DataType.DT_FLOAT,
        format: Format = Format.FORMAT_ND,
        shape: list[int] | None = None,
        placement: Placement = Placement.PLACEMENT_HOST,
    ) -> None:
        expect("placement", placement, Placement)
        self._desc = TensorDesc(shape, format, data_type)
        self._placement = placement
        self._array: npt.NDArray[Any] | None = None
        if data is None and file_path is None:
            return
        if data is not None and file_path is not None:
            raise RuntimeError("give either data or file_path, not both")
        if data_type not in _GIVEN_NAMES:
            raise RuntimeError(f"a Tensor cannot be made with the data type {data_type.name}")
        if data is not None:
            expect("data", data, list)
            self._array = shaped(flat_array(data, data_type), self.shape)
        else:
            expect("file_path", file_path, str)
            self._array = shaped(np.fromfile(str(file_path), _GIVEN_NAMES[data_type]), self.shape)

    @classmethod
    def _of(cls, elements: npt.NDArray[Any]) -> "Tensor":
        tensor = cls(data_type=data_type_of(elements.dtype), shape=list(elements.shape))
        tensor._array = elements
        return tensor

    def _elements(self) -> npt.NDArray[Any]:
        if self._array is None:
            raise InvalidArgumentError(f"the tensor of shape {self.shape} has no data")
        return self._array

    def get_data(self) -> Any:
        """Nested lists, or a bare number for a scalar."""
        return [] if self._array is None else self._array.tolist()

    def get_shape(self) -> Shape:
        return self._desc.get_shape()

    def get_data_type(self) -> DataType:
        return self._desc.data_type

    def get_format(self) -> Format:
        return self._desc.format

    def get_placement(self) -> Placement:
        return self._placement

    def get_tensor_desc(self) -> TensorDesc:
        return self._desc._copy()

    data = property(get_data)
    shape = property(get_shape)
    data_type = property(get_data_type)
    format = property(get_format)
    placement = property(get_placement)

    def set_format(self, format: Format) -> "Tensor":
        self._desc.set_format(format)
        return self

    def set_data_type(self, data_type: DataType) -> "Tensor":
        """Converts the elements, if there are any."""
        expect("data_type", data_type, DataType)
        if self._array is not None:
            if data_type not in _GIVEN_NAMES:
                raise RuntimeError(f"a Tensor cannot be converted to {data_type.name}")
            self._array = self._array.astype(_GIVEN_NAMES[data_type])
        self._desc.set_data_type(data_type)
        return self

    def to_host(self) -> "Tensor":
        return self._move(Placement.PLACEMENT_HOST)

    def to_device(self) -> "Tensor":
        return self._move(Placement.PLACEMENT_DEVICE)

    def _move(self, placement: Placement) -> "Tensor":
        if self._placement == placement:
            raise ValueError(f"the tensor's placement is {placement.name} already")
        self._placement = placement
        return self

    def __str__(self) -> str:
        lines = [
            f"Tensor format is {self.format:d}, ",
            f"data_type is {self.data_type:d}, ",
            f"shape is {self.shape}, ",
            f"data is {self.data}",
            "",
        ]
        return "".join(f"\n        {line}" for line in lines)
