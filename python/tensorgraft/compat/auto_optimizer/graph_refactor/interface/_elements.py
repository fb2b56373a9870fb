"""The lists of a graph's elements, and the maps that find them."""

from collections import deque
from collections.abc import Sequence
from typing import Any, TypeVar

from .base_node import BaseNode, Initializer, Node, PlaceHolder

Element = TypeVar("Element", bound=BaseNode)


class Elements:
    """Scripts edit the elements behind its back, so the maps are caches, which `update_map` rebuilds."""

    def __init__(
        self,
        name: str,
        nodes: list[Node] | None = None,
        inputs: list[PlaceHolder] | None = None,
        outputs: list[PlaceHolder] | None = None,
        initializers: list[Initializer] | None = None,
        value_infos: list[PlaceHolder] | None = None,
    ) -> None:
        self.name = name
        self.nodes = [] if nodes is None else nodes
        self.inputs = [] if inputs is None else inputs
        self.outputs = [] if outputs is None else outputs
        self.initializers = [] if initializers is None else initializers
        self.value_infos = [] if value_infos is None else value_infos
        self.node_map: dict[str, BaseNode] = {}
        self._value_map: dict[str, PlaceHolder] = {}
        self._edges: tuple[dict[str, Node], dict[str, list[Node]]] | None = None
        self.update_map()

    def update_map(self) -> None:
        constants = {initializer.name for initializer in self.initializers}
        for ports in (self.inputs, self.outputs):
            ports[:] = [port for port in ports if port.name not in constants]
        elements: dict[str, BaseNode] = {}
        for element in (*self.inputs, *self.outputs, *self.nodes, *self.initializers):
            if element.name in elements:
                raise RuntimeError(
                    f"two elements of the graph are named '{element.name}'; "
                    "a file's operators can be set apart by parse(..., add_name_suffix=True)"
                )
            elements[element.name] = element
        self.node_map = elements
        self._value_map = {info.name: info for info in self.value_infos}
        self._edges = self._find_edges()

    def _find_edges(self) -> tuple[dict[str, Node], dict[str, list[Node]]]:
        producers: dict[str, Node] = {}
        consumers: dict[str, list[Node]] = {}
        for node in self.nodes:
            for tensor in filter(None, node.outputs):
                producers.setdefault(tensor, node)
            for tensor in filter(None, dict.fromkeys(node.inputs)):
                consumers.setdefault(tensor, []).append(node)
        return producers, consumers

    @property
    def prev_map(self) -> dict[str, Node]:
        self._edges = self._edges or self._find_edges()
        return self._edges[0]

    @property
    def next_map(self) -> dict[str, list[Node]]:
        self._edges = self._edges or self._find_edges()
        return self._edges[1]

    def __getitem__(self, name: str) -> Any:
        if name not in self.node_map:
            raise KeyError(f"the graph has no operator, initializer, input or output named '{name}'")
        return self.node_map[name]

    def get_node(self, name: str, node_type: type[Element]) -> Element | None:
        element = self.node_map.get(name)
        if node_type is PlaceHolder and not isinstance(element, PlaceHolder):
            element = self._value_map.get(name)
        return element if isinstance(element, node_type) else None

    def get_nodes(self, op_type: str) -> list[Any]:
        return [element for element in self.node_map.values() if element.op_type == op_type]

    def get_value_info(self, io_name: str) -> PlaceHolder | None:
        return self._value_map.get(io_name)

    def get_prev_node(self, input_name: str) -> Node | None:
        return self.prev_map.get(input_name)

    def get_next_nodes(self, output_name: str) -> list[Node]:
        """A snapshot, so the consumers may be edited while it is walked."""
        return list(self.next_map.get(output_name, ()))

    def _append(self, element: Element, elements: list[Any]) -> Element:
        if element.name in self.node_map:
            raise ValueError(f"the graph already has an element named '{element.name}'")
        elements.append(element)
        self.node_map[element.name] = element
        return element

    def _drop(self, dropped: Sequence[BaseNode]) -> None:
        gone = {id(element) for element in dropped}
        lists: list[list[Any]] = [self.inputs, self.outputs, self.nodes, self.initializers]
        for elements in lists:
            elements[:] = [element for element in elements if id(element) not in gone]
        self.node_map = {name: element for name, element in self.node_map.items() if id(element) not in gone}
        self._edges = None

    def remove_unused_nodes(self) -> None:
        """Also removes the initializers and inputs that nothing then reads."""
        self.toposort()
        needed = {output.name for output in self.outputs}
        unused: list[BaseNode] = []
        for node in reversed(self.nodes):
            if needed.isdisjoint(node.outputs):
                unused.append(node)
            else:
                needed.update(filter(None, node._reads()))
        self._drop(
            unused + [source for source in (*self.inputs, *self.initializers) if source.name not in needed]
        )
        self.update_map()

    def toposort(self) -> None:
        """First in, first out. A tensor that no operator makes counts as being there."""
        self.update_map()
        waiting: dict[int, int] = {}
        followers: dict[int, list[Node]] = {}
        for node in self.nodes:
            sources = {id(self.prev_map[tensor]) for tensor in node._reads() if tensor in self.prev_map}
            waiting[id(node)] = len(sources)
            for source in sources:
                followers.setdefault(source, []).append(node)
        ready = deque(node for node in self.nodes if waiting[id(node)] == 0)
        order = []
        while ready:
            order.append(ready.popleft())
            for follower in followers.get(id(order[-1]), ()):
                waiting[id(follower)] -= 1
                if waiting[id(follower)] == 0:
                    ready.append(follower)
        if len(order) < len(self.nodes):
            stuck = next(node for node in self.nodes if waiting[id(node)] > 0)
            raise RuntimeError(f"the graph has a cycle, at or ahead of node '{stuck.name}'")
        self.nodes[:] = order
        self.update_map()
