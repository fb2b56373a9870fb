"""Pattern graphs, and their matches."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tensorgraft as tg

from .._checks import expect, unsupported
from .._lowering import PROTOTYPES, input_nodes, needed
from ..es import TensorHolder
from ..graph import Graph, Node
from ..graph.node import INPUT_TYPES
from ._mirror import DOMAIN, Mirror, Source, outputs_of, spelling, whole


@dataclass(frozen=True)
class NodeIo:
    node: Node
    index: int = 0


def capture_tensor(source: TensorHolder | Node | NodeIo, index: int | None = None) -> NodeIo:
    expect("source", source, TensorHolder, Node, NodeIo)
    if isinstance(source, TensorHolder):
        return NodeIo(source._node, source._index if index is None else index)
    return source if isinstance(source, NodeIo) else NodeIo(source, index or 0)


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

    def _inputs(self) -> dict[int, Source]:
        """What the match reads, for each input of the pattern."""
        readers = {node._attrs["index"]: self._readers(node) for node in input_nodes(self._pattern._graph)}
        return {i: r[0][0].get_in_data_nodes_and_port_indexes(r[0][1]) for i, r in readers.items() if r}

    def _outputs(self) -> list[Source]:
        return [(self._nodes[node], index) for node, index in outputs_of(self._pattern._graph)]

    def __str__(self) -> str:
        return f"{self.get_pattern_graph_name()}: {', '.join(n.name for n in self.get_matched_nodes())}"


def _agrees(wanted: Node, found: Node, config: PatternMatcherConfig) -> bool:
    if wanted.type == "Const" and config._values:
        a, b = (node._attrs["value"]._elements() for node in (wanted, found))
        return a.dtype == b.dtype and np.array_equal(a, b)
    names = PROTOTYPES[wanted.type].attributes if config._attributes and wanted.type in PROTOTYPES else []
    return all(wanted._attrs[name] == found._attrs[name] for name in names)


class Translation:
    """A pattern graph as patterns of TensorGraft's, which match in a mirror."""

    def __init__(self, pattern: Pattern, config: PatternMatcherConfig) -> None:
        self._pattern, self._config = pattern, config
        self.outputs = outputs_of(pattern._graph)
        if not self.outputs or any(node.type in INPUT_TYPES for node, _ in self.outputs):
            raise ValueError(f"pattern '{pattern._graph.name}' must have outputs that are not its inputs")
        self._parts: dict[Source, tg.pattern.Pattern] = {}
        self._nodes = list(needed(*(node for node, _ in self.outputs)))
        for node in self._nodes:
            if node._bodies:
                unsupported(f"a pattern with {node.type}, or any other operator that has subgraphs")
            self.part(whole(node))

    def part(self, source: Source) -> tg.pattern.Pattern:
        if source not in self._parts and source[0].type in INPUT_TYPES:
            self._parts[source] = tg.pattern.any()
        elif source not in self._parts:
            op_type, operands = spelling(source)
            part = tg.pattern.op(op_type, *map(self.part, operands), domain=DOMAIN)
            # With several outputs, a node may be read by what only another of them leads to.
            may_stay = source[0].type == "Const" or len(self.outputs) > 1
            self._parts[source] = part.shared() if may_stay else part
        return self._parts[source]

    def result(self, mirror: Mirror, match: Any) -> MatchResult | None:
        """For a match of the pattern's only output. None if its constants or attributes disagree."""
        return self._checked(self._read(mirror, match, self._nodes))

    def search(self, mirror: Mirror) -> Iterator[MatchResult]:
        """For several outputs. A pattern of ours has one, so their matches are joined where they overlap."""
        matches: list[dict[Node, Source]] = [{}]
        known: set[Node] = set()
        for root in dict.fromkeys(node for node, _ in self.outputs):
            nodes = list(needed(root))
            shared = [node for node in nodes if node in known]
            by_shared = defaultdict(list)
            for occurrence in mirror.graph.find(self.part(whole(root))):
                found = self._read(mirror, occurrence, nodes)
                by_shared[tuple(found[node] for node in shared)].append(found)
            matches = [old | new for old in matches for new in by_shared[tuple(old[node] for node in shared)]]
            known.update(nodes)
        return filter(None, map(self._checked, matches))

    def _read(self, mirror: Mirror, match: Any, nodes: list[Node]) -> dict[Node, Source]:
        return {node: mirror.source(match[self.part(whole(node))]) for node in nodes}

    def _checked(self, match: dict[Node, Source]) -> MatchResult | None:
        pairs = {wanted: source[0] for wanted, source in match.items() if wanted.type not in INPUT_TYPES}
        computed = [node for node in pairs.values() if node.type != "Const"]
        if len(set(computed)) < len(computed) or not all(_agrees(*p, self._config) for p in pairs.items()):
            return None
        return MatchResult(self._pattern, pairs)
