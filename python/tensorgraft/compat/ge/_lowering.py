"""Replays a recorded graph on TensorGraft's builder."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import tensorgraft as tg
from tensorgraft import InvalidArgumentError, Value, ops
from tensorgraft._settings import as_flag

from ._checks import unsupported
from .graph import TensorDesc
from .graph.node import INPUT_TYPES, Block, Node
from .graph.tensor import data_type_of, dtype_name


@dataclass
class Subgraph:
    """A subgraph, as a function from its inputs to its outputs."""

    builder: tg.Builder
    graph: Block
    describe: bool

    def __call__(self, inputs: Sequence[Value]) -> list[Value]:
        return lower(self.builder, self.graph, inputs, self.describe)


# The data type and the shape of each of a graph's inputs. A size that is not known is None.
InputTypes = Sequence[tuple[Any, Sequence[int | None]]]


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


def needed(sink: Node) -> Iterator[Node]:
    """The nodes that the sink depends on, each after those that it reads. No operator has side effects, so
    control edges do not matter."""
    done: set[Node] = set()
    path = {sink: iter(sink._inputs)}
    while path:
        node = next(reversed(path))
        source = next((p.source[0] for p in path[node] if p.source and p.source[0] not in done), None)
        if source in path:
            raise InvalidArgumentError(f"{node.name} depends on its own output")
        if source is not None:
            path[source] = iter(source._inputs)
            continue
        del path[node]
        done.add(node)
        yield node


def _compute(builder: tg.Builder, node: Node, inputs: dict[str, Value | None], describe: bool) -> list[Value]:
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
    bodies = {name: Subgraph(builder, body, describe) for name, body in node._bodies.items()}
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
    # No operator here can write a variable, so it keeps the zeros that it starts with.
    desc = node._outputs[0].desc
    return ops.expand(ops.cast(builder.constant(np.float32(0)), dtype_name(desc.data_type)), list(desc.shape))


def _read(node: Node, values: dict[Node, list[Value]]) -> dict[str, Value | None]:
    optional = PROTOTYPES[node.type].named(Value | None) if node.type in PROTOTYPES else []
    for port in node._inputs:
        if port.source is None and port.name not in optional:
            raise InvalidArgumentError(f"input '{port.name}' of {node.name} is not connected")
    return {
        port.name: values[port.source[0]][port.source[1]] if port.source else None for port in node._inputs
    }


def _describe(node: Node, values: list[Value]) -> None:
    for port, value in zip(node._outputs, values):
        shape = [-2] if value.shape is None else [n if isinstance(n, int) else -1 for n in value.shape]
        for desc in [port.desc, *(reader._inputs[index].desc for reader, index in port.readers)]:
            desc.set_shape(shape).set_origin_shape(shape)
            if value.dtype is not None:
                desc.set_data_type(data_type_of(value.dtype))


def lower(builder: tg.Builder, graph: Block, inputs: Sequence[Value], describe: bool = False) -> list[Value]:
    """The graph's outputs for these inputs. A subgraph may leave the last of them unread.

    With `describe`, the types and shapes that the builder infers go into the nodes' descriptions.
    """
    count = input_count(graph)
    if len(inputs) < count or (graph._parent is None and len(inputs) > count):
        raise InvalidArgumentError(f"graph '{graph.name}' has {count} inputs but is given {len(inputs)}")
    sink = sink_of(graph)
    if sink is None:
        return []
    values: dict[Node, list[Value]] = {}
    for node in needed(sink):
        if node.type in INPUT_TYPES:
            values[node] = [inputs[node._attrs["index"]]]
        elif node.type in PROTOTYPES:
            with builder.scope(node.name):
                values[node] = _compute(builder, node, _read(node, values), describe)
        elif node is not sink:
            values[node] = [_source(builder, node)]
        if describe and node is not sink:
            _describe(node, values[node])
    return [value for value in _read(sink, values).values() if value is not None]


def infer(graph: Block, inputs: InputTypes) -> None:
    builder = tg.Builder()
    values = [builder.input(f"input_{i}", dtype, shape) for i, (dtype, shape) in enumerate(inputs)]
    lower(builder, graph, values, describe=True)
