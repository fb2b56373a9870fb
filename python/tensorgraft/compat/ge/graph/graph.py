"""A graph, as its script described it."""

from collections.abc import Iterable
from typing import Any

from .._checks import expect
from ._air import read_air, write_air
from ._dump import DumpFormat, dump_file, dump_text
from .node import Block, Node, read_attr


class Graph(Block):
    _parent: "Graph | None"

    def __init__(self, name: str = "graph") -> None:
        super().__init__(name)
        self._named: dict[str, dict[Node, None]] = {}
        self._count = 0
        self._subgraphs: dict[Graph, None] = {}
        self._mirror: Any = None  # Passes keep it here between their edits.

    def get_direct_nodes(self) -> list[Node]:
        return list(self._nodes)

    def get_all_nodes(self) -> list[Node]:
        return [node for graph in [self, *self.get_all_subgraphs()] for node in graph._nodes]

    def find_node_by_name(self, name: str) -> Node:
        expect("name", name, str)
        if self._named.get(name):
            return next(iter(self._named[name]))
        for graph in self.get_all_subgraphs():
            if graph._named.get(name):
                return next(iter(graph._named[name]))
        raise RuntimeError(f"graph '{self._name}' has no node named '{name}'")

    def get_attr(self, key: str) -> Any:
        return read_attr(self._attrs, key, f"graph '{self._name}'")

    def set_attr(self, key: str, value: Any) -> None:
        expect("Attribute key", key, str)
        self._attrs[key] = value

    def remove_node(self, node: Node) -> None:
        """The inputs that read it are left unconnected."""
        self._check_own(node)
        del self._nodes[node], self._named[node.name][node]
        for later in node._before:
            del later._after[node]
        for earlier in node._after:
            earlier._before.pop(node, None)
        for index, port in enumerate(node._inputs):
            if port.source:
                del port.source[0]._outputs[port.source[1]].readers[node, index]
        for port in node._outputs:
            for reader, index in list(port.readers):
                reader._connect(index, None)
        node._before.clear()
        for body in node._bodies.values():
            if isinstance(body, Graph):
                self._subgraphs.pop(body, None)
        self._touch()

    def add_data_edge(self, src_node: Node, src_port_index: int, dst_node: Node, dst_port_index: int) -> None:
        self._check_own(src_node, dst_node)
        src_node._output(src_port_index)
        port = dst_node._input(dst_port_index)
        if port.source:
            raise RuntimeError(
                f"input {dst_port_index} of {dst_node.name} already reads {port.source[0].name}"
            )
        dst_node._connect(dst_port_index, (src_node, src_port_index))
        self._touch()

    def add_control_edge(self, src_node: Node, dst_node: Node) -> None:
        self._check_own(src_node, dst_node)
        dst_node._run_after([src_node])
        self._touch()

    def remove_edge(self, src_node: Node, src_port_index: int, dst_node: Node, dst_port_index: int) -> None:
        """A control edge has -1 for both ports."""
        self._check_own(src_node, dst_node)
        is_control = src_port_index == dst_port_index == -1
        if is_control and src_node in dst_node._after:
            del dst_node._after[src_node], src_node._before[dst_node]
            self._touch()
        elif not is_control and dst_node._input(dst_port_index).source == (src_node, src_port_index):
            dst_node._connect(dst_port_index, None)
            self._touch()
        else:
            edge = f"{src_node.name}:{src_port_index} to {dst_node.name}:{dst_port_index}"
            raise RuntimeError(f"there is no edge from {edge}")

    def get_all_subgraphs(self) -> "list[Graph]":
        return [graph for child in self._subgraphs for graph in [child, *child.get_all_subgraphs()]]

    def get_subgraph(self, name: str) -> "Graph | None":
        expect("name", name, str)
        return next((graph for graph in self.get_all_subgraphs() if graph.name == name), None)

    def add_subgraph(self, subgraph: "Graph") -> None:
        self._check_free(subgraph)
        if self.get_subgraph(subgraph.name):
            raise RuntimeError(f"graph '{self._name}' already has a subgraph named '{subgraph.name}'")
        self._adopt(subgraph)

    def remove_subgraph(self, name: str) -> None:
        subgraph = self.get_subgraph(name)
        if subgraph is None or subgraph._parent is None:
            raise RuntimeError(f"graph '{self._name}' has no subgraph named '{name}'")
        subgraph._touch()
        del subgraph._parent._subgraphs[subgraph]
        subgraph._parent = None

    def dump_to_stream(self, format: DumpFormat = DumpFormat.kReadable) -> str:
        return dump_text([self, *self.get_all_subgraphs()], format)

    def dump_to_file(self, format: DumpFormat = DumpFormat.kReadable, suffix: str = "") -> None:
        dump_file([self, *self.get_all_subgraphs()], format, suffix)

    def save_to_air(self, file_path: str) -> None:
        expect("file_path", file_path, str)
        write_air(self, file_path)

    def load_from_air(self, file_path: str) -> None:
        """Takes the place of all that the graph held."""
        expect("file_path", file_path, str)
        loaded = read_air(Graph, file_path)
        self._name, self._attrs = loaded._name, loaded._attrs
        self._nodes, self._named, self._subgraphs = {}, {}, {}
        self._take_contents(loaded)
        self._touch()

    def __str__(self) -> str:
        return self.dump_to_stream()

    def _add(self, node: Node) -> None:
        self._count += 1
        self._nodes[node] = self._count
        self._named.setdefault(node.name, {})[node] = None

    def _copy(self) -> "Graph":
        graph = Graph(self._name)
        graph._attrs = dict(self._attrs)
        graph._take_contents(self)
        return graph

    def _take_contents(self, other: "Graph") -> None:
        """Copies its nodes and its subgraphs, those that no node calls too."""
        self._add_copies(other._nodes)
        called = {body for node in other._nodes for body in node._bodies.values()}
        for subgraph in other._subgraphs:
            if subgraph not in called:
                self._adopt(subgraph._copy())

    def _add_copies(self, nodes: Iterable[Node], prefix: str = "") -> dict[Node, Node]:
        """Copies nodes of another graph, with their subgraphs and the edges between them."""
        copies = {}
        for node in nodes:
            inputs, outputs = ([port.blank() for port in ports] for ports in (node._inputs, node._outputs))
            # A variable is known by its name.
            label = node.name if node.type == "Variable" else prefix + node.name
            copy = copies[node] = Node(self, label, node.type, inputs, outputs)
            copy._attrs = dict(node._attrs)
            bodies = {}
            for name, body in node._bodies.items():
                assert isinstance(body, Graph)
                bodies[name] = body._copy()
                if body._parent is node._graph:
                    self._adopt(bodies[name])
            copy._bodies = bodies
            self._add(copy)
        for node, copy in copies.items():
            copy._run_after([copies[earlier] for earlier in node._after if earlier in copies])
            for index, port in enumerate(node._inputs):
                if port.source and port.source[0] in copies:
                    copy._connect(index, (copies[port.source[0]], port.source[1]))
        return copies

    def _check_own(self, *nodes: Node) -> None:
        for node in nodes:
            expect("a node", node, Node)
            if node not in self._nodes:
                raise RuntimeError(f"{node.name} is not a node of graph '{self._name}'")

    def _check_free(self, subgraph: "Graph") -> None:
        expect("a subgraph", subgraph, Graph)
        if subgraph._parent is not None:
            raise RuntimeError(f"graph '{subgraph.name}' already belongs to '{subgraph._parent.name}'")
        if self in [subgraph, *subgraph.get_all_subgraphs()]:
            raise RuntimeError(f"graph '{subgraph.name}' cannot be a subgraph of itself")

    def _adopt(self, subgraph: "Graph") -> None:
        subgraph._parent = self
        self._subgraphs[subgraph] = None
        self._touch()
