"""Replicas in processes of their own."""

import contextlib
import fcntl
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from tensorgraft.flow._channel import Delivery, Parcel
from tensorgraft.flow._remote import LostError, RemoteWorker, Reply, Server, failed
from tensorgraft.flow._runner import Rows

# A new interpreter, since forking one that has threads is unsafe.
_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; from tensorgraft.flow._process import serve; "
    "serve(int(sys.argv[1]), int(sys.argv[2]))"
)


def _die_with_parent(lifeline: int) -> None:
    """The pipe's closing raises SIGIO, which kills even a process whose stage never lets go of the GIL."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(lifeline, 1)
        sys.exit()


def _answer(server: Server, delivery: Delivery) -> Parcel:
    try:
        request = delivery.open()
        return Parcel(server.start(request) if isinstance(request, bytes) else server.step(request))
    except Exception as error:
        return Parcel(failed(error))


def serve(descriptor: int, lifeline: int) -> None:
    """The main function of a replica's process."""
    _die_with_parent(lifeline)
    server = Server()
    with socket.socket(fileno=descriptor) as connection, contextlib.suppress(ConnectionError):
        connection.setblocking(True)
        connection.set_inheritable(False)
        while True:
            _answer(server, Delivery(connection)).send(connection)


class ProcessWorker(RemoteWorker):
    def _launch(self) -> None:
        self._connection, theirs = socket.socketpair()
        self._connection.setblocking(True)
        lifeline, held = os.pipe()
        self._lifeline = open(held, "wb")  # noqa: SIM115
        descriptors = (theirs.fileno(), lifeline)
        try:
            # In a session of its own it gets no Ctrl-C, which is for the program to act on.
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, *map(str, (*descriptors, *sys.path))],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
        finally:
            theirs.close()
            os.close(lifeline)
        self._selector = selectors.PollSelector()
        self._selector.register(self._connection, selectors.EVENT_READ)

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._lifeline.close()

    def _has_died(self) -> bool:
        return self._process.poll() is not None

    def _death(self, error: OSError) -> LostError:
        try:
            code = self._process.wait(1)
        except subprocess.TimeoutExpired:
            return LostError(f"its worker could not be reached ({error})")
        if code < 0:
            return LostError(f"its worker was killed by signal {-code} ({signal.strsignal(-code)})")
        return LostError(f"its worker exited with code {code}")

    def _ask(self, request: Any, limit: float | None) -> Reply:
        parcel = Parcel(request)
        try:
            parcel.send(self._connection)
            for seconds in self._waits(limit):
                if self._selector.select(seconds):
                    break
                # A process that it has forked may be holding the socket open.
                if self._has_died():
                    raise ConnectionResetError
            delivery = Delivery(self._connection)
        except OSError as error:
            raise self._death(error) from None
        reply: Reply = delivery.open()
        return reply

    def _start(self) -> Reply:
        return self._ask(self._recipe, None)

    def _step(self, rows: Rows) -> Reply:
        return self._ask(rows, self._options.timeout)

    def interrupt(self) -> None:
        super().interrupt()
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def release(self, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        self._kill()
