"""Turns the function that computes an operator into the one that scripts call, which records a node."""

import functools
from collections.abc import Callable
from dataclasses import make_dataclass
from typing import Any, get_args, get_origin

from tensorgraft import Value

from .._checks import expect
from .._lowering import PROTOTYPES, Prototype, Subgraph
from ..graph import Graph
from .graph_builder import GraphBuilder, TensorHolder

# The function that scripts call for each operator.
RECORDERS: dict[str, Callable[..., Any]] = {}


def _flattened(arguments: dict[str, Any], prototype: Prototype, one: type) -> dict[str, Any]:
    """The inputs or the subgraphs by port. Those of a list are numbered."""
    ports = {}
    for name in prototype.named(one, one | None, list[one]):  # type: ignore[valid-type]
        if name in prototype.named(one, one | None):
            ports[name] = arguments[name]
        else:
            expect(name, arguments[name], list)
            ports |= {f"{name}{i}": item for i, item in enumerate(arguments[name])}
    return ports


def _attribute(name: str, value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is list:
        expect(name, value, list)
        return [_attribute(f"each item of {name}", item, get_args(annotation)[0]) for item in value]
    expect(name, value, *{float: (float, int), bool: (bool, int)}.get(annotation, (annotation,)))
    return float(value) if annotation is float else value


def _owner(op_type: str, prototype: Prototype, inputs: dict[str, Any]) -> GraphBuilder:
    if len(prototype.named(Value, Value | None, list[Value])) == 1:
        for name, operand in inputs.items():
            expect(name, operand, TensorHolder)
    for operand in inputs.values():
        if isinstance(operand, TensorHolder):
            return operand.get_owner_builder()
    raise ValueError(f"{op_type} needs a TensorHolder among its inputs, to know its builder")


def _record(op_type: str, prototype: Prototype, arguments: dict[str, Any]) -> list[TensorHolder]:
    parameters = prototype.signature.parameters
    attrs = {
        name: _attribute(name, arguments[name], parameters[name].annotation) for name in prototype.attributes
    }
    outputs = list(prototype.outputs)
    for name in prototype.named(int):
        expect(name, arguments[name], int)
        if arguments[name] < 0:
            raise ValueError(f"{name} cannot be {arguments[name]}")
        outputs = [f"{outputs[0]}{i}" for i in range(arguments[name])]
    inputs = _flattened(arguments, prototype, Value)
    builder = _owner(op_type, prototype, inputs)
    bodies: dict[str, Graph] = _flattened(arguments, prototype, Subgraph)
    for body in bodies.values():
        builder._open_graph()._check_free(body)
    if len(set(bodies.values())) < len(bodies):
        raise RuntimeError(f"each subgraph of {op_type} must be a Graph of its own")

    # Every operand is checked before any constant is made, so that a refused call leaves no nodes.
    absent = [name for name in prototype.named(Value | None) if inputs[name] is None]
    checked = {
        name: builder._check_operand(operand) for name, operand in inputs.items() if name not in absent
    }
    operands = {name: builder._operand(checked[name]) if name in checked else None for name in inputs}
    results = builder._add_node(op_type, operands, outputs, attrs)
    next(reversed(builder._graph._nodes))._bodies = bodies
    for body in bodies.values():
        builder._graph._adopt(body)
    return results


def operator(*outputs: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`outputs` are the names of the operator's outputs; "y" if none are given."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        op_type = function.__name__
        prototype = PROTOTYPES[op_type] = Prototype(function, outputs or ("y",))
        fields = make_dataclass(f"{op_type}Output", outputs) if len(outputs) > 1 else None

        @functools.wraps(function)
        def record(*positional: Any, **keywords: Any) -> Any:
            bound = prototype.signature.bind(*positional, **keywords)
            bound.apply_defaults()
            results = _record(op_type, prototype, bound.arguments)
            return results if prototype.named(int) else fields(*results) if fields else results[0]

        RECORDERS[op_type] = record
        return record

    return decorate
