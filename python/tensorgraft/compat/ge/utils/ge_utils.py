"""Shape inference, for scripts and passes."""

import tensorgraft as tg

from .._checks import expect, expect_list
from .._lowering import PROTOTYPES, infer, input_nodes, input_type
from ..error import GeError
from ..graph import Graph, Node
from ..graph.node import INPUT_TYPES


class GeUtils:
    @staticmethod
    def infer_shape(graph: Graph, input_shapes: list[list[int]]) -> None:
        """Fills in the nodes' descriptions. The inputs have their declared data types."""
        expect("graph", graph, Graph)
        expect_list("input_shapes", input_shapes, list)
        for shape in input_shapes:
            expect_list("each shape", shape, int)
        nodes = input_nodes(graph)
        if len(nodes) != len(input_shapes):
            raise GeError(
                f"'{graph.name}' has {len(nodes)} inputs but is given {len(input_shapes)}", "InferShape"
            )
        try:
            infer(
                graph,
                [input_type(node._outputs[0].desc, shape) for node, shape in zip(nodes, input_shapes)],
                {},
            )
        except tg.Error as error:
            raise GeError(str(error), "InferShape") from error

    @staticmethod
    def check_node_support_on_aicore(node: Node) -> tuple[bool, str]:
        """Passes ask this before they keep a node, so it tells whether TensorGraft has the operator."""
        expect("node", node, Node)
        if node.type in PROTOTYPES or node.type in (*INPUT_TYPES, "Const", "Variable", "NetOutput"):
            return True, ""
        return False, f"TensorGraft has no operator {node.type}"
