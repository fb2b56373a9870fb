"""Feeding and fetching."""

import contextlib
import functools
import inspect
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

from tensorgraft._draw import draw
from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Picture, _draw_pipeline, _Stream
from tensorgraft._settings import as_flag
from tensorgraft.flow._crew import Crew, items_of
from tensorgraft.flow._errors import EndOfStreamError, StageError, TimedOutError
from tensorgraft.flow._futures import Future, Submissions
from tensorgraft.flow._options import Options
from tensorgraft.flow._placement import Placement
from tensorgraft.flow._runner import NOTHING
from tensorgraft.flow._source import Reader, is_bound_to_thread, is_in_memory
from tensorgraft.flow._wiring import Port, Stage, Wiring


def _notes(options: Options) -> list[str]:
    places = {"process": "in a process", "ray": f"on Ray at {options.host}" if options.host else "on Ray"}
    notes = [places[options.where]] if options.where in places else []
    notes += [f"{options.replicas} replicas"] if options.replicas > 1 else []
    return notes + ([f"batches of {options.batch}"] if options.batch else [])


def _sources(ports: Iterable[Port]) -> list[tuple[int, int]]:
    return [(port._stage, port._output) for port in ports]


class StageStats(NamedTuple):
    """One stage's counts since the pipeline started."""

    name: str
    """The stage's name."""
    calls: int
    """How often it has been called. A batch counts once for each request in it."""
    errors: int
    """How many of those calls failed."""
    busy_seconds: float
    """The time that its replicas have spent in them."""
    queued: int
    """How many items are waiting at its fullest input."""
    capacity: int
    """The most items that can wait at each of its inputs."""
    replicas: int
    """How many copies of it work at once."""


def _input_names(wire: Callable[..., Any]) -> list[str]:
    if not callable(wire):
        raise InvalidArgumentError(
            f"a pipeline is made of a function that wires it, not a {type(wire).__name__}"
        )
    signature = wire._signature if isinstance(wire, Stage) else inspect.signature(wire)
    if signature is None:
        return ["input"]
    return [
        parameter.name
        for parameter in signature.parameters.values()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
    ]


def _items(element: Any, inputs: int) -> Iterable[Any]:
    if inputs == 1:
        return (element,)
    if not isinstance(element, tuple | list):
        raise InvalidArgumentError(
            f"the pipeline has {inputs} inputs, so each request must be a tuple, "
            f"not a {type(element).__name__}"
        )
    return element


class Pipeline:
    """Stages that run side by side. Any number of threads may use it, and each gets its own results.

    `wire` is called once, with a Port for each of its parameters that has no default. It calls stages, and
    returns a port or a tuple of them. `placement` is the path of a JSON file, or a dict of the same form.
    `capacity` is the most results that wait to be fetched.
    """

    def __init__(self, wire: Callable[..., Any], *, placement: Placement | None = None, capacity: int = 64):
        self._input_names = _input_names(wire)
        wiring = Wiring(len(self._input_names))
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
        self._submissions = Submissions(self._crew)
        self._close = weakref.finalize(self, self._submissions.close)

    def submit(self, *items: Any, many: bool = False) -> Future:
        """Starts a request, with an item for each input, and at once returns a Future, which can be awaited.

        That gives its result, NOTHING if it has none, or its StageError. A request that may have several
        results needs `many`, and gets a list. Other callers never get them.
        """
        if len(items) != self._inputs:
            raise InvalidArgumentError(f"the pipeline has {self._inputs} inputs but was fed {len(items)}")
        return self._submissions.submit(items, functools.partial(self._outcome, as_flag("many", many)))

    def _outcome(self, many: bool, fetched: list[Any]) -> Any:
        results = list(map(self._result, fetched))
        if many:
            return results
        if len(results) > 1:
            raise InvalidArgumentError(f"the request gave {len(results)} results; submit it with many=True")
        return results[0] if results else NOTHING

    def feed(self, *items: Any, timeout: float | None = None) -> int:
        """Starts a request, with an item for each input, and returns its number. Waits while it is full."""
        request = self._scheduler.feed(items, timeout)
        if not request:
            raise TimedOutError(f"the pipeline was full for {timeout} s; its results have to be fetched")
        return request

    def fetch(self, timeout: float | None = None) -> Any:
        """The next result, in the order of the requests. Raises StageError for a request that failed.

        A thread gets the results of what it has fed. One that is owed none fetches for those that only feed.
        """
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

    def map(
        self, requests: Iterable[Any], *, return_errors: bool = False, same_thread: bool = False
    ) -> Iterator[Any]:
        """Feeds each element, a tuple if there are several inputs, and yields the results in order.

        It reads ahead only while the pipeline has room, on another thread unless `same_thread`. If `requests`
        raises, the results of the earlier elements come first. Leaving it early cancels what it has fed. With
        `return_errors`, a StageError is yielded, not raised. Other callers never get its results.
        """
        return_errors = as_flag("return_errors", return_errors)
        is_here = as_flag("same_thread", same_thread) or is_in_memory(requests)
        iterator = iter(requests)
        pump = self._pump_here if is_here or is_bound_to_thread(iterator) else self._pump_beside
        stream = _Stream()
        try:
            with contextlib.closing(pump(iterator, stream)) as pumped:
                for fetched in pumped:
                    try:
                        result = self._result(fetched)
                    except StageError as error:
                        if not return_errors:
                            raise
                        result = error
                    yield result
        finally:
            self._crew.cancel(stream)

    def _pump_here(self, requests: Iterator[Any], stream: _Stream) -> Generator[Any, None, None]:
        scheduler = self._scheduler
        failure = None
        try:
            for element in requests:
                items = _items(element, self._inputs)
                is_fed = 0
                while not is_fed:
                    is_fed = scheduler.feed(items, None, stream, True)
                    while not isinstance(fetched := scheduler.fetch(0, stream), bool):
                        yield fetched
        except Exception as error:
            failure = error
        scheduler.finish_stream(stream)
        yield from self._rest(stream)
        if failure is not None:
            raise failure

    def _pump_beside(self, requests: Iterator[Any], stream: _Stream) -> Generator[Any, None, None]:
        # The reader may wait for ever, and must not keep the pipeline from being collected.
        scheduler, inputs = self._scheduler, self._inputs
        reader = Reader(
            requests,
            lambda element: scheduler.feed(_items(element, inputs), None, stream),
            lambda: scheduler.finish_stream(stream),
        )
        try:
            yield from self._rest(stream)
        finally:
            reader.leave()
        if reader.error is not None:
            raise reader.error

    def _rest(self, stream: _Stream) -> Iterator[Any]:
        while not isinstance(fetched := self._scheduler.fetch(None, stream), bool):
            yield fetched
        if not self._close.alive:
            raise EndOfStreamError("the pipeline was closed during `map`")

    def _result(self, fetched: tuple[int, list[Any], Any]) -> Any:
        items = items_of(fetched)
        return tuple(items) if self._gives_tuples else items[0]

    def finish(self) -> None:
        """Ends the stream. What has been fed still runs, short batches leave, and all can be fetched."""
        self._submissions.flush()
        self._scheduler.finish()

    def close(self) -> None:
        """Drops unfinished work and ends the workers. Garbage collection and exit do so too."""
        self._close()

    def stats(self) -> list[StageStats]:
        """How much each stage has done, and how full its queue is."""
        return [StageStats(*stage) for stage in self._scheduler.stats()[: len(self._wired[0].nodes)]]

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

    def _picture(self, around: str, depth: int, unfold: bool) -> Picture:
        wiring, outputs = self._wired
        busy = {stage.name: stage.busy_seconds for stage in self.stats()}
        stages = [
            (node.name, _sources(node.inputs), node.options.outputs, _notes(node.options), busy[node.name])
            for node in wiring.nodes
        ]
        return _draw_pipeline(wiring.inputs, stages, _sources(outputs), around, depth, unfold)

    def _repr_mimebundle_(self, *_: object, **__: object) -> dict[str, str]:
        return draw(self)._bundle_if_small()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
