"""Pattern graphs, and their matches.

The matcher of TensorGraft's rules finds them, in a skeleton of the graph: one opaque node for each of Graph
Engine's. It only follows a node's first result, so a further node picks each of the others.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tensorgraft as tg

from .._checks import expect, unsupported
from .._lowering import PROTOTYPES, needed, sink_of
from ..es import TensorHolder
from ..graph import Graph, Node
from ..graph.node import INPUT_TYPES

_DOMAIN = "ge"
Source = tuple[Node, int]


@dataclass(frozen=True)
class NodeIo:
    node: Node
    index: int = 0


def capture_tensor(source: TensorHolder | Node | NodeIo, index: int | None = None) -> NodeIo:
    expect("source", source, TensorHolder, Node, NodeIo)
    if isinstance(source, TensorHolder):
        return NodeIo(source._node, source._index if index is None else index)
    return source if isinstance(source, NodeIo) else NodeIo(source, index or 0)


def outputs_of(graph: Graph) -> list[Source]:
    sink = sink_of(graph)
    return [sink.get_in_data_nodes_and_port_indexes(i) for i in range(len(sink._inputs))] if sink else []


def nodes_of(graph: Graph) -> list[Node]:
    """Those that the outputs need, each after those that it reads."""
    sink = sink_of(graph)
    return list(needed(sink))[:-1] if sink else []


class Pattern:
    def __init__(self, graph: Graph) -> None:
        expect("a pattern's graph", graph, Graph)
        self._graph = graph
        self._captured: list[NodeIo] = []

    def capture_tensor(self, source: TensorHolder | Node | NodeIo, index: int | None = None) -> "Pattern":
        tensor = capture_tensor(source, index)
        self._graph._check_own(tensor.node)
        tensor.node._output(tensor.index)
        self._captured.append(tensor)
        return self

    def get_captured_tensors(self) -> list[NodeIo]:
        return list(self._captured)

    def is_valid(self) -> bool:
        return True


def create_pattern(graph: Graph) -> Pattern:
    return Pattern(graph)


@dataclass(frozen=True)
class PatternMatcherConfig:
    _values: bool = False
    _attributes: bool = False

    def is_enable_const_value_match(self) -> bool:
        return self._values

    def is_enable_ir_attr_match(self) -> bool:
        return self._attributes


class PatternMatcherConfigBuilder:
    def __init__(self) -> None:
        self._config = PatternMatcherConfig()

    def enable_const_value_match(self) -> "PatternMatcherConfigBuilder":
        self._config = replace(self._config, _values=True)
        return self

    def enable_ir_attr_match(self) -> "PatternMatcherConfigBuilder":
        self._config = replace(self._config, _attributes=True)
        return self

    def build(self) -> PatternMatcherConfig:
        return self._config


class MatchResult:
    def __init__(self, pattern: Pattern, nodes: dict[Node, Node]) -> None:
        """`nodes` has the graph's node for each of the pattern's, other than its inputs."""
        self._pattern, self._nodes = pattern, nodes

    def get_matched_nodes(self) -> list[Node]:
        return [self._nodes[node] for node in self._pattern._graph._nodes if node in self._nodes]

    def get_captured_tensor(self, capture_index: int) -> NodeIo:
        captured = self._pattern._captured
        if not 0 <= capture_index < len(captured):
            raise RuntimeError(f"the pattern has no captured tensor {capture_index}: it has {len(captured)}")
        tensor = captured[capture_index]
        if tensor.node in self._nodes:
            return NodeIo(self._nodes[tensor.node], tensor.index)
        if not (readers := self._readers(tensor.node)):
            raise RuntimeError(f"the pattern's outputs do not depend on {tensor.node.name}")
        return NodeIo(*readers[0][0].get_in_data_nodes_and_port_indexes(readers[0][1]))

    def get_pattern_graph_name(self) -> str:
        return self._pattern._graph.name

    def _readers(self, input: Node) -> list[Source]:
        """The matched nodes, with their ports, that read an input of the pattern."""
        return [(self._nodes[node], port) for node, port in input._outputs[0].readers if node in self._nodes]

    def __str__(self) -> str:
        return f"{self.get_pattern_graph_name()}: {', '.join(n.name for n in self.get_matched_nodes())}"


def _skeleton(nodes: list[Node], make: Callable[[str, list[Any], Node], Any]) -> dict[Source, Any]:
    """What `make` gives for each output. A type tells which inputs are given, so that they must agree."""
    made: dict[Source, Any] = {}
    for node in nodes:
        given = {index: made[port.source] for index, port in enumerate(node._inputs) if port.source}
        made[node, 0] = make(f"{node.type}{list(given)}", list(given.values()), node)
        for index in range(1, len(node._outputs)):
            made[node, index] = make(f"output {index}", [made[node, 0]], node)
    return made


def _agrees(wanted: Node, found: Node, config: PatternMatcherConfig) -> bool:
    if wanted.type == "Const" and config._values:
        a, b = (node._attrs["value"]._elements() for node in (wanted, found))
        return a.dtype == b.dtype and np.array_equal(a, b)
    names = PROTOTYPES[wanted.type].attributes if config._attributes and wanted.type in PROTOTYPES else []
    has_outputs = len(wanted._outputs) == len(found._outputs)
    return has_outputs and all(wanted._attrs[name] == found._attrs[name] for name in names)


def _part(op_type: str, inputs: list[Any], node: Node) -> Any:
    if node._bodies:
        unsupported(f"a pattern with {node.type}, or any other operator that has subgraphs")
    if node.type in INPUT_TYPES:
        return tg.pattern.any()
    # Which values may have other readers depends on all the roots, so the boundary decides that later.
    return tg.pattern.op(op_type, *inputs, domain=_DOMAIN).shared()


def find_matches(graph: Graph, pattern: Pattern, config: PatternMatcherConfig) -> Iterator[MatchResult]:
    roots = list(dict.fromkeys(node for node, _ in outputs_of(pattern._graph)))
    if not roots or any(root.type in INPUT_TYPES for root in roots):
        raise ValueError(f"pattern '{pattern._graph.name}' must have outputs that are not its inputs")
    parts = _skeleton(nodes_of(pattern._graph), _part)
    builder = tg.Builder()
    values = _skeleton(
        nodes_of(graph), lambda op_type, inputs, _: builder.node(op_type, inputs, domain=_DOMAIN)[0]
    )
    sources = {value.name: source for source, value in values.items()}

    # A pattern of ours has one root, so the matches of several are joined on the nodes that they share.
    matches: list[dict[Node, Source]] = [{}]
    known: set[Node] = set()
    for root in roots:
        nodes = list(needed(root))
        shared = [node for node in nodes if node in known]
        by_shared = defaultdict(list)
        for occurrence in builder.graph.find(parts[root, 0]):
            found = {node: sources[occurrence[parts[node, 0]].name] for node in nodes}
            by_shared[tuple(found[node] for node in shared)].append(found)
        matches = [old | new for old in matches for new in by_shared[tuple(old[node] for node in shared)]]
        known.update(nodes)
    for match in matches:
        pairs = {wanted: source[0] for wanted, source in match.items() if wanted.type not in INPUT_TYPES}
        computed = [node for node in pairs.values() if node.type != "Const"]
        if len(set(computed)) == len(computed) and all(_agrees(*pair, config) for pair in pairs.items()):
            yield MatchResult(pattern, pairs)
