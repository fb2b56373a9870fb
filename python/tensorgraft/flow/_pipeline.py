"""Feeding and fetching."""

import contextlib
import inspect
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

from tensorgraft._draw import draw
from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._crew import Crew
from tensorgraft.flow._errors import EndOfStreamError, StageError, TimedOutError
from tensorgraft.flow._placement import Placement
from tensorgraft.flow._wiring import Port, Stage, Wiring


class StageStats(NamedTuple):
    name: str
    calls: int
    errors: int
    busy_seconds: float
    queued: int
    capacity: int
    replicas: int


def _count_inputs(wire: Callable[..., Any]) -> int:
    if not callable(wire):
        raise InvalidArgumentError(
            f"a pipeline is made of a function that wires it, not a {type(wire).__name__}"
        )
    signature = wire._signature if isinstance(wire, Stage) else inspect.signature(wire)
    if signature is None:
        return 1
    return sum(
        parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
        for parameter in signature.parameters.values()
    )


class Pipeline:
    """Stages that run side by side. Any thread may feed or fetch.

    `wire` is called once, with a Port for each of its parameters that has no default. It calls stages, and
    returns a port or a tuple of them. `placement` is the path of a JSON file, or a dict of the same form.
    `capacity` is the most results that wait to be fetched.
    """

    def __init__(self, wire: Callable[..., Any], *, placement: Placement | None = None, capacity: int = 64):
        wiring = Wiring(_count_inputs(wire))
        returned = wire(*wiring.input_ports())
        wiring.is_open = False
        self._inputs = wiring.inputs
        self._gives_tuples = isinstance(returned, tuple)
        outputs = returned if self._gives_tuples else (returned,)
        for port in outputs:
            if not isinstance(port, Port) or port._wiring is not wiring:
                got = "a port of another pipeline" if isinstance(port, Port) else f"a {type(port).__name__}"
                raise InvalidArgumentError(f"the wiring must return a port or a tuple of ports, not {got}")
        self._wired = wiring, outputs
        self._crew = Crew(wiring, outputs, placement, capacity)
        self._scheduler = self._crew.scheduler
        self._started = time.monotonic()
        self._close = weakref.finalize(self, self._crew.close)

    def feed(self, *items: Any, timeout: float | None = None) -> int:
        """Starts a request, with an item for each input, and returns its number. Waits while it is full."""
        request = self._scheduler.feed(items, timeout)
        if not request:
            raise TimedOutError(f"the pipeline was full for {timeout} s; its results have to be fetched")
        return request

    def fetch(self, timeout: float | None = None) -> Any:
        """The next result, in the order of the requests. Raises StageError for a request that failed."""
        fetched = self._scheduler.fetch(timeout)
        if fetched is True:
            raise EndOfStreamError("the pipeline has ended, and has no more results")
        if fetched is False:
            raise TimedOutError(f"no result came in {timeout} s")
        return self._result(fetched)

    def __iter__(self) -> Iterator[Any]:
        """The results up to the end of the stream. Iterating again goes on after a StageError."""
        while not isinstance(fetched := self._scheduler.fetch(None), bool):
            yield self._result(fetched)

    def map(self, requests: Iterable[Any], *, return_errors: bool = False) -> Iterator[Any]:
        """Feeds each element, a tuple if there are several inputs, and yields the results in order.

        It reads ahead only while the pipeline has room. Leaving it early cancels what it has fed. With
        `return_errors`, a StageError is yielded, not raised. Nothing else may feed or fetch meanwhile.
        """
        with contextlib.closing(self._pump(requests)) as pump:
            for fetched in pump:
                try:
                    result = self._result(fetched)
                except StageError as error:
                    if not return_errors:
                        raise
                    result = error
                yield result

    def _pump(self, requests: Iterable[Any]) -> Generator[Any, None, None]:
        scheduler = self._scheduler
        first = last = 0

        def checked(fetched: tuple[int, list[Any], Any]) -> Any:
            if not first or fetched[0] < first:
                raise InvalidArgumentError(f"request {fetched[0]} was fed before `map` and never fetched")
            return fetched

        try:
            for element in requests:
                if self._inputs > 1 and not isinstance(element, tuple | list):
                    raise InvalidArgumentError(
                        f"the pipeline has {self._inputs} inputs, so each request must be a tuple, "
                        f"not a {type(element).__name__}"
                    )
                while not (request := scheduler.feed((element,) if self._inputs == 1 else element, 0)):
                    if not isinstance(fetched := scheduler.fetch(None, or_room=True), bool):
                        yield checked(fetched)
                first, last = first or request, request
                while not isinstance(fetched := scheduler.fetch(0), bool):
                    yield checked(fetched)
            while last and not isinstance(fetched := scheduler.fetch(None, through=last), bool):
                yield checked(fetched)
            if not self._close.alive:
                raise EndOfStreamError("the pipeline was closed during `map`")
        finally:
            scheduler.cancel(last)

    def _result(self, fetched: tuple[int, list[Any], Any]) -> Any:
        items = self._crew.open(fetched)
        return tuple(items) if self._gives_tuples else items[0]

    def finish(self) -> None:
        """Ends the stream. What has been fed still runs, short batches leave, and all can be fetched."""
        self._scheduler.finish()

    def close(self) -> None:
        """Drops unfinished work and ends the workers. Garbage collection and exit do so too."""
        self._close()

    def stats(self) -> list[StageStats]:
        return [StageStats(*stage) for stage in self._scheduler.stats()]

    def report(self) -> str:
        """A table of the stages. The slow one is the busiest, and the last whose queue is full."""
        stages = self.stats()
        elapsed = time.monotonic() - self._started
        width = max([len("stage"), *(len(stage.name) for stage in stages)])
        lines = [f"{'stage':{width}}  replicas     calls  errors  ms each  busy     queue"]
        for stage in stages:
            each = stage.busy_seconds / max(1, stage.calls) * 1e3
            busy = stage.busy_seconds / stage.replicas / elapsed
            queue = f"{stage.queued}/{stage.capacity}"
            lines.append(
                f"{stage.name:{width}}  {stage.replicas:8}  {stage.calls:8}  {stage.errors:6}  {each:7.3f}  "
                f"{busy:4.0%}  {queue:>8}"
            )
        return "\n".join(lines)

    def _repr_mimebundle_(self, *_: object, **__: object) -> dict[str, str]:
        return draw(self)._bundle_if_small()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
