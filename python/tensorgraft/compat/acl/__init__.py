"""The part of CANN's `acl` package that scripts call around a run: devices, streams, memory and model files.

Every device is this machine's CPU, and its memory is the host's. A call that gives a code in CANN does so
here. The cause of a failure is logged, and `get_recent_err_msg` gives it too.
"""

from typing import NoReturn

from tensorgraft.compat._imports import installer

from . import mdl, rt, util
from ._handles import SUCCESS, Buffer, find, get_recent_err_msg, keep, missing, release, status

__all__ = [
    "create_data_buffer",
    "destroy_data_buffer",
    "finalize",
    "get_data_buffer_addr",
    "get_data_buffer_size",
    "get_data_buffer_size_v2",
    "get_recent_err_msg",
    "init",
    "mdl",
    "rt",
    "update_data_buffer",
    "util",
]

install = installer("acl")


def init(config_path: str = "") -> int:
    return SUCCESS


def finalize() -> int:
    return SUCCESS


def create_data_buffer(data: int, size: int) -> int:
    return keep(Buffer(data, size))


@status
def update_data_buffer(data_buffer: int, data: int, size: int) -> None:
    buffer = find(data_buffer, Buffer)
    buffer.address, buffer.size = data, size


@status
def destroy_data_buffer(data_buffer: int) -> None:
    release(data_buffer, Buffer)


def get_data_buffer_addr(data_buffer: int) -> int:
    return find(data_buffer, Buffer).address


def get_data_buffer_size(data_buffer: int) -> int:
    return find(data_buffer, Buffer).size


get_data_buffer_size_v2 = get_data_buffer_size


def __getattr__(name: str) -> NoReturn:
    missing("acl", name)
