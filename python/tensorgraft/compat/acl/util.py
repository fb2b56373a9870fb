"""From bytes and arrays to addresses, and back. An address holds for as long as its object does."""

from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from tensorgraft import InvalidArgumentError

from ._handles import missing
from ._memory import on_host


def bytes_to_ptr(data: bytes) -> int:
    return numpy_to_ptr(np.frombuffer(data, np.uint8))


def ptr_to_bytes(ptr: int, size: int) -> bytes:
    return on_host(ptr, size).tobytes()


def numpy_to_ptr(data: npt.NDArray[Any]) -> int:
    if not data.flags.c_contiguous:
        raise InvalidArgumentError("the array must be contiguous; convert it with numpy.ascontiguousarray")
    return data.ctypes.data


def __getattr__(name: str) -> NoReturn:
    missing("acl.util", name)
