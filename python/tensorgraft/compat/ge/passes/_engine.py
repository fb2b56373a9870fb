"""Runs the registered passes, stage by stage."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import tensorgraft as tg

from .._lowering import InputTypes, infer
from ..graph import Graph, Node
from ._patterns import MatchResult, Pattern, PatternMatcherConfig, find_matches
from ._rewriter import boundary_of, splice
from .base import DecomposePass, FusionBasePass, PassContext, PassStage, PatternFusionPass
from .registry import get_registered_passes, load_pass_plugins


def _call(hook: Callable[..., Any], subject: MatchResult | Node, context: PassContext) -> Any:
    parameters = inspect.signature(hook).parameters
    if "context" in parameters:
        return hook(subject, context=context)
    return hook(subject, context) if len(parameters) > 1 else hook(subject)


def _candidates(instance: PatternFusionPass | DecomposePass, graph: Graph) -> Iterator[MatchResult | Node]:
    """Each pattern is looked for once, so a pass may make what it matches."""
    if isinstance(instance, DecomposePass):
        yield from [node for node in graph.get_all_nodes() if node.type in (instance.op_types or [])]
        return
    for entry in instance.patterns():
        pattern = entry if isinstance(entry, Pattern) else Pattern(entry)
        for block in [graph, *graph.get_all_subgraphs()]:
            yield from find_matches(block, pattern, instance.matcher_config or PatternMatcherConfig())


def _run(instance: FusionBasePass, graph: Graph, context: PassContext) -> None:
    if not isinstance(instance, PatternFusionPass | DecomposePass):
        status = instance.run(graph, context)
        if status is False or (status is not True and isinstance(status, int) and status != 0):
            raise RuntimeError(context.get_error_message() or f"it returned {status}")
        return
    for found in _candidates(instance, graph):
        # An earlier replacement may have taken some of its nodes.
        nodes = [found] if isinstance(found, Node) else found.get_matched_nodes()
        if any(node not in node._graph._nodes for node in nodes):
            continue
        boundary = boundary_of(found)
        if not boundary._obstacle() and _call(instance.meet_requirements, found, context):
            splice(boundary, _call(instance.replacement, found, context))


def run_passes(graph: Graph, inputs: InputTypes, options: dict[str, str]) -> Graph:
    """The graph as the passes leave a copy of it."""
    load_pass_plugins()
    passes = sorted(get_registered_passes(), key=lambda entry: list(PassStage).index(entry.stage))
    graph = graph._copy() if passes else graph
    described = None
    for entry in passes:
        if described != graph._revision:
            # A pass may yet replace what cannot be inferred. If none does, lowering raises this error again.
            with suppress(tg.Error):
                infer(graph, inputs)
            described = graph._revision
        try:
            _run(entry.cls(), graph, PassContext(entry.pass_name, options))
        except Exception as error:
            raise tg.InvalidArgumentError(f"pass '{entry.pass_name}' failed: {error}") from error
    return graph
