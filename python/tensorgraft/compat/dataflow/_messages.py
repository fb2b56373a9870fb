"""Tensors, and what travels with them."""

import enum
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from tensorgraft.compat.dataflow import _registry
from tensorgraft.compat.dataflow._codes import BAD_SHAPE, DfException
from tensorgraft.compat.dataflow.data_type import DType, _dtype_of
from tensorgraft.flow._options import ANY_LANE

USER_DATA_BYTES = 64


class FlowFlag(enum.IntFlag):
    DATA_FLOW_FLAG_EOS = 1
    DATA_FLOW_FLAG_SEG = 2


@dataclass
class TensorDesc:
    dtype: DType
    shape: Sequence[int]

    def __post_init__(self) -> None:
        self.dtype = _dtype_of(self.dtype)
        if not isinstance(self.shape, Iterable) or not all(
            isinstance(n, int | np.integer) for n in self.shape
        ):
            raise DfException(f"a shape must be a list of integers but is {self.shape!r}", BAD_SHAPE)
        self.shape = list(self.shape)


class Tensor:
    def __init__(self, data: Any, *, tensor_desc: TensorDesc | None = None) -> None:
        array = data._array if isinstance(data, Tensor) else np.asarray(data, order="C")
        dtype = _dtype_of(array.dtype)
        if tensor_desc is not None and list(array.shape) != tensor_desc.shape:
            raise DfException(f"the data has shape {list(array.shape)}, not {tensor_desc.shape}", BAD_SHAPE)
        if tensor_desc is not None and dtype != tensor_desc.dtype:
            warnings.warn(f"the data is converted from {dtype} to {tensor_desc.dtype}", stacklevel=2)
            array = array.astype(tensor_desc.dtype.value)
        self._array: npt.NDArray[Any] = array

    def numpy(self, copy: bool = False) -> npt.NDArray[Any]:
        # What comes from Ray's object store cannot be written.
        if not self._array.flags.writeable:
            self._array = self._array.copy()
        return self._array.copy() if copy else self._array

    def get_shape(self) -> list[int]:
        return list(self._array.shape)

    def get_data_type(self) -> Any:
        return self._array.dtype.type

    def get_data_size(self) -> int:
        return self._array.nbytes

    def get_element_cnt(self) -> int:
        return self._array.size

    def reshape(self, shape: Sequence[int]) -> int:
        if math.prod(shape) != self._array.size or any(size < 0 for size in shape):
            raise DfException(f"cannot reshape {self.get_shape()} to {list(shape)}", BAD_SHAPE)
        self._array = self._array.reshape(shape)
        return 0

    def __repr__(self) -> str:
        return (
            f"Tensor({self._array}, tensor_desc={TensorDesc(_dtype_of(self._array.dtype), self.get_shape())})"
        )


def alloc_tensor(shape: Sequence[int], dtype: Any, align: int = 64) -> Tensor:
    """A tensor of zeros."""
    if any(size < 0 for size in shape) or align < 1:
        raise DfException(f"cannot allocate shape {list(shape)} aligned to {align}")
    element = np.empty(0, _dtype_of(dtype).value).dtype
    size = math.prod(shape) * element.itemsize
    memory = np.zeros(size + align, np.uint8)
    start = -memory.ctypes.data % align
    return Tensor(memory[start : start + size].view(element).reshape(shape))


@dataclass
class FlowInfo:
    start_time: int = 0
    end_time: int = 0
    flow_flags: int = 0
    transaction_id: int = 0
    user_data: bytes = field(default=bytes(USER_DATA_BYTES), repr=False)
    data_size: int = field(default=0, repr=False)

    def set_user_data(self, user_data: bytes | bytearray, offset: int = 0) -> None:
        end = _user_data_end(len(user_data), offset)
        self.user_data = self.user_data[:offset] + bytes(user_data) + self.user_data[end:]
        self.data_size = len(user_data)

    def get_user_data(self, size: int = 0, offset: int = 0) -> bytearray:
        return bytearray(self.user_data[offset : _user_data_end(size, offset)])


def _user_data_end(size: int, offset: int) -> int:
    if size <= 0 or offset < 0 or offset + size > USER_DATA_BYTES:
        raise DfException(f"user data has {USER_DATA_BYTES} bytes, so there are no {size} at offset {offset}")
    return offset + size


class Packet(NamedTuple):
    """The item that goes from stage to stage. Its payload is a Tensor, None or any object."""

    payload: Any
    info: FlowInfo
    code: int = 0
    # That of raw data, if a script has given it one.
    msg_type: int | None = None
    lane: int = ANY_LANE

    def __reduce__(self) -> tuple[Any, ...]:
        own = _registry.by_class.get(type(self.payload))
        if own is None:
            return Packet, tuple(self)
        return _deserialized, (own.number, bytes(own.serialize(self.payload)), *self[1:])

    def ends_stream(self) -> bool:
        return self.payload is None and bool(self.info.flow_flags & FlowFlag.DATA_FLOW_FLAG_EOS)


def _deserialized(number: int, data: bytes, *rest: Any) -> Packet:
    if number not in _registry.by_number:
        raise DfException(f"the node cannot read a message of type {number}")
    return Packet(_registry.by_number[number].deserialize(data), *rest)


def check_codes(packets: Sequence[Packet]) -> None:
    for packet in packets:
        if packet.code:
            raise DfException("an input carries an error code", packet.code)


def array_of(packet: Packet) -> npt.NDArray[Any]:
    if not isinstance(packet.payload, Tensor):
        raise DfException(f"the node needs a dataflow.Tensor but got a {type(packet.payload).__name__}")
    return packet.payload._array


def completed(given: Sequence[Any]) -> list[Packet]:
    """Puts empty messages where alignment has found none."""
    info = next(item.info for item in given if isinstance(item, Packet))
    return [item if isinstance(item, Packet) else Packet(None, info) for item in given]
