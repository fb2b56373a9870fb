"""Choosing a part of a graph by its operators' names, and joining two graphs by their tensors' names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..interface import BaseGraph, Node, PlaceHolder
from .node import OnnxPlaceHolder

_DTYPE_ALIASES = {"fp16": "float16", "fp32": "float32", "fp64": "float64", "int": "int32", "float": "float64"}


def operators_named(graph: BaseGraph, names: Sequence[str]) -> list[Node]:
    for name in names:
        if graph.get_node(name, Node) is None:
            raise ValueError(f"the graph has no operator named '{name}'")
    return [graph[name] for name in names]


def _reached(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[str]:
    reached = set()
    pending = list(starts)
    while pending:
        node = pending.pop()
        if node.name not in reached:
            reached.add(node.name)
            pending.extend(neighbours(node))
    return reached


def operators_between(graph: BaseGraph, starts: list[Node], ends: list[Node]) -> list[Node]:
    after = _reached(
        starts, lambda node: (user for name in node.outputs for user in graph.get_next_nodes(name))
    )
    before = _reached(ends, lambda node: filter(None, map(graph.get_prev_node, node._reads())))
    nodes = [node for node in graph.nodes if node.name in after and node.name in before]
    if not nodes:
        raise ValueError("no operator lies between the start nodes and the end nodes")
    return nodes


def port_for(graph: BaseGraph, tensor: str) -> PlaceHolder:
    known = graph.get_node(tensor, PlaceHolder)
    return OnnxPlaceHolder(tensor, known.dtype, known.shape) if known else OnnxPlaceHolder(tensor, np.float32)


def _entries(text: str | None, inputs: list[PlaceHolder]) -> Iterator[tuple[PlaceHolder, str]]:
    ports = {port.name: port for port in inputs}
    for entry in filter(None, (text or "").split(";")):
        name, _, setting = entry.strip().rpartition(":")
        if name not in ports:
            raise ValueError(f"'{entry}' names no input of the subgraph, whose inputs are {list(ports)}")
        yield ports[name], setting


def override_inputs(inputs: list[PlaceHolder], shapes: str | None, dtypes: str | None) -> None:
    """From texts such as 'a:1,3,224,224;b:1,8' and 'a:float32;b:int64'."""
    for port, sizes in _entries(shapes, inputs):
        port.shape = [int(size) if size.strip().isdigit() else size for size in sizes.split(",") if size]
    for port, dtype in _entries(dtypes, inputs):
        port.dtype = np.dtype(_DTYPE_ALIASES.get(dtype, dtype))


def names_by_kind(graph: BaseGraph, ignored: Iterable[str] = ()) -> dict[str, set[str]]:
    edges = {tensor for node in graph.nodes for tensor in (*node.inputs, *node.outputs)}
    edges.update(port.name for port in (*graph.inputs, *graph.outputs))
    return {
        "nodes": {node.name for node in graph.nodes},
        "edges": edges - {"", *ignored},
        "initializer": {initializer.name for initializer in graph.initializers},
    }


def _rename_in_body(body: Any, names: dict[str, str]) -> None:
    for port in (*body.input, *body.output, *body.initializer, *body.value_info):
        port.name = names.get(port.name, port.name)
    for node in body.node:
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(tensor, tensor) for tensor in tensors]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename_in_body(attribute.g, names)


def rename_tensors(graph: BaseGraph, names: dict[str, str]) -> None:
    for element in (*graph.inputs, *graph.outputs, *graph.initializers, *graph.value_infos):
        element.name = names.get(element.name, element.name)
    for node in graph.nodes:
        node.inputs = [names.get(tensor, tensor) for tensor in node.inputs]
        node.outputs = [names.get(tensor, tensor) for tensor in node.outputs]
        for value in node.attrs.values():
            if hasattr(value, "value_info"):
                _rename_in_body(value, names)
