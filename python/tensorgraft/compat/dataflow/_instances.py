"""The objects of a script's classes, whose methods are stages."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorgraft.compat.dataflow import _registry, _state
from tensorgraft.compat.dataflow._exceptions import Exceptions, Raised
from tensorgraft.compat.dataflow._messages import completed
from tensorgraft.compat.dataflow._nodes import Unit
from tensorgraft.flow import NOTHING
from tensorgraft.flow._options import Join


class Method(NamedTuple):
    name: str
    inputs: Sequence[int]
    outputs: Sequence[int]
    # Takes the instance and the inputs, and yields a packet or NOTHING for each output.
    run: Callable[[Any, Sequence[Any]], Iterator[Sequence[Any]]]
    # Whether the inputs are queues and not packets.
    pulls: bool = False
    # Tells the instance of another's exception.
    catch: Callable[[Any, Raised], None] | None = None


class _Call:
    """One method of one instance."""

    def __init__(
        self, method: Method, instance: Any, lock: Any, place: tuple[int, int], exceptions: Exceptions | None
    ) -> None:
        self._method = method
        self._instance = instance
        # A method that waits on its queues must not hold up the others.
        self._lock = contextlib.nullcontext() if method.pulls else lock
        self._place = place
        self._exceptions = exceptions
        self._listener = self._catch
        if exceptions is not None:
            exceptions.listeners.append(self._listener)

    def _catch(self, raised: Raised) -> None:
        assert self._method.catch is not None
        _state.enter_instance(*self._place)
        with self._lock:
            self._method.catch(self._instance, raised)

    def __call__(self, *given: Any) -> Iterator[Any]:
        _state.enter_instance(*self._place)
        inputs = given if self._method.pulls else completed(given)
        results = self._method.run(self._instance, inputs)
        while True:
            try:
                # Not held while emitting, which may wait for another method to make room.
                with self._lock:
                    if self._exceptions is not None:
                        self._exceptions.check(inputs[0].info.transaction_id)
                    items = next(results, None)
            except Raised as raised:
                assert self._exceptions is not None
                self._exceptions.announce(raised, self._listener)
                raise
            if items is None:
                return
            yield tuple(items) if len(items) > 1 else items[0] if items else NOTHING


def units_of(
    create: Callable[[], Any], methods: list[Method], exceptions: Exceptions | None = None
) -> list[Unit]:
    """A stage for each method. Their nth replicas share an instance, and take turns with it."""
    instances: dict[int, tuple[Any, threading.Lock]] = {}
    message_types = list(_registry.by_number.values())

    def unit_of(method: Method) -> Unit:
        def make(replica: int, replicas: int) -> _Call:
            _registry.adopt(message_types)
            if replica not in instances:
                _state.enter_instance(replica, replicas)
                instances[replica] = create(), threading.Lock()
            return _Call(method, *instances[replica], (replica, replicas), exceptions)

        settings: dict[str, Any] = {}
        if len(methods) > 1:
            settings.update(pinned="its methods share an object")
        if exceptions is not None:
            settings.update(pinned="it catches the exceptions of other nodes")
        if method.pulls:
            settings.update(pinned="it reads its own queues", pulls=True, join=Join.PARTIAL, patience=None)
        suffix = f".{method.name}" if len(methods) > 1 else ""
        return Unit.of_stage(suffix, method.inputs, method.outputs, make, **settings)

    return [unit_of(method) for method in methods]
