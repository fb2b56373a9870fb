"""The two ends of a conversation with a replica in another process, whatever carries it."""

import dataclasses
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import NamedTuple

from tensorgraft.flow._channel import dumps
from tensorgraft.flow._errors import WorkerError, describe
from tensorgraft.flow._runner import Emission, Rows, Runner, Worker
from tensorgraft.flow._wiring import Node

# How often a thread that waits for a reply sees whether it should still wait.
WATCH_SECONDS = 0.05


class Reply(NamedTuple):
    emissions: list[Emission]
    more: bool = False
    # The text, and the pickled exception, which may prove impossible to load.
    failure: tuple[str, bytes] | None = None


def failed(error: BaseException) -> Reply:
    text, cause = describe(error)
    try:
        pickled = dumps(cause)
    except Exception:
        pickled = pickle.dumps(None)
    return Reply([], failure=(text, pickled))


class Server:
    """The replica's end. A generator is advanced only when asked, so it feels back-pressure."""

    def start(self, recipe: bytes) -> Reply:
        try:
            self._runner = Runner(*pickle.loads(recipe))
        except BaseException as error:
            return failed(error)
        return Reply([])

    def step(self, rows: Rows) -> Reply:
        """Starts on new rows, or goes on with the last if there are none."""
        try:
            if rows:
                self._emissions = self._runner.run(rows)
            if not isinstance(self._emissions, GeneratorType):
                emissions, self._emissions = self._emissions, ()
                return Reply(list(emissions))
            emission = next(self._emissions, None)
            return Reply([]) if emission is None else Reply([emission], more=True)
        except BaseException as error:
            return failed(error)


class LostError(Exception):
    """The replica has died, or has to be taken for dead."""


class UnplacedError(WorkerError):
    """There is nowhere to run the replica now. It stays in line for a place."""


class RemoteWorker(Worker):
    """The pipeline's end. A replica that is lost fails the call that it held, and is started again."""

    def __init__(self, node: Node, replica: int) -> None:
        self._options = node.options
        try:
            self._recipe = dumps((dataclasses.replace(node, inputs=()), replica))
        except Exception as error:
            advice = "make that object in a class's __init__"
            raise WorkerError(f"it cannot be sent to another process: {error}; {advice}", error) from None
        self._lock = threading.Lock()
        self._interrupted = False
        self._is_ready = False
        self._is_in_vain: Callable[[], bool] = lambda: False
        self._launch()

    def _launch(self) -> None:
        raise NotImplementedError

    def _kill(self) -> None:
        raise NotImplementedError

    def _has_died(self) -> bool:
        """Whether that is known without asking."""
        return False

    def _start(self) -> Reply:
        raise NotImplementedError

    def _step(self, rows: Rows) -> Reply:
        raise NotImplementedError

    def _waits(self, limit: float | None) -> Iterator[float]:
        """The lengths of successive waits for a reply. Raises once there should be no more."""
        deadline = float("inf") if limit is None else time.monotonic() + limit
        while not self._interrupted:
            yield max(0, min(WATCH_SECONDS, deadline - time.monotonic()))
            if time.monotonic() >= deadline:
                raise LostError(f"its worker did not answer in {limit} s")
        raise LostError("the pipeline was closed")

    def _restart(self) -> None:
        with self._lock:
            if not self._interrupted:
                self._is_ready = False
                self._kill()
                self._launch()

    def wait_ready(self) -> None:
        try:
            _raise_failure(self._start())
        except LostError as error:
            raise WorkerError(str(error)) from None
        self._is_ready = True

    def run(self, rows: Rows) -> Iterator[Emission]:
        if self._has_died():
            self._restart()
        if not self._is_ready:
            try:
                self.wait_ready()
            except UnplacedError:
                raise
            except WorkerError:
                self._restart()
                raise
        more = True
        while more:
            try:
                reply = self._step(rows)
            except LostError as error:
                self._restart()
                raise WorkerError(f"{error}, and has been started again") from None
            _raise_failure(reply)
            yield from reply.emissions
            rows, more = [], reply.more

    def watch(self, is_in_vain: Callable[[], bool]) -> None:
        self._is_in_vain = is_in_vain

    def interrupt(self, at_once: bool) -> None:
        with self._lock:
            self._interrupted = True


def _raise_failure(reply: Reply) -> None:
    if reply.failure is None:
        return
    text, pickled = reply.failure
    try:
        cause = pickle.loads(pickled)
    except Exception:
        cause = None
    raise WorkerError(text, cause)
