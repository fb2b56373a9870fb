"""Puts a replacement in the place of a part of a recorded graph."""

from collections.abc import Iterable
from dataclasses import dataclass

import tensorgraft as tg

from .._checks import expect
from .._lowering import input_count, input_nodes, input_type, lower
from ..error import GeError
from ..graph import Graph, Node
from ..graph.node import INPUT_TYPES
from ._patterns import MatchResult, Source, nodes_of, outputs_of
from .base import PassContext

_FAILED = 0xFFFFFFFF


class SubgraphInput:
    """The input ports, within the part, that read one tensor from outside it."""

    def __init__(self, node_inputs: Iterable[Source] = ()) -> None:
        self._readers: list[Source] = []
        for node, port in node_inputs:
            self.add_input(node, port)

    def add_input(self, node: Node, out_index: int) -> int:
        expect("node", node, Node)
        node._input(out_index)
        self._readers.append((node, out_index))
        return 0

    def _source(self) -> Source:
        sources = {node.get_in_data_nodes_and_port_indexes(port) for node, port in self._readers}
        if len(sources) != 1:
            raise RuntimeError(f"an input of the boundary must read one tensor but reads {len(sources)}")
        return sources.pop()


class SubgraphOutput:
    def __init__(self, node: Node | None = None, out_index: int = 0) -> None:
        self._source: Source | None = None
        if node is not None:
            self.set_output(node, out_index)

    def set_output(self, node: Node, out_index: int) -> int:
        expect("node", node, Node)
        node._output(out_index)
        self._source = node, out_index
        return 0


class SubgraphBoundary:
    def __init__(self) -> None:
        self._inputs: dict[int, SubgraphInput] = {}
        self._outputs: dict[int, Source] = {}

    def add_input(self, index: int, input: SubgraphInput) -> int:
        expect("input", input, SubgraphInput)
        self._inputs[index] = input
        return 0

    def add_output(self, index: int, output: SubgraphOutput) -> int:
        expect("output", output, SubgraphOutput)
        if output._source is None:
            return _FAILED
        self._outputs[index] = output._source
        return 0

    def _nodes(self) -> dict[Node, None]:
        """Those that the outputs need, back to the inputs."""
        ends = {reader for entry in self._inputs.values() for reader in entry._readers}
        pending = [node for node, _ in self._outputs.values()]
        nodes: dict[Node, None] = {}
        while pending:
            if (node := pending.pop()) not in nodes:
                nodes[node] = None
                ports = [port for index, port in enumerate(node._inputs) if (node, index) not in ends]
                pending += [port.source[0] for port in ports if port.source]
        return nodes

    def _obstacle(self) -> str:
        """Why the part cannot go; empty if it can. A constant that others read just stays."""
        nodes, outputs = self._nodes(), set(self._outputs.values())
        for node in nodes:
            if node not in node._graph._nodes:
                return f"{node.name} has been removed"
            if node.type in INPUT_TYPES:
                return f"the boundary's inputs do not cut off {node.name}"
            for index, port in enumerate(node._outputs if node.type != "Const" else []):
                if (node, index) not in outputs and any(reader not in nodes for reader, _ in port.readers):
                    return f"output {index} of {node.name} is also read outside the boundary"
        sources = [entry._source()[0] for entry in self._inputs.values()]
        computed = {node for node in nodes if node.type != "Const"}
        # With one node's outputs alone, all that the part reads comes before them.
        has_cycle = len({node for node, _ in outputs}) > 1 and _depends(sources, computed)
        if has_cycle or not computed.isdisjoint(sources):
            return "an input of the boundary depends on the part itself"
        return ""


def _depends(readers: Iterable[Node], nodes: set[Node]) -> bool:
    pending, seen = list(readers), set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += [port.source[0] for port in node._inputs if port.source]
    return not seen.isdisjoint(nodes)


def boundary_of(source: MatchResult | Node | SubgraphBoundary) -> SubgraphBoundary:
    expect("source", source, MatchResult, Node, SubgraphBoundary)
    if isinstance(source, SubgraphBoundary):
        return source
    boundary = SubgraphBoundary()
    if isinstance(source, Node):
        inputs = [[(source, index)] for index, port in enumerate(source._inputs) if port.source]
        outputs = [(source, index) for index in range(len(source._outputs))]
    else:
        inputs = [source._readers(node) for node in input_nodes(source._pattern._graph)]
        outputs = [(source._nodes[node], index) for node, index in outputs_of(source._pattern._graph)]
    boundary._inputs = {index: SubgraphInput(readers) for index, readers in enumerate(inputs) if readers}
    boundary._outputs = dict(enumerate(outputs))
    return boundary


def splice(boundary: SubgraphBoundary, replacement: Graph) -> None:
    """Raises RuntimeError, and changes nothing, if the replacement does not fit."""
    expect("a replacement", replacement, Graph)
    results, nodes = outputs_of(replacement), nodes_of(replacement)
    if not results or sorted(boundary._outputs) != list(range(len(results))):
        raise RuntimeError(
            f"'{replacement.name}' has {len(results)} outputs but replaces {len(boundary._outputs)}"
        )
    if obstacle := boundary._obstacle():
        raise RuntimeError(obstacle)
    sources: dict[Source, Source] = {}
    for node in nodes:
        if node.type in INPUT_TYPES:
            if (index := node._attrs["index"]) not in boundary._inputs:
                raise RuntimeError(f"'{replacement.name}' reads input {index}, which what it replaces lacks")
            sources[node, 0] = boundary._inputs[index]._source()
    old, last = boundary._nodes(), boundary._outputs[0][0]
    graph = last._graph
    assert isinstance(graph, Graph)
    graph._check_own(*old)

    copies = graph._add_copies([node for node in nodes if (node, 0) not in sources], f"{last.name}/")
    for node, copy in copies.items():
        for index, port in enumerate(node._inputs):
            if port.source and port.source in sources:
                copy._connect(index, sources[port.source])
    for index, result in enumerate(results):
        node, output = boundary._outputs[index]
        if result not in sources:
            # For the hooks of the next matches, which come before the graph is inferred again.
            desc = node._outputs[output].desc
            copies[result[0]]._outputs[result[1]].desc.set_shape(desc.shape).set_data_type(desc.data_type)
        for reader, input in list(node._outputs[output].readers):
            if reader not in old:
                reader._connect(input, sources.get(result) or (copies[result[0]], result[1]))
    for node in sorted(old, key=lambda node: node.type == "Const"):
        if node.type != "Const" or not node._outputs[0].readers:
            graph.remove_node(node)


class SubgraphRewriter:
    @staticmethod
    def replace(
        boundary: SubgraphBoundary, replacement: Graph, context: PassContext | None = None
    ) -> int | None:
        """Gives a status. With a context it gives None, and raises RuntimeError if it fails."""
        expect("boundary", boundary, SubgraphBoundary)
        try:
            splice(boundary, replacement)
        except RuntimeError:
            if context is not None:
                raise
            return _FAILED
        return 0 if context is None else None


def create_replacement(graph: Graph) -> Graph:
    expect("graph", graph, Graph)
    return graph


def infer_shape(replacement: Graph, source: MatchResult | Node | SubgraphBoundary) -> None:
    """Fills in the replacement's descriptions, for the tensors that `source` reads."""
    expect("replacement", replacement, Graph)
    inputs, builder, values = boundary_of(source)._inputs, tg.Builder(), []
    try:
        for index in range(input_count(replacement)):
            if index not in inputs:
                raise tg.InvalidArgumentError(f"what '{replacement.name}' replaces has no input {index}")
            node, output = inputs[index]._source()
            desc = node._outputs[output].desc
            if node.type == "Const":
                values.append(builder.constant(node._attrs["value"]._elements()))
            else:
                values.append(builder.input(f"input_{index}", *input_type(desc, desc.shape)))
        lower(builder, replacement, values, describe=True)
    except tg.Error as error:
        raise GeError(str(error), "InferShape") from error


@dataclass(frozen=True)
class FuseCheckResult:
    ok: bool
    reason: str = ""


def can_fuse(nodes: Iterable[Node]) -> FuseCheckResult:
    """Whether they can become one node without making a cycle."""
    members = set(nodes)
    for node in members:
        expect("each of nodes", node, Node)
    if len({node._graph for node in members}) != 1:
        return FuseCheckResult(False, "there must be some nodes, and all of one graph")
    read = {port.source[0] for node in members for port in node._inputs if port.source}
    if _depends(read - members, members):
        return FuseCheckResult(False, "a path leaves the nodes and comes back, so fusing them makes a cycle")
    return FuseCheckResult(True)


def report_fuse(nodes_before: Iterable[Node], nodes_after: Iterable[Node], context: PassContext) -> None:
    """Graph Engine adds them to its statistics, of which there are none here."""
    expect("context", context, PassContext)
