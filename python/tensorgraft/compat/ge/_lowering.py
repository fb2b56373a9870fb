"""Replays a recorded graph on TensorGraft's builder."""

import heapq
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

import tensorgraft as tg
from tensorgraft import InvalidArgumentError, Value, ops
from tensorgraft._settings import as_flag

from ._checks import unsupported
from .graph import TensorDesc
from .graph.node import INPUT_TYPES, Block, Node
from .graph.tensor import data_type_of, dtype_name

# A data type and a shape, in which a size that is not known is None.
InputType = tuple[Any, Sequence[int | None]]
InputTypes = Sequence[InputType]

# They write their result to the variable that is their first input.
WRITERS = ("Assign", "AssignAdd", "AssignSub")


class Variables:
    """The values of a graph's variables, by name, as the nodes that have been lowered leave them."""

    def __init__(self, builder: tg.Builder, graph: Block, stored: Mapping[str, InputType]) -> None:
        """The variables that an earlier run has `stored` become inputs. The others start as zeros."""
        used = set(_variable_names(graph)) if stored else ()
        names = [name for name in stored if name in used]
        self.stored = {name: builder.input(f"variable_{i}", *stored[name]) for i, name in enumerate(names)}
        self.written: dict[str, Value] = {}

    def write(self, writer: Node, value: Value) -> None:
        if writer._graph._parent is not None:
            unsupported(f"{writer.type} in a subgraph, as {writer.name} is")
        self.written[_variable_of(writer).name] = value


def _variable_names(graph: Block) -> Iterator[str]:
    for node in graph._nodes:
        if node.type == "Variable":
            yield node.name
        for body in node._bodies.values():
            yield from _variable_names(body)


def _variable_of(writer: Node) -> Node:
    node = writer
    while node.type in WRITERS:
        node = node.get_in_data_nodes_and_port_indexes(0)[0]
    if node.type != "Variable":
        raise InvalidArgumentError(f"{writer.name} must write to a Variable, not to {node.name}")
    return node


@dataclass
class Subgraph:
    """A subgraph, as a function from its inputs to its outputs."""

    builder: tg.Builder
    graph: Block
    describe: bool
    variables: Variables

    def __call__(self, inputs: Sequence[Value]) -> list[Value]:
        return lower(self.builder, self.graph, inputs, self.describe, self.variables)


def input_nodes(graph: Block) -> list[Node]:
    return sorted(
        (node for node in graph._nodes if node.type in INPUT_TYPES), key=lambda n: n._attrs["index"]
    )


def input_type(desc: TensorDesc, shape: Sequence[int]) -> tuple[str, list[int | None]]:
    if min(shape, default=0) < -1:
        unsupported(f"an input of the shape {list(shape)}, whose rank is not known")
    return dtype_name(desc.data_type), [None if size < 0 else size for size in shape]


def input_count(graph: Block) -> int:
    return max((node._attrs["index"] + 1 for node in graph._nodes if node.type in INPUT_TYPES), default=0)


@dataclass
class Prototype:
    """An operator. The parameters of `function`, which computes it, are also those that scripts pass.

    Their annotations tell them apart: `Value` is an input, `Subgraph` a subgraph, either may be in a list,
    `int` is the number of variadic outputs, and the attributes are the keyword-only ones. A last
    parameter `_formats` is not for scripts: it gets the Format of each input.
    """

    function: Callable[..., Any]
    outputs: tuple[str, ...]

    @cached_property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(self.function)
        return whole.replace(parameters=[p for p in whole.parameters.values() if p.name != "_formats"])

    @cached_property
    def reads_formats(self) -> bool:
        return "_formats" in inspect.signature(self.function).parameters

    def named(self, *annotations: object) -> list[str]:
        """The parameters, other than attributes, that have one of these annotations."""
        parameters = self.signature.parameters.values()
        return [p.name for p in parameters if p.kind != p.KEYWORD_ONLY and p.annotation in annotations]

    @cached_property
    def attributes(self) -> list[str]:
        return [p.name for p in self.signature.parameters.values() if p.kind == p.KEYWORD_ONLY]


PROTOTYPES: dict[str, Prototype] = {}


def sink_of(graph: Block) -> Node | None:
    return next((node for node in graph._nodes if node.type == "NetOutput"), None)


def _earlier(node: Node, follows_control: bool) -> Iterator[Node]:
    yield from (port.source[0] for port in node._inputs if port.source)
    if follows_control:
        yield from (each for each in node._after if each.type != "NetOutput")


def needed(*ends: Node, follows_control: bool = False) -> Iterator[Node]:
    """The nodes that the ends depend on, and they themselves, each after those that it reads."""
    done: set[Node] = set()
    for end in ends:
        path = {} if end in done else {end: _earlier(end, follows_control)}
        while path:
            node = next(reversed(path))
            source = next((each for each in path[node] if each not in done), None)
            if source in path:
                raise InvalidArgumentError(f"{node.name} depends on its own output")
            if source is not None:
                path[source] = _earlier(source, follows_control)
                continue
            del path[node]
            done.add(node)
            yield node


def _schedule(graph: Block, sink: Node) -> Iterator[Node]:
    """Only where variables are written does order matter: that of the edges, and else of the recording."""
    writers = [node for node in graph._nodes if node.type in WRITERS]
    if not writers:
        yield from needed(sink)
        return
    nodes = [node for node in needed(*writers, sink, follows_control=True) if node is not sink]
    nodes.sort(key=graph._nodes.__getitem__)
    turns = {node: turn for turn, node in enumerate(nodes)}
    sorter = TopologicalSorter({turns[n]: [turns[each] for each in _earlier(n, True)] for n in nodes})
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for turn in sorter.get_ready():
            heapq.heappush(ready, turn)
        sorter.done(turn := heapq.heappop(ready))
        yield nodes[turn]
    yield sink


def _compute(
    node: Node, inputs: dict[str, Value | None], subgraph: Callable[[Block], Subgraph]
) -> list[Value]:
    prototype = PROTOTYPES[node.type]
    arguments: dict[str, Any] = {name: node._attrs[name] for name in prototype.attributes}
    # `set_attr` takes any value, so a flag may have been given as text.
    flags = [name for name in arguments if prototype.signature.parameters[name].annotation is bool]
    arguments |= {name: as_flag(f"attribute '{name}' of {node.name}", arguments[name]) for name in flags}
    arguments |= {name: inputs[name] for name in prototype.named(Value, Value | None)}
    for name in prototype.named(list[Value]):
        arguments[name] = [value for port, value in inputs.items() if port.rstrip("0123456789") == name]
    if any(body._parent is not node._graph for body in node._bodies.values()):
        raise InvalidArgumentError(f"a subgraph of {node.name} has been removed")
    bodies = {name: subgraph(body) for name, body in node._bodies.items()}
    arguments |= {name: bodies[name] for name in prototype.named(Subgraph)}
    arguments |= {name: list(bodies.values()) for name in prototype.named(list[Subgraph])}
    arguments |= dict.fromkeys(prototype.named(int), len(node._outputs))
    if prototype.reads_formats:
        arguments["_formats"] = [port.desc.origin_format for port in node._inputs]
    results = prototype.function(**arguments)
    results = [results] if isinstance(results, Value) else list(results)
    if len(results) != len(node._outputs):
        raise InvalidArgumentError(f"{node.name} has {len(node._outputs)} outputs but gives {len(results)}")
    return results


def _source(builder: tg.Builder, node: Node) -> Value:
    if node.type == "Const":
        return builder.constant(node._attrs["value"]._elements())
    if node.type != "Variable":
        unsupported(f"the operator {node.type}, of {node.name}")
    desc = node._outputs[0].desc
    return ops.expand(ops.cast(builder.constant(np.float32(0)), dtype_name(desc.data_type)), list(desc.shape))


def _read(node: Node, values: dict[Node, list[Value]], variables: Variables) -> dict[str, Value | None]:
    optional = PROTOTYPES[node.type].named(Value | None) if node.type in PROTOTYPES else []
    for port in node._inputs:
        if port.source is None and port.name not in optional:
            raise InvalidArgumentError(f"input '{port.name}' of {node.name} is not connected")

    def current(source: Node, index: int) -> Value:
        value = values[source][index]
        # The first input of a writer is the variable itself, even if it comes from another writer.
        if source.type in WRITERS and node.type in WRITERS and node._inputs[0].source == (source, index):
            source = _variable_of(source)
        return variables.written.get(source.name, value) if source.type == "Variable" else value

    return {port.name: port.source and current(*port.source) for port in node._inputs}


def _describe(node: Node, values: list[Value]) -> None:
    for port, value in zip(node._outputs, values):
        shape = [-2] if value.shape is None else [n if isinstance(n, int) else -1 for n in value.shape]
        for desc in [port.desc, *(reader._inputs[index].desc for reader, index in port.readers)]:
            desc.set_shape(shape).set_origin_shape(shape)
            if value.dtype is not None:
                desc.set_data_type(data_type_of(value.dtype))


def lower(
    builder: tg.Builder,
    graph: Block,
    inputs: Sequence[Value],
    describe: bool = False,
    variables: Variables | None = None,
) -> list[Value]:
    """The graph's outputs for these inputs. A subgraph may leave the last of them unread.

    With `describe`, the types and shapes that the builder infers go into the nodes' descriptions.
    """
    count = input_count(graph)
    if len(inputs) < count or (graph._parent is None and len(inputs) > count):
        raise InvalidArgumentError(f"graph '{graph.name}' has {count} inputs but is given {len(inputs)}")
    sink = sink_of(graph)
    if sink is None:
        return []
    variables = variables or Variables(builder, graph, {})
    subgraph = partial(Subgraph, builder, describe=describe, variables=variables)
    values: dict[Node, list[Value]] = {}
    for node in _schedule(graph, sink):
        if node.type in INPUT_TYPES:
            values[node] = [inputs[node._attrs["index"]]]
        elif node.type in PROTOTYPES:
            with builder.scope(node.name):
                values[node] = _compute(node, _read(node, values, variables), subgraph)
        elif node.type == "Variable" and node.name in variables.stored:
            values[node] = [variables.stored[node.name]]
        elif node is not sink:
            values[node] = [_source(builder, node)]
        if node.type in WRITERS:
            variables.write(node, values[node][0])
        if describe and node is not sink:
            _describe(node, values[node])
    return [value for value in _read(sink, values, variables).values() if value is not None]


def infer(graph: Block, inputs: InputTypes, stored: Mapping[str, InputType]) -> None:
    builder = tg.Builder()
    values = [builder.input(f"input_{i}", dtype, shape) for i, (dtype, shape) in enumerate(inputs)]
    lower(builder, graph, values, describe=True, variables=Variables(builder, graph, stored))
