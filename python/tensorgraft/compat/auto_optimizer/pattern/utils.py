"""Conditions and edits that knowledges often need."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..graph_refactor import BaseGraph, BaseNode, Initializer, Node, OnnxGraph, PlaceHolder
from ..tools.log import logger
from .pattern import MatchBase


def timing(func: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(func)
    def timed(*arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = func(*arguments, **keywords)
        logger.info("%s took %.3f s", func.__name__, time.perf_counter() - start)
        return result

    return timed


def _consumers_of_only_output(node: BaseNode, graph: BaseGraph) -> list[Node] | None:
    return (
        graph.get_next_nodes(node.outputs[0]) if isinstance(node, Node) and len(node.outputs) == 1 else None
    )


class NextNodeCount(MatchBase):
    def __init__(self, cnt: int = 1) -> None:
        self._count = cnt

    def match(self, node: BaseNode, graph: BaseGraph) -> bool:
        consumers = _consumers_of_only_output(node, graph)
        return consumers is not None and len(consumers) == self._count


class AllNextnodesAreGather(MatchBase):
    """Two or more, of one tensor and along one axis."""

    def match(self, node: BaseNode, graph: BaseGraph) -> bool:
        consumers = _consumers_of_only_output(node, graph) or []
        kinds = {(user.op_type, user.inputs[0], user.attrs.get("axis", 0)) for user in consumers}
        return len(consumers) > 1 and len(kinds) == 1 and consumers[0].op_type == "Gather"


class _InputCondition(MatchBase):
    def __init__(self, idx: int = 0) -> None:
        self._index = idx

    def _tensor(self, node: BaseNode) -> str:
        return node.inputs[self._index] if isinstance(node, Node) and self._index < len(node.inputs) else ""


class HasInputShape(_InputCondition):
    def match(self, node: BaseNode, graph: BaseGraph) -> bool:
        info = graph.get_node(self._tensor(node), PlaceHolder)
        return info is not None and bool(info.shape)


class HasInputValue(_InputCondition):
    def match(self, node: BaseNode, graph: BaseGraph) -> bool:
        return graph.get_node(self._tensor(node), Initializer) is not None


def is_lower_onnx_version(graph: OnnxGraph, limit_version: int = 13) -> bool:
    return not graph.opset_imports or graph.opset_imports[0].version < limit_version


def _insert_with_axes(
    graph: OnnxGraph, name: str, op_type: str, attrs: Mapping[str, Any], beside: tuple[str, int, str]
) -> Node:
    if attrs.get("axes") is None or graph.get_node(name) is not None:
        raise RuntimeError(f"cannot insert '{name}': it has no axes, or is there already")
    has_attribute = is_lower_onnx_version(graph, 13)
    node = graph.add_node(name, op_type, attrs=dict(attrs) if has_attribute else None)
    graph.insert_node(beside[0], node, *beside[1:])
    if not has_attribute:
        node.inputs.append(graph.add_initializer(f"{name}_axes", np.array(attrs["axes"], np.int64)).name)
    graph.update_map()
    return node


def insert_unsqueeze(
    graph: OnnxGraph, node: BaseNode, attrs: Mapping[str, Any], mode: str, refer_index: int
) -> Node:
    return _insert_with_axes(
        graph, f"Unsqueeze_before_{node.name}", "Unsqueeze", attrs, (node.name, refer_index, mode)
    )


def insert_squeeze(
    graph: OnnxGraph, node: BaseNode, attrs: Mapping[str, Any], mode: str, refer_index: int
) -> Node:
    name = f"Squeeze_{mode}_{node.name}_{refer_index}"
    return _insert_with_axes(graph, name, "Squeeze", attrs, (node.name, refer_index, mode))
