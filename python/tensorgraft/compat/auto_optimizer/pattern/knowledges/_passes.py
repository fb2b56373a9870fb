"""The knowledges that come with the package are passes of `tg.optimize`."""

from collections.abc import Sequence
from typing import ClassVar

from ...graph_refactor import BaseGraph, OnnxGraph
from ..matcher import MatchResult
from ..pattern import Pattern
from .knowledge_base import KnowledgeBase


class PassKnowledge(KnowledgeBase):
    """Its one match lists the operators that its passes look at. Applying it runs them everywhere."""

    passes: Sequence[str]
    op_types: ClassVar[Sequence[str] | None] = None
    trusts_dimensions: ClassVar[bool] = False

    def __init__(self) -> None:
        super().__init__()
        self._register_apply_funcs(Pattern().add_node("operator", self.op_types), [self._run_passes])

    def match_pattern(
        self, graph: BaseGraph | None, top_ops_names: list[str] | None = None
    ) -> list[MatchResult]:
        matches = super().match_pattern(graph)
        for other in matches[1:]:
            matches[0].node_dicts += other.node_dicts
        return matches[:1]

    def _run_passes(self, graph: OnnxGraph, match_result: MatchResult) -> bool:
        return graph._apply_passes(self.passes, self.trusts_dimensions)
