"""Starts and stops the workers of a pipeline, and the threads that take the scheduler's work to them."""

import contextlib
import dataclasses
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorgraft._errors import InvalidArgumentError, UnsupportedError
from tensorgraft._native import _Replica, _Scheduler, _Stream
from tensorgraft.flow._errors import EndOfStreamError, StageError, TimedOutError, describe
from tensorgraft.flow._options import ANY_LANE, Options, check_count
from tensorgraft.flow._placement import Placement, place
from tensorgraft.flow._runner import NOTHING, Rows, Runner, Worker
from tensorgraft.flow._wiring import FEED, Node, Port, Wiring

# How long closing waits for calls that are under way.
_GRACE_SECONDS = 2
_GRACE_AFTER_CTRL_C = 0.02


def items_of(fetched: tuple[int, list[Any], Any]) -> list[Any]:
    """Opens what the scheduler's `fetch` gave. Raises StageError if the request failed."""
    request, items, failure = fetched
    if failure is not None:
        raise StageError(failure[0], request, failure[1]) from failure[2]
    return items


@contextlib.contextmanager
def _starting(node: Node) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        detail, cause = describe(error)
        raise StageError(node.name, 0, detail) from cause


def _follows_ctrl_c() -> bool:
    """Whether one is being handled, or has ended the program."""
    return isinstance(sys.exc_info()[1] or getattr(sys, "last_value", None), KeyboardInterrupt)


def _with_fetchers(wiring: Wiring, outputs: Sequence[Port]) -> tuple[Wiring, list[Port]]:
    """Adds a stage that brings each result here from Ray, so that a fetch waits only for the scheduler."""
    whole = dataclasses.replace(wiring, nodes=list(wiring.nodes))
    ports = list(outputs)
    for index, port in enumerate(outputs):
        if port._stage != FEED and (node := wiring.nodes[port._stage]).options.where == "ray":
            (ports[index],) = whole.add(
                f"{node.name}/result", lambda *_: lambda item: item, Options(), (port,)
            )
    return whole, ports


class Inlet:
    """The queue at one input of a stage that pulls."""

    def __init__(
        self, replica: _Replica, index: int, capacity: int, receive: Callable[[Any], Any] | None
    ) -> None:
        self._replica = replica
        self._index = index
        self._receive = receive
        self.capacity = capacity

    def pull(self, timeout: float | None) -> Any:
        """Raises as `Pipeline.fetch` does."""
        pulled = self._replica.pull(self._index, timeout)
        if isinstance(pulled, bool):
            raise EndOfStreamError("the pipeline has ended") if pulled else TimedOutError("no item came")
        (item,) = items_of(pulled)
        return item if self._receive is None else self._receive(item)

    def waiting(self) -> int:
        return self._replica.waiting(self._index)


class Crew:
    """Its threads hold no reference to a Pipeline, which can therefore be collected, and close it then."""

    def __init__(
        self, wiring: Wiring, outputs: Sequence[Port], placement: Placement | None, capacity: int
    ) -> None:
        check_count("capacity", capacity)
        ray_address = place(wiring.nodes, placement)
        wiring, outputs = _with_fetchers(wiring, outputs)
        self.scheduler = _Scheduler(wiring, outputs, capacity, NOTHING)
        ports = [*outputs, *(port for node in wiring.nodes for port in node.inputs)]
        self._readers = Counter((port._stage, port._output) for port in ports)
        self._copy = wiring.copy
        self._owner = os.getpid()
        self._workers: list[Worker] = []
        self._threads: list[threading.Thread] = []
        self._resolve: Callable[[Any], Any] | None = None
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
            side = _Replica(self.scheduler, index, replica)
            worker.watch(side.works_in_vain)
            arguments = (side, worker, nodes[index])
            thread = threading.Thread(target=self._serve, args=arguments, name=nodes[index].name, daemon=True)
            thread.start()
            self._threads.append(thread)

    def _own(self, item: Any) -> Any:
        try:
            return self._copy(item)
        except Exception:
            # What cannot be copied, such as a weak reference, is no data that a stage could change.
            return item

    def _receiver(self, node: Node, port: Port) -> Callable[[Any], Any] | None:
        """What has to be done to an item from that port before the stage gets it, if anything."""
        resolve = None if node.options.where == "ray" else self._resolve
        is_shared = self._readers[port._stage, port._output] > 1
        if not is_shared or node.options.where != "thread" or node.options.is_model:
            return resolve
        return self._own if resolve is None else lambda item: self._own(resolve(item))

    def _apart(self, items: Sequence[Any]) -> Sequence[Any]:
        """Copies an object that a stage gives on several outputs."""
        ids = list(map(id, items))
        return [self._own(item) if ids.index(id(item)) < at else item for at, item in enumerate(items)]

    def _serve(self, replica: _Replica, worker: Worker, node: Node) -> None:
        span_of, lane_of = node.options.span_of, node.options.lane_of
        receivers = [self._receiver(node, port) for port in node.inputs]
        inlets = [Inlet(replica, at, node.options.capacity, each) for at, each in enumerate(receivers)]
        receives = any(receivers)
        forks = node.options.outputs > 1

        def call(rows: Rows | None) -> bool:
            if rows is None:
                return False
            try:
                if node.options.pulls:
                    rows = [inlets]
                elif receives:
                    rows = [[each(x) if each else x for each, x in zip(receivers, row)] for row in rows]
                for row, items in worker.run(rows):
                    if forks:
                        items = self._apart(items)
                    lane = ANY_LANE if lane_of is None else lane_of(items[0])
                    if not replica.emit(row, items, span_of and span_of(items[0]), lane):
                        break
            except BaseException as error:
                replica.fail(*describe(error))
            return True

        # No variable here holds on to a call's items while the thread waits for the next.
        while call(replica.take()):
            pass

    def is_inherited(self) -> bool:
        """Whether this is a forked child, which has neither the threads nor a right to the workers."""
        return os.getpid() != self._owner

    def cancel(self, stream: _Stream | None) -> None:
        """Drops what the stream, or else this thread, has fed."""
        if self.is_inherited():
            return
        self.scheduler.cancel(stream)
        for worker in self._workers:
            worker.notice_cancelling()

    def close(self) -> None:
        if self.is_inherited():
            return
        at_once = _follows_ctrl_c()
        self.scheduler.stop()
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.interrupt(at_once)
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in workers:
            worker.release(deadline)
        if at_once:
            deadline = time.monotonic() + _GRACE_AFTER_CTRL_C
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))


def _places(nodes: list[Node]) -> set[str]:
    return {node.options.where for node in nodes}
