"""A model for many callers."""

import itertools
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorgraft._native import _BatchingSession, _Mailbox
from tensorgraft._value_info import ValueInfo

if TYPE_CHECKING:
    import asyncio


class BatchingStats(NamedTuple):
    """How much a BatchingSession has joined. `requests / batches` is the mean size of a batch."""

    requests: int
    """The requests that have started."""
    batches: int
    """The batches in which they ran."""
    queued: int
    """The requests that are waiting now."""


class _Desk:
    """Hands an event loop its answers. The engine's threads never need the GIL for that."""

    def __init__(self, loop: "asyncio.AbstractEventLoop") -> None:
        self.mailbox = _Mailbox()
        self.numbers = itertools.count()
        self.waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        loop.add_reader(self.mailbox.fileno(), self._hand_out)

    def _hand_out(self) -> None:
        for number, answer in self.mailbox.collect():
            future = self.waiting.get(number)
            if future is None or future.done():
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)


_desks: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Desk]" = weakref.WeakKeyDictionary()


class BatchingSession:
    """A Session for many callers, which joins the requests that arrive while it is busy.

    A result differs from a Session's by rounding alone, and a request fails alone. `max_batch` is the most
    requests that are joined, `runs` the most batches that run at once (0 for a quarter of the threads, and at
    least 2), and `memory_limit` the most bytes that one may hold. The rest is as for a Session.
    """

    def __init__(
        self,
        model: Any,
        *,
        threads: int = 0,
        precision: str = "f32",
        device: str = "cpu",
        max_batch: int = 64,
        runs: int = 0,
        memory_limit: int | None = None,
    ) -> None:
        self._native = _BatchingSession(model, threads, precision, device, max_batch, runs, memory_limit)

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs, as the model declares them."""
        return self._native.inputs

    @property
    def outputs(self) -> list[ValueInfo]:
        """The outputs, as the model declares them."""
        return self._native.outputs

    @property
    def joins(self) -> bool:
        """Whether this model gains from batching. If not, each request runs by itself."""
        return self._native.joins

    def stats(self) -> BatchingStats:
        """Counts the requests and batches so far."""
        return BatchingStats(*self._native.stats())

    def run(self, feeds: Mapping[str, Any], *, timeout: float | None = None) -> dict[str, Any]:
        """Runs one request, from any thread, and returns its outputs. `timeout` includes the time in the
        queue.
        """
        return self._native.run(feeds, timeout)

    async def run_async(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Runs one request from a coroutine. Cancelling the task stops the work."""
        import asyncio

        loop = asyncio.get_running_loop()
        desk = _desks.get(loop) or _desks.setdefault(loop, _Desk(loop))
        number = next(desk.numbers)
        ticket = self._native.submit(feeds, desk.mailbox, number)
        desk.waiting[number] = loop.create_future()
        try:
            return await desk.waiting[number]
        finally:
            ticket.cancel()
            del desk.waiting[number]
