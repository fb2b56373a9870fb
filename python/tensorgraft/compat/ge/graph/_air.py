"""Saves a recorded graph and reads it back. The file is a NumPy archive of our own, which ATC cannot read."""

import json
import os
import tempfile
import zipfile
from typing import Any

import numpy as np

from .._checks import unsupported
from .node import Node, Port
from .tensor import Tensor, dtype_name
from .tensor_desc import TensorDesc
from .types import DataType, Format

_CONTENTS = "tensorgraft_ge_graph_1"


def _written(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_written(item, arrays) for item in value]
    if isinstance(value, Tensor):
        arrays[name := f"tensor_{len(arrays)}"] = value._elements().ravel().view(np.uint8)
        return {"elements": name, "desc": _written_desc(value._desc)}
    return {"data_type": value} if isinstance(value, DataType) else value


def _read(value: Any, arrays: Any) -> Any:
    if not isinstance(value, dict):
        return [_read(item, arrays) for item in value] if isinstance(value, list) else value
    if "data_type" in value:
        return DataType(value["data_type"])
    desc = _read_desc(*value["desc"])
    elements = arrays[value["elements"]].view(dtype_name(desc.data_type)).reshape(desc.shape)
    return Tensor._of(elements).set_format(desc.format)


def _written_desc(desc: TensorDesc) -> list[Any]:
    return [desc.shape, desc.format, desc.data_type, desc._origin_shape, desc._origin_format]


def _read_desc(shape: Any, format: int, data_type: int, origin_shape: Any, origin_format: Any) -> TensorDesc:
    desc = TensorDesc(shape, Format(format), DataType(data_type))
    desc = desc if origin_shape is None else desc.set_origin_shape(origin_shape)
    return desc if origin_format is None else desc.set_origin_format(Format(origin_format))


def _written_graph(graph: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    places = {node: place for place, node in enumerate(graph._nodes)}
    children = {child: place for place, child in enumerate(graph._subgraphs)}

    def attrs(values: dict[str, Any]) -> dict[str, Any]:
        return {name: _written(value, arrays) for name, value in values.items()}

    def ports(items: list[Port]) -> list[Any]:
        return [[port.name, _written_desc(port.desc), attrs(port.attrs), port.is_left_out] for port in items]

    nodes = [
        {
            "name": node.name,
            "type": node.type,
            "attrs": attrs(node._attrs),
            "inputs": ports(node._inputs),
            "outputs": ports(node._outputs),
            "sources": [port.source and [places[port.source[0]], port.source[1]] for port in node._inputs],
            "after": [places[earlier] for earlier in node._after],
            "bodies": {name: children[body] for name, body in node._bodies.items()},
        }
        for node in graph._nodes
    ]
    subgraphs = [_written_graph(child, arrays) for child in children]
    return {"name": graph.name, "attrs": attrs(graph._attrs), "nodes": nodes, "subgraphs": subgraphs}


def _read_graph(graph_class: Any, entry: dict[str, Any], arrays: Any) -> Any:
    def attrs(values: dict[str, Any]) -> dict[str, Any]:
        return {name: _read(value, arrays) for name, value in values.items()}

    def ports(items: list[Any]) -> list[Port]:
        return [
            Port(name, None, _read_desc(*desc), attrs(a), is_left_out=out) for name, desc, a, out in items
        ]

    graph = graph_class(entry["name"])
    graph._attrs = attrs(entry["attrs"])
    children = [_read_graph(graph_class, child, arrays) for child in entry["subgraphs"]]
    for child in children:
        graph._adopt(child)
    nodes = [
        Node(graph, n["name"], n["type"], ports(n["inputs"]), ports(n["outputs"])) for n in entry["nodes"]
    ]
    for node, fields in zip(nodes, entry["nodes"]):
        graph._add(node)
        node._attrs = attrs(fields["attrs"])
        node._bodies = {name: children[place] for name, place in fields["bodies"].items()}
        node._run_after([nodes[place] for place in fields["after"]])
        for index, source in enumerate(fields["sources"]):
            node._connect(index, source and (nodes[source[0]], source[1]))
    return graph


def write_air(graph: Any, path: str) -> None:
    """Whole or not at all."""
    arrays: dict[str, Any] = {}
    try:
        arrays[_CONTENTS] = np.frombuffer(json.dumps(_written_graph(graph, arrays)).encode(), np.uint8)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(path) or ".") as folder:
            np.savez(draft := os.path.join(folder, "graph.npz"), **arrays)
            os.replace(draft, path)
    except (OSError, KeyError, TypeError) as error:
        raise RuntimeError(f"cannot save graph '{graph.name}' to {path}: {error}") from error


def read_air(graph_class: Any, path: str) -> Any:
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                unsupported(f".air files that it did not write, such as {path}")
            file.seek(0)
            with np.load(file) as arrays:
                return _read_graph(graph_class, json.loads(arrays[_CONTENTS].tobytes()), arrays)
    except (OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise RuntimeError(f"cannot load a graph from {path}: {error}") from error
