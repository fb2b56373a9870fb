"""Sends objects over a Unix socket, with large buffers in shared memory.

The memory has no name: its descriptor goes with the message, so it is freed whichever process dies.
"""

import io
import marshal
import os
import pickle
import socket
import struct
import tempfile
from collections.abc import Callable
from types import CodeType
from typing import IO, Any

import cloudpickle

from tensorgraft._native import _map_shared

# Below this, making and mapping the memory costs more than the socket's two copies.
_LARGE_BYTES = 1 << 16
_ALIGNMENT = 64
_HEADER = struct.Struct("QQ")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the name of the code's file, which a traceback needs.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def dumps(value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, protocol=5, buffer_callback=buffer_callback).dump(value)
    return file.getvalue()


def _anonymous_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("tensorgraft"), "wb")
    return tempfile.TemporaryFile()


class Parcel:
    """An object made ready to send. If that fails, nothing has been sent."""

    def __init__(self, value: Any) -> None:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            view = buffer.raw()
            if view.nbytes >= _LARGE_BYTES:
                large.append(view)
            return view.nbytes < _LARGE_BYTES

        pickled = dumps(value, stays_inside)
        if len(pickled) >= _LARGE_BYTES:
            large.append(memoryview(pickled))
            pickled = b""
        self._file = _anonymous_file() if large else None
        extents = []
        size = 0
        if self._file is not None:
            for view in large:
                start = self._file.seek(size + -size % _ALIGNMENT)
                size = start + self._file.write(view)
                extents.append((start, size))
            self._file.flush()
        body = pickle.dumps((pickled, extents))
        self._header = _HEADER.pack(len(body), size)
        self._body = body

    def send(self, connection: socket.socket) -> None:
        if self._file is None:
            connection.sendall(self._header + self._body)
            return
        with self._file:
            socket.send_fds(connection, [self._header], [self._file.fileno()])
        connection.sendall(self._body)


def _read(connection: socket.socket, size: int, data: bytes = b"") -> bytes:
    while len(data) < size:
        more = connection.recv(size - len(data), socket.MSG_WAITALL)
        if not more:
            raise ConnectionResetError
        data += more
    return data


class Delivery:
    """A whole message, taken off the socket. Raises OSError if the other end has gone."""

    def __init__(self, connection: socket.socket) -> None:
        header, descriptors, _, _ = socket.recv_fds(connection, _HEADER.size, 1)
        try:
            length, size = _HEADER.unpack(_read(connection, _HEADER.size, header))
            self._pickled, extents = pickle.loads(_read(connection, length))
            if size and not descriptors:
                raise OSError("there are too many open files to receive shared memory")
            memory = _map_shared(descriptors[0], size).data if size else memoryview(b"")
            self._buffers = [memory[start:end] for start, end in extents]
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def open(self) -> Any:
        """The object, whose large arrays lie in the shared memory."""
        return pickle.loads(self._pickled or self._buffers[-1], buffers=self._buffers)
