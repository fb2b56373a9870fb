"""The graphs that passes put in the place of what they match."""

import tensorgraft as tg

from .._checks import expect
from .._lowering import input_count, input_nodes, input_type, lower, sink_of
from ..error import GeError
from ..graph import Graph, Node
from ._patterns import MatchResult
from ._rewriter import SubgraphBoundary, ends_of


def create_replacement(graph: Graph) -> Graph:
    expect("graph", graph, Graph)
    return graph


def infer_shape(replacement: Graph, source: MatchResult | Node | SubgraphBoundary) -> None:
    """Fills in the replacement's descriptions, for the tensors that `source` reads."""
    expect("replacement", replacement, Graph)
    inputs, builder, values = ends_of(source)[0], tg.Builder(), []
    try:
        if sink_of(replacement) is None:
            raise tg.InvalidArgumentError(f"'{replacement.name}' is empty")
        for index in range(input_count(replacement)):
            if index not in inputs:
                raise tg.InvalidArgumentError(f"what '{replacement.name}' replaces has no input {index}")
            node, output = inputs[index]
            desc = node._outputs[output].desc
            if node.type == "Const":
                values.append(builder.constant(node._attrs["value"]._elements()))
            else:
                values.append(builder.input(f"input_{index}", *input_type(desc, desc.shape)))
        for data in input_nodes(replacement):
            node, output = inputs[data._attrs["index"]]
            data.update_output_desc(0, node._outputs[output].desc)
        lower(builder, replacement, values, describe=True)
    except tg.Error as error:
        raise GeError(str(error), "InferShape") from error
