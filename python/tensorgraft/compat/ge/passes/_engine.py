"""Runs the registered passes, stage by stage. A pattern or a decomposition becomes one of our rules."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any

import tensorgraft as tg

from .._lowering import InputType, InputTypes, infer
from ..graph import Graph, Node
from ._mirror import DOMAIN, Mirror, Source, spelling, whole
from ._patterns import MatchResult, Pattern, PatternMatcherConfig, Translation
from ._rewriter import ends_of
from .base import DecomposePass, FusionBasePass, PassContext, PassStage, PatternFusionPass
from .bootstrap import load_pass_plugins
from .fuse_inspector import makes_cycle
from .registry import get_registered_passes


def _nodes(found: MatchResult | Node) -> list[Node]:
    return [found] if isinstance(found, Node) else found.get_matched_nodes()


def _is_closed(found: MatchResult | Node, outputs: list[Source]) -> bool:
    """Whether only its outputs and its constants are read from outside. For one output the driver decides."""
    nodes = set(_nodes(found))
    return all(
        (node, index) in outputs or all(reader in nodes for reader, _ in port.readers)
        for node in nodes
        if node.type != "Const"
        for index, port in enumerate(node._outputs)
    )


class _Sweep:
    """Offers a pass each place in a graph once, so that it may make what it matches."""

    def __init__(self, instance: Any, graph: Graph, context: PassContext) -> None:
        self._instance, self._graph, self._context = instance, graph, context
        self._originals = set(graph._nodes)
        self._offered: set[Node] = set()

    def by_rule(self, pattern: tg.pattern.Pattern, read: Callable[[Mirror, Any], Any]) -> None:
        """For parts with one output. `read` gives what the hooks are to see of a match, or None."""
        mirror = Mirror.of(self._graph)

        def replace(match: Any) -> tg.Value | None:
            found = read(mirror, match)
            if found is None or not self._originals.issuperset(_nodes(found)):
                return None
            inputs, outputs = ends_of(found)
            if outputs[0][0] in self._offered:
                return None
            self._offered.add(outputs[0][0])
            if not self._ask(self._instance.meet_requirements, found):
                return None
            return mirror.emit(self._ask(self._instance.replacement, found), inputs, outputs)[0]

        mirror.apply("ge_pass", pattern, replace)

    def by_editor(self, places: Iterable[MatchResult | Node]) -> None:
        for found in list(places):
            # An earlier replacement may have taken some of its nodes.
            if any(node not in self._graph._nodes for node in _nodes(found)):
                continue
            inputs, outputs = ends_of(found)
            if not _is_closed(found, outputs) or not self._is_acyclic(found):
                continue
            if self._ask(self._instance.meet_requirements, found):
                replacement = self._ask(self._instance.replacement, found)
                Mirror.of(self._graph).replace(replacement, inputs, outputs)

    @staticmethod
    def _is_acyclic(found: MatchResult | Node) -> bool:
        return isinstance(found, Node) or not makes_cycle({n for n in _nodes(found) if n.type != "Const"})

    def _ask(self, hook: Callable[..., Any], found: MatchResult | Node) -> Any:
        parameters = inspect.signature(hook).parameters
        if "context" in parameters:
            return hook(found, context=self._context)
        return hook(found, self._context) if len(parameters) > 1 else hook(found)


def _decompose(instance: DecomposePass, graph: Graph, context: PassContext) -> None:
    sweep = _Sweep(instance, graph, context)
    nodes = [node for node in graph._nodes if node.type in (instance.op_types or [])]
    spellings = dict.fromkeys(spelling(whole(node))[0] for node in nodes if len(node._outputs) == 1)
    if spellings:
        pattern = reduce(or_, (tg.pattern.op(op_type, domain=DOMAIN) for op_type in spellings))
        sweep.by_rule(pattern, lambda mirror, match: mirror.source(match.root.output)[0])
    sweep.by_editor(node for node in nodes if len(node._outputs) > 1)


def _fuse(instance: PatternFusionPass, graph: Graph, context: PassContext) -> None:
    config = instance.matcher_config or PatternMatcherConfig()
    for entry in instance.patterns():
        translation = Translation(entry if isinstance(entry, Pattern) else Pattern(entry), config)
        for block in [graph, *graph.get_all_subgraphs()]:
            sweep = _Sweep(instance, block, context)
            if len(translation.outputs) == 1:
                sweep.by_rule(translation.part(translation.outputs[0]), translation.result)
            else:
                sweep.by_editor(translation.search(Mirror.of(block)))


def _run(instance: FusionBasePass, graph: Graph, context: PassContext) -> None:
    if isinstance(instance, PatternFusionPass):
        _fuse(instance, graph, context)
    elif isinstance(instance, DecomposePass):
        for block in [graph, *graph.get_all_subgraphs()]:
            _decompose(instance, block, context)
    else:
        status = instance.run(graph, context)
        if status is False or (status is not True and isinstance(status, int) and status != 0):
            raise RuntimeError(context.get_error_message() or f"it returned {status}")


def run_passes(
    graph: Graph, inputs: InputTypes, options: dict[str, str], variables: Mapping[str, InputType]
) -> Graph:
    """The graph as the passes leave a copy of it."""
    load_pass_plugins()
    passes = sorted(get_registered_passes(), key=lambda entry: list(PassStage).index(entry.stage))
    graph = graph._copy() if passes else graph
    described = None
    for entry in passes:
        if described != graph._revision:
            # A pass may yet replace what cannot be inferred. If none does, lowering raises this error again.
            with suppress(tg.Error):
                infer(graph, inputs, variables)
            described = graph._revision
        try:
            _run(entry.cls(), graph, PassContext(entry.pass_name, options))
        except Exception as error:
            raise tg.InvalidArgumentError(f"pass '{entry.pass_name}' failed: {error}") from error
    return graph
