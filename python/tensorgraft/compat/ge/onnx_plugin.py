"""Plugins, which say in Graph Engine's operators what a custom operator of an ONNX model computes."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any

import tensorgraft as tg

from ._checks import expect, expect_list, unsupported
from ._lowering import lower
from ._plugins import load_plugins
from .es import GraphBuilder, TensorHolder
from .es._prototypes import RECORDERS
from .graph import Graph, Operator

__all__ = ["OnnxNode", "OnnxPlugin", "onnx_plugin"]

# The field and the type number of an AttributeProto, for one value and for a list.
_FIELDS = {float: (("f", 1), ("floats", 6)), int: (("i", 2), ("ints", 7)), str: (("s", 3), ("strings", 8))}
# By domain, opset and operator.
_plugins: dict[tuple[str, int, str], "OnnxPlugin"] = {}


@dataclass(frozen=True)
class OnnxNode:
    name: str
    origin_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any]


def _names(values: tuple[tg.Value | None, ...]) -> tuple[str, ...]:
    return tuple("" if value is None else value.name for value in values)


def _described(name: str, value: Any) -> dict[str, Any]:
    is_list = isinstance(value, list | tuple)
    kind = type(next(iter(value), 0) if is_list else value)
    if kind not in _FIELDS:
        unsupported(f"the attribute '{name}' in parse_operator, as it holds neither numbers nor text")
    field, number = _FIELDS[kind][is_list]
    return {"name": name, "type": number, field: value}


class OnnxPlugin:
    def __init__(self, target: str) -> None:
        self._target = target
        self._callbacks: dict[str, Callable[..., Any]] = {}

    def _bind(self, kind: str, function: Callable[..., Any]) -> Callable[..., Any]:
        if kind in self._callbacks:
            raise ValueError(f"the plugin's {kind} is already bound")
        self._callbacks[kind] = function
        return function

    parse_node = partialmethod(_bind, "parse_node")
    parse_operator = partialmethod(_bind, "parse_operator")
    decompose = partialmethod(_bind, "decompose")

    def _parsed(self, node: tg.Node) -> Operator:
        target = Operator(node.name, self._target)
        if "parse_operator" in self._callbacks:
            source = Operator(node.name, node.op_type)
            attributes = [_described(*attribute) for attribute in node.attributes.items()]
            source.set_attr("attribute", json.dumps({"attribute": attributes}))
            self._callbacks["parse_operator"](source, target)
        elif "parse_node" in self._callbacks:
            view = OnnxNode(
                node.name, node.op_type, _names(node.inputs), _names(node.outputs), node.attributes
            )
            self._callbacks["parse_node"](view, target)
        return target

    def _graph(self, node: tg.Node) -> Graph:
        operator = self._parsed(node)
        if "decompose" in self._callbacks:
            expect("what decompose gives", graph := self._callbacks["decompose"](operator), Graph)
            assert isinstance(graph, Graph)
            return graph
        if self._target not in RECORDERS:
            unsupported(f"the operator {self._target}")
        builder = GraphBuilder(node.op_type)
        results = RECORDERS[self._target](*builder.create_inputs(len(node.inputs)), **operator._attrs)
        outputs = [results] if isinstance(results, TensorHolder) else list(vars(results).values())
        return builder.build_and_reset(outputs[: len(node.outputs)])

    def _replace(self, nodes: Collection[tg.Node], match: Any, builder: tg.Builder) -> list[tg.Value] | None:
        if match.root not in nodes:  # A plugin has made it.
            return None
        if any(value is None for value in match.root.inputs):
            unsupported("a plugin for a node that leaves an input out")
        return lower(builder, self._graph(match.root), match.root.inputs)


def onnx_plugin(*, source: str, domain: str, opsets: Collection[int], target: str) -> OnnxPlugin:
    for name, value in {"source": source, "domain": domain, "target": target}.items():
        expect(name, value, str)
    expect_list("opsets", list(opsets), int)
    if not opsets or min(opsets) < 1:
        raise ValueError(f"opsets must be some positive integers but is {opsets!r}")
    keys = [(domain, opset, source) for opset in opsets]
    for key in _plugins.keys() & keys:
        raise ValueError(f"there is a plugin for {'::'.join(map(str, key))} already")
    plugin = OnnxPlugin(target)
    _plugins.update(dict.fromkeys(keys, plugin))
    return plugin


def apply_plugins(graph: tg.Graph) -> None:
    """Replaces each node that has a plugin for the model's opset."""
    load_plugins("ASCEND_CUSTOM_OPP_PATH", is_shared=True)
    if not _plugins:
        return
    listed = next(line for line in graph.text().splitlines() if line.startswith("opsets "))
    opsets, nodes = listed.removeprefix("opsets ").split(", "), set(graph.nodes())
    rules = [
        tg.Rule(
            "onnx_plugin",
            tg.pattern.op(source, domain="" if domain == "ai.onnx" else domain),
            partial(plugin._replace, nodes),
        )
        for (domain, opset, source), plugin in _plugins.items()
        if f"{domain} {opset}" in opsets
    ]
    for miss in tg.optimize(graph, rules=rules, only=["onnx_plugin"]).near_misses if rules else ():
        raise tg.InvalidArgumentError(f"the plugin for {miss.node} failed: {miss.reason}")
