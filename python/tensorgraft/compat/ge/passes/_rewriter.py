"""Boundaries, with which a whole-graph pass names a part that it replaces."""

from collections.abc import Iterable

from .._checks import expect
from ..graph import Graph, Node
from ._mirror import Mirror, Source
from ._patterns import MatchResult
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


def ends_of(source: MatchResult | Node | SubgraphBoundary) -> tuple[dict[int, Source], list[Source]]:
    """What it reads, by the index of a replacement's input, and what it gives."""
    expect("source", source, MatchResult, Node, SubgraphBoundary)
    if isinstance(source, MatchResult):
        return source._inputs(), source._outputs()
    if isinstance(source, Node):
        inputs = {index: port.source for index, port in enumerate(source._inputs) if port.source}
        return inputs, [(source, index) for index in range(len(source._outputs))]
    if sorted(source._outputs) != list(range(len(source._outputs))):
        raise RuntimeError(f"a boundary's outputs must count from 0 but are {sorted(source._outputs)}")
    outputs = [source._outputs[index] for index in range(len(source._outputs))]
    return {index: entry._source() for index, entry in source._inputs.items()}, outputs


def _replace(boundary: SubgraphBoundary, replacement: Graph) -> None:
    inputs, outputs = ends_of(boundary)
    if not outputs:
        raise RuntimeError("the boundary has no outputs")
    graph = outputs[0][0]._graph
    assert isinstance(graph, Graph)
    graph._check_own(*(node for node, _ in [*inputs.values(), *outputs]))
    Mirror.of(graph).replace(replacement, inputs, outputs)


class SubgraphRewriter:
    @staticmethod
    def replace(
        boundary: SubgraphBoundary, replacement: Graph, context: PassContext | None = None
    ) -> int | None:
        """Gives a status. With a context it gives None, and raises RuntimeError if it fails."""
        expect("boundary", boundary, SubgraphBoundary)
        try:
            _replace(boundary, replacement)
        except RuntimeError:
            if context is not None:
                raise
            return _FAILED
        return 0 if context is None else None
