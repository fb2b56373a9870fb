"""The operators with bodies. A body is a function that is called to build it, and may capture outer values.

It returns one result or a tuple of them, and the operator's function returns the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tensorgraft import _native
from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument, several


class _Shapes:
    """Turns what bodies return into lists, and the node's results back into that form."""

    is_single = True

    def listed(self, body: Callable[..., Any]) -> Callable[..., list[Argument]]:
        def call(*values: Value) -> list[Argument]:
            result = body(*values)
            if isinstance(result, list | tuple):
                self.is_single = False
                return list(result)
            return [result]

        return call

    def restored(self, results: list[Value]) -> Any:
        return results[0] if self.is_single else tuple(results)


def if_(condition: Value, then_branch: Callable[[], Any], else_branch: Callable[[], Any]) -> Any:
    """The results of one branch or the other. Both must give the same number, of the same element types."""
    shapes = _Shapes()
    return shapes.restored(_native.if_(condition, shapes.listed(then_branch), shapes.listed(else_branch)))


def loop(
    body: Callable[..., Any],
    states: Sequence[Argument],
    *,
    trips: Argument | None = None,
    while_: Callable[..., Value] | None = None,
) -> Any:
    """Repeats `body(trip, *states)` at most `trips` times, and while `while_(*states)` is true.

    The body returns the next states, and then any values to stack over the trips. The results are the last
    states and the stacks. While it is built, the states have the shapes of the first trip.
    """
    shapes = _Shapes()
    return shapes.restored(_native.loop(shapes.listed(body), several(states), trips, while_))


def scan(body: Callable[..., Any], states: Sequence[Argument], inputs: Sequence[Argument]) -> Any:
    """Like `loop`, with a call `body(*states, *rows)` for each position along the first axis of `inputs`."""
    shapes = _Shapes()
    return shapes.restored(_native.scan(shapes.listed(body), several(states), several(inputs)))


def sequence_map(body: Callable[..., Any], inputs: Sequence[Argument]) -> Any:
    """Sequences of what `body(*items)` gives for each tensor of the input sequences."""
    shapes = _Shapes()
    return shapes.restored(_native.sequence_map(shapes.listed(body), several(inputs)))
