"""Tells a whole-graph pass whether nodes can become one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import tensorgraft as tg

from .._checks import expect
from ..graph import Graph, Node
from ._mirror import DOMAIN, Mirror, whole
from .base import PassContext


@dataclass(frozen=True)
class FuseCheckResult:
    ok: bool
    reason: str = ""


def makes_cycle(nodes: Collection[Node]) -> bool:
    """Tries it: the editor refuses to connect a node that reads all their inputs to its own inputs."""
    graph = next(iter(nodes))._graph
    assert isinstance(graph, Graph)
    mirror = Mirror.of(graph)
    inputs = [port.source for node in nodes for port in node._inputs if port.source]
    operands = [mirror.value(source).producer for source in inputs if source[0] not in nodes]
    members = [mirror.value(whole(node)).producer for node in nodes]
    trial = mirror.graph.copy()
    copies: dict[tg.Node | None, tg.Node] = dict(zip(mirror.graph.nodes(), trial.nodes()))
    fused = trial.add_node("fused", [copies[operand].output for operand in operands], domain=DOMAIN)
    try:
        for member in members:
            trial.replace(copies[member].output, fused.output)
    except tg.InvalidArgumentError:
        return True
    return False


def can_fuse(nodes: Iterable[Node]) -> FuseCheckResult:
    members = set(nodes)
    for node in members:
        expect("each of nodes", node, Node)
    labels = {node._attrs["_user_stream_label"] for node in members if node.has_attr("_user_stream_label")}
    if not members:
        return FuseCheckResult(False, "the list of nodes is empty")
    if len({node._graph for node in members}) > 1:
        return FuseCheckResult(False, "the nodes are of different graphs")
    if len(labels) > 1:
        return FuseCheckResult(False, f"the nodes are on different streams: {', '.join(sorted(labels))}")
    if makes_cycle(members):
        return FuseCheckResult(False, "a path leaves the nodes and comes back, so fusing them makes a cycle")
    return FuseCheckResult(True)


def report_fuse(nodes_before: Iterable[Node], nodes_after: Iterable[Node], context: PassContext) -> None:
    """Graph Engine adds them to its statistics, of which there are none here."""
    expect("context", context, PassContext)
