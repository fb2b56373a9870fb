"""Starts and stops the workers of a pipeline, and the threads that take the scheduler's work to them."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorgraft._errors import InvalidArgumentError, UnsupportedError
from tensorgraft._native import _Replica, _Scheduler
from tensorgraft.flow._errors import EndOfStreamError, StageError, TimedOutError, describe
from tensorgraft.flow._options import ANY_LANE, check_count
from tensorgraft.flow._placement import Placement, place
from tensorgraft.flow._runner import NOTHING, Rows, Runner, Worker
from tensorgraft.flow._wiring import Node, Port, Wiring

# How long closing waits for calls that are under way.
_GRACE_SECONDS = 2


def _stage_error(stage: str, request: int, detail: str, cause: BaseException | None) -> StageError:
    error = StageError(stage, request, detail)
    error.__cause__ = cause
    return error


@contextlib.contextmanager
def _starting(node: Node) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        detail, cause = describe(error)
        raise StageError(node.name, 0, detail) from cause


class Inlet:
    """The queue at one input of a stage that pulls."""

    def __init__(self, crew: "Crew", replica: _Replica, index: int, capacity: int) -> None:
        self._crew = crew
        self._replica = replica
        self._index = index
        self.capacity = capacity

    def pull(self, timeout: float | None) -> Any:
        """Raises as `Pipeline.fetch` does."""
        pulled = self._replica.pull(self._index, timeout)
        if isinstance(pulled, bool):
            raise EndOfStreamError("the pipeline has ended") if pulled else TimedOutError("no item came")
        return self._crew.open(pulled)[0]

    def waiting(self) -> int:
        return self._replica.waiting(self._index)


class Crew:
    """Its threads hold no reference to a Pipeline, which can therefore be collected, and close it then."""

    def __init__(
        self, wiring: Wiring, outputs: Sequence[Port], placement: Placement | None, capacity: int
    ) -> None:
        check_count("capacity", capacity)
        ray_address = place(wiring.nodes, placement)
        self.scheduler = _Scheduler(wiring, outputs, capacity, NOTHING)
        self._owner = os.getpid()
        self._workers: list[Worker] = []
        self._threads: list[threading.Thread] = []
        self._resolve: Callable[[list[Any]], list[Any]] | None = None
        kinds = {where: self._prepare(where, wiring.nodes, ray_address) for where in _places(wiring.nodes)}
        try:
            self._start(wiring.nodes, kinds)
        except BaseException:
            self.close()
            raise

    def _prepare(self, where: str, nodes: list[Node], ray_address: str) -> Callable[[Node, int], Worker]:
        if where == "thread":
            return Runner
        if where == "process":
            from tensorgraft.flow._process import ProcessWorker

            return ProcessWorker
        try:
            from tensorgraft.flow import _ray
        except ModuleNotFoundError as error:
            message = f"a stage is placed on Ray, but {error.name} is missing; install tensorgraft[ray]"
            raise UnsupportedError(message) from None
        _ray.connect(ray_address)
        for node in nodes:
            try:
                if node.options.where == "ray":
                    _ray.actor_options(node.options)
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"stage '{node.name}': {error}") from None
        self._resolve = _ray.resolve
        return _ray.RayWorker

    def _start(self, nodes: list[Node], kinds: dict[str, Callable[[Node, int], Worker]]) -> None:
        stages = []
        # Other processes go first, to boot while the stages here are made.
        for index, node in sorted(enumerate(nodes), key=lambda pair: pair[1].options.where == "thread"):
            for replica in range(node.options.replicas):
                with _starting(node):
                    self._workers.append(kinds[node.options.where](node, replica))
                stages.append((index, replica))
        for (index, _), worker in zip(stages, self._workers):
            with _starting(nodes[index]):
                worker.wait_ready()
        for (index, replica), worker in zip(stages, self._workers):
            arguments = (_Replica(self.scheduler, index, replica), worker, nodes[index])
            thread = threading.Thread(target=self._serve, args=arguments, name=nodes[index].name, daemon=True)
            thread.start()
            self._threads.append(thread)

    def _serve(self, replica: _Replica, worker: Worker, node: Node) -> None:
        resolve = None if node.options.where == "ray" else self._resolve
        span_of, lane_of = node.options.span_of, node.options.lane_of
        inlets = [Inlet(self, replica, index, node.options.capacity) for index in range(len(node.inputs))]

        def call(rows: Rows | None) -> bool:
            if rows is None:
                return False
            if node.options.pulls:
                rows = [inlets]
            try:
                for row, items in worker.run(rows if resolve is None else [resolve(row) for row in rows]):
                    lane = ANY_LANE if lane_of is None else lane_of(items[0])
                    if not replica.emit(row, items, span_of and span_of(items[0]), lane):
                        break
            except BaseException as error:
                replica.fail(*describe(error))
            return True

        # No variable here holds on to a call's items while the thread waits for the next.
        while call(replica.take()):
            pass

    def open(self, fetched: tuple[int, list[Any], Any]) -> list[Any]:
        """The items of what the scheduler's `fetch` gave. Raises StageError if the request failed."""
        request, items, failure = fetched
        if failure is not None:
            raise _stage_error(failure[0], request, failure[1], failure[2])
        try:
            return items if self._resolve is None else self._resolve(items)
        except Exception as error:
            raise _stage_error("outputs", request, *describe(error)) from error

    def close(self) -> None:
        # A forked child has neither the threads nor a right to the workers.
        if os.getpid() != self._owner:
            return
        self.scheduler.stop()
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.interrupt()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in workers:
            worker.release(deadline)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))


def _places(nodes: list[Node]) -> set[str]:
    return {node.options.where for node in nodes}
