"""Devices, contexts, streams and memory. Work is done when its call returns, so there is nothing to await."""

import threading
from typing import NoReturn

from tensorgraft import InvalidArgumentError

from . import _memory
from ._handles import SUCCESS, find, keep, missing, release, status, with_status

_HOST_MODE = 1
# The source and the destination for each kind of copy.
_COPIES = {
    0: (_memory.on_host, _memory.on_host),
    1: (_memory.on_host, _memory.on_device),
    2: (_memory.on_device, _memory.on_host),
    3: (_memory.on_device, _memory.on_device),
}
_current = threading.local()


class Context:
    pass


class Stream:
    pass


def set_device(device_id: int) -> int:
    _current.device, _current.context = device_id, getattr(_current, "context", 0) or keep(Context())
    return SUCCESS


def reset_device(device_id: int) -> int:
    return SUCCESS


def get_device() -> tuple[int, int]:
    return getattr(_current, "device", 0), SUCCESS


def get_device_count() -> tuple[int, int]:
    return 1, SUCCESS


def get_run_mode() -> tuple[int, int]:
    return _HOST_MODE, SUCCESS


def synchronize_device() -> int:
    return SUCCESS


def create_context(device_id: int) -> tuple[int, int]:
    _current.device, _current.context = device_id, keep(Context())
    return _current.context, SUCCESS


@status
def set_context(context: int) -> None:
    find(context, Context)
    _current.context = context


def get_context() -> tuple[int, int]:
    return getattr(_current, "context", 0), SUCCESS


@status
def destroy_context(context: int) -> None:
    release(context, Context)


def create_stream() -> tuple[int, int]:
    return keep(Stream()), SUCCESS


@status
def synchronize_stream(stream: int) -> None:
    """0 is the default stream."""
    if stream:
        find(stream, Stream)


@status
def destroy_stream(stream: int) -> None:
    release(stream, Stream)


@with_status
def malloc(size: int, policy: int = 0) -> int:
    return _memory.allocate(size)


@status
def free(address: int) -> None:
    _memory.free(address)


malloc_host, free_host = malloc, free


def _check_room(room: int, count: int) -> None:
    if count > room:
        raise InvalidArgumentError(f"{count} bytes do not fit in {room}")


@status
def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> None:
    _check_room(dest_max, count)
    if kind not in _COPIES:
        raise InvalidArgumentError(f"the kind of a copy must be from 0 to 3 but is {kind!r}")
    source, destination = _COPIES[kind]
    destination(dst, count)[:] = source(src, count)


def memcpy_async(dst: int, dest_max: int, src: int, count: int, kind: int, stream: int) -> int:
    return synchronize_stream(stream) or memcpy(dst, dest_max, src, count, kind)


@status
def memset(address: int, max_count: int, value: int, count: int) -> None:
    _check_room(max_count, count)
    _memory.on_host(address, count)[:] = value & 0xFF


def __getattr__(name: str) -> NoReturn:
    missing("acl.rt", name)
