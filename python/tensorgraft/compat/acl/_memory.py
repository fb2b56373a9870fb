"""Memory that scripts hold by its address."""

import bisect
import ctypes
import threading

import numpy as np
import numpy.typing as npt

from tensorgraft import InvalidArgumentError

Bytes = npt.NDArray[np.uint8]

_blocks: dict[int, Bytes] = {}
_starts: list[int] = []  # In order.
_lock = threading.Lock()


def allocate(size: int) -> int:
    if size <= 0:
        raise InvalidArgumentError(f"cannot allocate {size} bytes")
    block = np.zeros(size, np.uint8)
    address: int = block.ctypes.data
    with _lock:
        _blocks[address] = block
        bisect.insort(_starts, address)
    return address


def free(address: int) -> None:
    with _lock:
        if _blocks.pop(address, None) is None:
            raise InvalidArgumentError(f"{address!r} is not the address of allocated memory")
        del _starts[bisect.bisect_left(_starts, address)]


def _allocated(address: int, size: int) -> Bytes | None:
    with _lock:
        place = bisect.bisect_right(_starts, address)
        rest = _blocks[_starts[place - 1]][address - _starts[place - 1] :] if place else None
    if rest is None or not rest.size:
        return None
    if not 0 <= size <= rest.size:
        raise InvalidArgumentError(f"{size} bytes are wanted at {address:#x}, which has {rest.size}")
    return rest[:size]


def on_device(address: int, size: int) -> Bytes:
    if (memory := _allocated(address, size)) is None:
        raise InvalidArgumentError(f"{address:#x} is not in memory that acl.rt.malloc has given")
    return memory


def on_host(address: int, size: int) -> Bytes:
    """It may belong to an array or to bytes, whose end cannot be known here."""
    if address <= 0 or size < 0:
        raise InvalidArgumentError(f"there are no {size} bytes at the address {address}")
    if (memory := _allocated(address, size)) is not None:
        return memory
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)
