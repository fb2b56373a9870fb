"""The objects of a script's classes, whose methods are stages."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorgraft.compat.dataflow import _state
from tensorgraft.compat.dataflow._messages import Packet, completed
from tensorgraft.compat.dataflow._nodes import Unit
from tensorgraft.flow import NOTHING


class Method(NamedTuple):
    name: str
    inputs: Sequence[int]
    outputs: Sequence[int]
    # Takes the instance and the inputs, and yields a packet or NOTHING for each output.
    run: Callable[[Any, Sequence[Packet]], Iterator[Sequence[Any]]]


def units_of(create: Callable[[], Any], methods: list[Method]) -> list[Unit]:
    """A stage for each method. Their nth replicas share an instance, and take turns with it."""
    instances: dict[int, tuple[Any, threading.Lock]] = {}

    def unit_of(method: Method) -> Unit:
        def make(replica: int, replicas: int) -> Callable[..., Iterator[Any]]:
            if replica not in instances:
                _state.enter_instance(replica, replicas)
                instances[replica] = create(), threading.Lock()
            instance, lock = instances[replica]

            def call(*given: Any) -> Iterator[Any]:
                _state.enter_instance(replica, replicas)
                results = method.run(instance, completed(given))
                while True:
                    # Not held while emitting, which may wait for another method to make room.
                    with lock:
                        items = next(results, None)
                    if items is None:
                        return
                    yield tuple(items) if len(items) > 1 else items[0] if items else NOTHING

            return call

        if len(methods) == 1:
            return Unit.of_stage("", method.inputs, method.outputs, make)
        return Unit.of_stage(
            f".{method.name}", method.inputs, method.outputs, make, "its methods share an object"
        )

    return [unit_of(method) for method in methods]
