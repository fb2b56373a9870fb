"""Replicas in processes of their own."""

import contextlib
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
import weakref
from typing import Any

from tensorgraft._errors import InterruptedRunError
from tensorgraft.flow._channel import Delivery, Parcel
from tensorgraft.flow._family import die_with_parent, groups_under, kill_groups, lead_group
from tensorgraft.flow._remote import LostError, RemoteWorker, Reply, Server, failed
from tensorgraft.flow._runner import Rows

# A new interpreter, since forking one that has threads is unsafe.
_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; from tensorgraft.flow._process import serve; "
    "serve(int(sys.argv[1]), int(sys.argv[2]))"
)
# Tells a worker to give up the model's run.
_GIVE_UP = signal.SIGUSR1


class _ProcessServer(Server):
    _is_busy = False

    def answer(self, delivery: Delivery) -> Parcel:
        try:
            request = delivery.open()
            if isinstance(request, bytes):
                return Parcel(self.start(request))
            self._is_busy = True
            reply = self.step(request)
            self._is_busy = False
            return Parcel(reply)
        except Exception as error:
            return Parcel(failed(error))

    def give_up(self, *_: object) -> None:
        if self._is_busy:
            self._is_busy = False
            raise InterruptedRunError("the request was cancelled")


def serve(descriptor: int, lifeline: int) -> None:
    """The main function of a replica's process."""
    lead_group()
    die_with_parent(lifeline)
    server = _ProcessServer()
    signal.signal(_GIVE_UP, server.give_up)
    with socket.socket(fileno=descriptor) as connection, contextlib.suppress(ConnectionError):
        connection.setblocking(True)
        connection.set_inheritable(False)
        while True:
            server.answer(Delivery(connection)).send(connection)


class ProcessWorker(RemoteWorker):
    def _launch(self) -> None:
        self._connection, theirs = socket.socketpair()
        self._connection.setblocking(True)
        lifeline, held = os.pipe()
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115
        _workers.add(self)
        self._is_busy = True
        self._groups: set[int] = set()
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
        if self._lifeline.closed:
            return
        kill_groups(self._groups | groups_under(self._process.pid))
        self._process.wait()
        self._let_go()

    def _let_go(self) -> None:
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
        self._is_busy = True
        try:
            parcel.send(self._connection)
            for seconds in self._waits(limit):
                if self._selector.select(seconds):
                    break
                # A process that it has forked may be holding the socket open.
                if self._has_died():
                    raise ConnectionResetError
                self._stop_needless_model()
            delivery = Delivery(self._connection)
        except OSError as error:
            raise self._death(error) from None
        self._is_busy = False
        reply: Reply = delivery.open()
        return reply

    def _stop_needless_model(self) -> None:
        if self._options.is_model and self._is_ready and self._is_in_vain():
            self._process.send_signal(_GIVE_UP)

    def _start(self) -> Reply:
        return self._ask(self._recipe, None)

    def _step(self, rows: Rows) -> Reply:
        return self._ask(rows, self._options.timeout)

    def interrupt(self, at_once: bool) -> None:
        super().interrupt(at_once)
        if self._lifeline.closed:
            return
        # Once it has exited, nothing shows which of the subprocesses that left its session were its own.
        self._groups = groups_under(self._process.pid)
        if self._is_busy and (at_once or self._options.is_model):
            kill_groups(self._groups)
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def release(self, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        self._kill()


_workers: weakref.WeakSet[ProcessWorker] = weakref.WeakSet()


def _disown_workers() -> None:
    """A forked child that held their pipes would keep the workers alive after the parent's death."""
    for worker in _workers:
        worker._let_go()


os.register_at_fork(after_in_child=_disown_workers)
