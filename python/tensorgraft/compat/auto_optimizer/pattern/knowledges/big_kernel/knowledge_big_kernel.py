from ....graph_refactor import OnnxGraph
from ....graph_refactor.onnx._pieces import operators_between, operators_named
from .._passes import PassKnowledge


class KnowledgeBigKernel(PassKnowledge):
    passes = ("plain_attention", "flatten_rows")
    op_types = ("Softmax",)

    def __init__(self, graph: OnnxGraph, start_node: str, end_node: str) -> None:
        """The nodes must enclose one of the graph's attention blocks. The passes find all of them."""
        super().__init__()
        graph.update_map()
        start, end = operators_named(graph, [start_node, end_node])
        if all(node.op_type != "Softmax" for node in operators_between(graph, [start], [end])):
            raise ValueError(f"no Softmax lies between '{start_node}' and '{end_node}'")
