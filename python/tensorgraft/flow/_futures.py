"""Requests whose results go to futures."""

import concurrent.futures
import contextlib
import functools
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import _Stream
from tensorgraft.flow._crew import Crew
from tensorgraft.flow._errors import EndOfStreamError


class Future(concurrent.futures.Future[Any]):
    """The standard Future, which a coroutine can also await. It can be cancelled until it is done."""

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class _Request(NamedTuple):
    future: Future
    stream: _Stream
    # Makes the future's result of all that was fetched. It keeps the Pipeline from being collected.
    outcome: Callable[[list[Any]], Any]

    def settle(self, fetched: list[Any] | None) -> None:
        # The caller may cancel at any moment.
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            try:
                if fetched is None:
                    raise EndOfStreamError("the pipeline was closed before the request ended")
                result = self.outcome(fetched)
            except Exception as error:
                self.future.set_exception(error.with_traceback(None))
            else:
                self.future.set_result(result)


class Submissions:
    """One thread feeds the requests that found the pipeline full, and another fetches for them all."""

    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._scheduler = crew.scheduler
        self._lock = threading.RLock()  # Garbage collection can close a pipeline at any point.
        self._backlog_changed = threading.Condition(self._lock)
        self._has_fed = threading.Condition(self._lock)
        self._backlog: OrderedDict[Future, tuple[_Request, Sequence[Any]]] = OrderedDict()
        self._fed: deque[_Request] = deque()
        self._has_threads = False
        self._is_finished = False
        self._is_closed = False

    def submit(self, items: Sequence[Any], outcome: Callable[[list[Any]], Any]) -> Future:
        self._scheduler.check_process()
        request = _Request(Future(), _Stream(), outcome)
        request.future.add_done_callback(functools.partial(self._notice, request.stream))
        with self._lock:
            if self._is_finished:
                raise InvalidArgumentError("the pipeline cannot be fed after `finish` or `close`")
            if not self._has_threads:
                for step in (self._feed_next, self._fetch_next):
                    threading.Thread(target=_repeat, args=(step,), name="submit", daemon=True).start()
                self._has_threads = True
            if not self._backlog and self._scheduler.feed(items, 0, request.stream):
                self._await_results(request)
            else:
                self._backlog[request.future] = request, items
                self._backlog_changed.notify_all()
        return request.future

    def _await_results(self, request: _Request) -> None:
        self._scheduler.finish_stream(request.stream)
        self._fed.append(request)
        self._has_fed.notify()

    def _notice(self, stream: _Stream, future: concurrent.futures.Future[Any]) -> None:
        if not future.cancelled():
            return
        future.set_running_or_notify_cancel()
        self._scheduler.finish_stream(stream)
        self._crew.cancel(stream)
        if isinstance(future, Future) and not self._crew.is_inherited():
            with self._lock:
                self._backlog.pop(future, None)
                self._backlog_changed.notify_all()

    def _feed_next(self) -> bool:
        with self._lock:
            self._backlog_changed.wait_for(lambda: self._backlog or self._is_closed)
            if not self._backlog:
                return False
            request, items = next(iter(self._backlog.values()))
        # It fails if the request has been cancelled or the pipeline closed, which fetching finds out.
        with contextlib.suppress(InvalidArgumentError):
            self._scheduler.feed(items, None, request.stream)
        with self._lock:
            self._await_results(request)
            self._backlog.pop(request.future, None)
            self._backlog_changed.notify_all()
        return True

    def _fetch_next(self) -> bool:
        # Results leave a pipeline in order, so none is ready before the oldest request's.
        with self._lock:
            self._has_fed.wait_for(lambda: self._fed or self._is_closed)
            if not self._fed:
                return False
            request = self._fed.popleft()
        fetched = []
        while not isinstance(result := self._scheduler.fetch(None, request.stream), bool):
            fetched.append(result)
        request.settle(fetched if request.stream.is_answered else None)
        return True

    def flush(self) -> None:
        """Takes no more requests, and waits until those that it has are in the pipeline."""
        self._scheduler.check_process()
        with self._lock:
            self._is_finished = True
            self._backlog_changed.wait_for(lambda: not self._backlog)

    def close(self) -> None:
        if self._crew.is_inherited():
            return
        with self._lock:
            self._is_finished = self._is_closed = True
            unfed = [request for request, _ in self._backlog.values()]
            self._backlog.clear()
            self._backlog_changed.notify_all()
            self._has_fed.notify_all()
        self._crew.close()
        for request in unfed:
            request.settle(None)


def _repeat(step: Callable[[], bool]) -> None:
    # No variable here holds on to a request while the thread waits for the next.
    while step():
        pass
