"""Who makes and who reads each tensor, kept current at the cost of what has changed."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .base_node import BaseNode, Node

Element = TypeVar("Element", bound=BaseNode)


def _noting_change(method: Callable[..., Any]) -> Any:
    def changed(self: "ElementList[Any]", *arguments: Any, **keywords: Any) -> Any:
        self.is_changed = True
        return method(self, *arguments, **keywords)

    return changed


class ElementList(list[Element]):
    """One of a graph's lists, which knows whether a script has changed it other than at its end."""

    is_changed = True
    known = 0  # How many of its elements the graph has seen.

    __delitem__ = _noting_change(list.__delitem__)
    __imul__ = _noting_change(list.__imul__)
    __setitem__ = _noting_change(list.__setitem__)
    clear = _noting_change(list.clear)
    insert = _noting_change(list.insert)
    pop = _noting_change(list.pop)
    remove = _noting_change(list.remove)
    reverse = _noting_change(list.reverse)
    sort = _noting_change(list.sort)


@dataclass
class Entry:
    """An element as it was last seen. Ranks rise along each of the graph's lists."""

    rank: int
    home: ElementList[Any]
    name: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    captures: tuple[str, ...] = ()


class Wiring:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.producer: dict[str, Node] = {}
        self.producers: dict[str, list[Node]] = {}
        self.consumers: dict[str, list[Node]] = {}
        self.capturers: dict[str, list[Node]] = {}  # The nodes whose bodies read it.
        # For a tensor, when an edit handed it to each consumer. Scripts expect those after the others.
        self.arrivals: dict[str, dict[int, int]] = {}
        self.removed_sources: set[str] = set()  # Inputs and initializers, which may still have consumers.
        self._count = 0

    def add(self, element: BaseNode, home: ElementList[Any]) -> None:
        self._count += 1
        self.entries[id(element)] = Entry(self._count, home, element._name)

    def refresh(self, node: Node) -> None:
        self._move(node, tuple(node._inputs), tuple(node._outputs), tuple(node._captures()))

    def drop(self, element: BaseNode) -> None:
        if isinstance(element, Node):
            self._move(element, (), (), ())
        home = self.entries[id(element)].home
        list.__delitem__(home, self._position(home, element))
        home.known -= 1
        del self.entries[id(element)]

    def note_arrival(self, tensor: str, node: Node) -> None:
        self._count += 1
        self.arrivals.setdefault(tensor, {})[id(node)] = self._count

    def consumers_by_arrival(self, tensor: str) -> list[Node]:
        arrivals = self.arrivals.get(tensor, {})
        return sorted(self.consumers.get(tensor, ()), key=lambda node: arrivals.get(id(node), 0))

    def _rank(self, element: BaseNode) -> int:
        return self.entries[id(element)].rank

    def _position(self, elements: list[Any], element: BaseNode) -> int:
        return bisect.bisect_left(elements, self._rank(element), key=self._rank)

    def _move(
        self, node: Node, inputs: tuple[str, ...], outputs: tuple[str, ...], captures: tuple[str, ...]
    ) -> None:
        entry = self.entries[id(node)]
        self._relist(self.consumers, node, entry.inputs, inputs)
        self._relist(self.capturers, node, entry.captures, captures)
        for tensor in self._relist(self.producers, node, entry.outputs, outputs):
            if tensor in self.producers:
                self.producer[tensor] = self.producers[tensor][0]
            else:
                del self.producer[tensor]
        entry.inputs, entry.outputs, entry.captures = inputs, outputs, captures

    def _relist(
        self, table: dict[str, list[Node]], node: Node, before: Iterable[str], now: Iterable[str]
    ) -> list[str]:
        """Returns the tensors whose lists have changed."""
        if before == now:
            return []
        old, new = dict.fromkeys(before), dict.fromkeys(now)
        lost = [tensor for tensor in old if tensor and tensor not in new]
        gained = [tensor for tensor in new if tensor and tensor not in old]
        for tensor in lost:
            del table[tensor][self._position(table[tensor], node)]
            if not table[tensor]:
                del table[tensor]
        for tensor in gained:
            bisect.insort(table.setdefault(tensor, []), node, key=self._rank)
        return lost + gained
