"""Choosing a part of a graph by its operators' names, and joining two graphs by their tensors' names."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import onnx

import tensorgraft as tg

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


def _leading_to(graph: BaseGraph, ends: Iterable[Node]) -> set[str]:
    return _reached(ends, lambda node: filter(None, map(graph.get_prev_node, node._reads())))


def operators_between(graph: BaseGraph, starts: list[Node], ends: list[Node]) -> list[Node]:
    after = _reached(
        starts, lambda node: (user for name in node.outputs for user in graph._consumers(name, None))
    )
    before = _leading_to(graph, ends)
    nodes = [node for node in graph.nodes if node.name in after and node.name in before]
    if not nodes:
        raise ValueError("no operator lies between the start nodes and the end nodes")
    return nodes


def reads_behind_outputs(graph: BaseGraph) -> set[str]:
    """The tensors from which the outputs are made."""
    ends = filter(None, (graph.get_prev_node(port.name) for port in graph.outputs))
    return {tensor for name in _leading_to(graph, ends) for tensor in graph[name]._reads()}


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


def rename_tensors(graph: BaseGraph, names: dict[str, str]) -> None:
    for element in (*graph.inputs, *graph.outputs, *graph.initializers, *graph.value_infos):
        element.name = names.get(element.name, element.name)
    for node in graph.nodes:
        node._rename_reads(names)
        node.outputs = [names.get(tensor, tensor) for tensor in node.outputs]


def set_operators_apart(rewritten: tg.Graph, original: BaseGraph) -> None:
    """A rule names all that it writes after the node that it replaces. One of them, of that node's type if
    there is one, keeps the name."""
    namesakes: dict[str, list[tg.Node]] = {}
    for node in rewritten.body.nodes:
        namesakes.setdefault(node.name, []).append(node)
    constants = {value.name for value in rewritten.values() if value.producer is None}
    taken = constants | namesakes.keys() | original.node_map.keys()
    for name, nodes in namesakes.items():
        replaced = original.get_node(name)
        heirs = [node for node in nodes if replaced and node.op_type == replaced.op_type] or nodes
        counts = itertools.count()
        for node in nodes:
            if node != heirs[-1] or name in constants:
                fresh = next(
                    new for count in counts if (new := f"{name}/{node.op_type}_{count}") not in taken
                )
                taken.add(fresh)
                rewritten.rename(node, fresh)


def _rename_calls(nodes: Iterable[onnx.NodeProto], names: dict[tuple[str, str], str]) -> None:
    for node in nodes:
        node.op_type = names.get((node.domain, node.op_type), node.op_type)
        for attribute in node.attribute:
            _rename_calls(attribute.g.node, names)


def set_functions_apart(
    kept: list[onnx.FunctionProto], functions: list[onnx.FunctionProto], nodes: list[Node]
) -> list[onnx.FunctionProto]:
    """Both lists as one. Unless those that share a name are all the same, `functions` get other names for
    them, which the calls among `nodes` follow."""
    namesakes = {(function.domain, function.name, function.overload): function for function in kept}
    twins = [namesakes.get((function.domain, function.name, function.overload)) for function in functions]
    if all(twin is None or twin == function for twin, function in zip(twins, functions)):
        return kept + [function for twin, function in zip(twins, functions) if twin is None]
    taken = {function.name for function in (*kept, *functions)}
    names = {}
    for domain, name in sorted({(twin.domain, twin.name) for twin in twins if twin is not None}):
        names[domain, name] = next(
            new for count in itertools.count(1) if (new := f"{name}_{count}") not in taken
        )
        taken.add(names[domain, name])
    for function in functions:
        function.name = names.get((function.domain, function.name), function.name)
        _rename_calls(function.node, names)
    for node in nodes:
        node._op_type = names.get((node.domain, node.op_type), node.op_type)
        for value in node.attrs.values():
            _rename_calls(value.node if isinstance(value, onnx.GraphProto) else (), names)
    return kept + functions
