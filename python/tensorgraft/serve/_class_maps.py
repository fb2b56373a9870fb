"""A classifier's maps from class to score, as the tensors that the Open Inference Protocol can carry."""

import numpy as np

from tensorgraft._errors import UnsupportedError
from tensorgraft._native import Graph, Node
from tensorgraft.serve._tensors import Array


def _zip_map_behind(graph: Graph, output: str) -> Node | None:
    node = graph.value(output).producer
    while node is not None and node.op_type == "Identity" and node.inputs[0] is not None:
        node = node.inputs[0].producer
    return node if node is not None and node.op_type == "ZipMap" else None


def unzip_maps(graph: Graph) -> dict[str, Array]:
    """Makes each output that a ZipMap gives a table of scores. Returns their classes, as more outputs."""
    maps = graph._map_types()
    if fed := [info.name for info in graph.inputs if info.name in maps]:
        raise UnsupportedError(f"input '{fed[0]}' is a map, and the Open Inference Protocol has only tensors")
    names = [info.name for info in graph.outputs]
    classes: dict[str, Array] = {}
    for name in names:
        if (node := _zip_map_behind(graph, name)) is None or (scores := node.inputs[0]) is None:
            continue
        texts = node.attributes.get("classlabels_strings")
        keys = (
            np.array(texts, object)
            if texts
            else np.array(node.attributes.get("classlabels_int64s", []), np.int64)
        )
        graph.remove_output(name)
        table = graph.add_node("Identity", [scores]).output
        graph.expose(table)
        graph.prune()
        graph.rename(table, name)
        label = f"{name}_classes"
        while label in names:
            label += "_"
        classes[label] = keys
    return classes
