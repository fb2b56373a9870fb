"""The lists of a graph's elements, and the maps that find them."""

from collections import deque
from collections.abc import Iterable
from typing import Any, Generic, overload

from ._wiring import Element, ElementList, Wiring
from .base_node import BaseNode, Initializer, Node, PlaceHolder


class _Listed(Generic[Element]):
    """One of a graph's lists. A list that is assigned to it is copied."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._field = f"_{name}"

    def __get__(self, graph: "Elements", owner: type) -> list[Element]:
        elements: list[Element] = getattr(graph, self._field)
        return elements

    def __set__(self, graph: "Elements", elements: Iterable[Element]) -> None:
        if elements is not getattr(graph, self._field, None):
            setattr(graph, self._field, ElementList(elements))


class Elements:
    """Scripts edit the elements behind its back, so the maps are caches. `update_map` rebuilds them, and
    `_catch_up` looks only at what has been touched."""

    nodes = _Listed[Node]()
    inputs = _Listed[PlaceHolder]()
    outputs = _Listed[PlaceHolder]()
    initializers = _Listed[Initializer]()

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
        self.nodes = nodes or []
        self.inputs = inputs or []
        self.outputs = outputs or []
        self.initializers = initializers or []
        self.value_infos = [] if value_infos is None else value_infos
        self._touched: dict[int, BaseNode] = {}
        self.update_map()

    def __getstate__(self) -> dict[str, Any]:
        """The caches go by the elements' addresses, which a copy does not share."""
        return self.__dict__ | {"_touched": {}, "_wiring": None, "_is_behind": True}

    def _lists(self) -> list[Any]:
        return [self.inputs, self.outputs, self.nodes, self.initializers]

    def update_map(self) -> None:
        constants = {initializer.name for initializer in self.initializers}
        for ports in (self.inputs, self.outputs):
            ports[:] = [port for port in ports if port.name not in constants]
        names: set[str] = set()
        for element in (*self.inputs, *self.outputs, *self.nodes, *self.initializers):
            if element.name in names:
                raise RuntimeError(
                    f"two elements of the graph are named '{element.name}'; "
                    "a file's operators can be set apart by parse(..., add_name_suffix=True)"
                )
            names.add(element.name)
        self._value_map = {info.name: info for info in self.value_infos}
        self._rebuild()

    def _rebuild(self) -> None:
        self.node_map: dict[str, BaseNode] = {}
        self._wiring = Wiring()
        self._touched.clear()
        self._has_clash = False
        for elements in self._lists():
            elements.is_changed, elements.known = False, 0
        self._catch_up()

    def _catch_up(self) -> None:
        """Brings the maps up to date. Two elements may share a name until the next `update_map`."""
        if self._wiring is None or any(elements.is_changed for elements in self._lists()):
            return self._rebuild()
        for elements in self._lists():
            for element in elements[elements.known :]:
                if self._has(element):
                    raise RuntimeError(f"two elements of the graph are named '{element.name}'")
                self._wiring.add(element, elements)
                elements.known += 1
                if all(touched is not self._touched for touched in element._watchers):
                    element._watchers.append(self._touched)
                self._touched[id(element)] = element
        touched = [element for element in self._touched.values() if self._has(element)]
        self._touched.clear()
        for element in touched:
            entry = self._wiring.entries[id(element)]
            if entry.name != element.name and self.node_map.get(entry.name) is element:
                del self.node_map[entry.name]
            entry.name = element.name
            self._has_clash |= self.node_map.setdefault(element.name, element) is not element
            if isinstance(element, Node):
                self._wiring.refresh(element)
                if element._is_lent():
                    self._touched[id(element)] = element
        self._is_behind = False

    def _has(self, element: BaseNode) -> bool:
        return id(element) in self._wiring.entries

    def _edges(self) -> Wiring:
        """As the last rebuild or edit of ours left them."""
        if self._is_behind:
            self._catch_up()
        return self._wiring

    @property
    def prev_map(self) -> dict[str, Node]:
        return self._edges().producer

    @property
    def next_map(self) -> dict[str, list[Node]]:
        wiring = self._edges()
        gone = wiring.removed_sources - self.node_map.keys()
        if not gone:
            return wiring.consumers
        return {tensor: nodes for tensor, nodes in wiring.consumers.items() if tensor not in gone}

    def __getitem__(self, name: str) -> Any:
        if name not in self.node_map:
            raise KeyError(f"node '{name}' not in graph! It is no operator, initializer, input or output")
        return self.node_map[name]

    @overload
    def get_node(self, name: str) -> Node | None: ...
    @overload
    def get_node(self, name: str, node_type: type[Element]) -> Element | None: ...
    def get_node(self, name: str, node_type: type[BaseNode] = Node) -> BaseNode | None:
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
        return self._edges().consumers_by_arrival(output_name)

    def _append(self, element: Element, elements: list[Any]) -> Element:
        if element.name in self.node_map:
            raise ValueError(f"node name '{element.name}' already exists!")
        if isinstance(element, Node) and self._wiring is not None:
            # The original rebuilds its maps here.
            self._wiring.arrivals.clear()
            self._wiring.removed_sources.clear()
        elements.append(element)
        self.node_map[element.name] = element
        return element

    def _drop(self, element: BaseNode) -> None:
        self._catch_up()
        if self._has(element):
            self._wiring.drop(element)
            self.node_map.pop(element.name, None)
        if self._has_clash:
            self._rebuild()
        self._is_behind = True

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
        unused += [source for source in (*self.inputs, *self.initializers) if source.name not in needed]
        gone = {id(element) for element in unused}
        for elements in self._lists():
            elements[:] = [element for element in elements if id(element) not in gone]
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
            raise RuntimeError(f"Cycle detected in graph! The cycle is at or ahead of node '{stuck.name}'")
        self.nodes[:] = order
        self.update_map()
