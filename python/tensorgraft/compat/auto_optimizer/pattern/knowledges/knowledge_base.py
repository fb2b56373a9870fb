"""A knowledge is a list of patterns, each with the functions that edit what it finds."""

from collections.abc import Callable

from ...graph_refactor import BaseGraph, OnnxGraph
from ..matcher import Matcher, MatchResult, join_connected
from ..pattern import Pattern

ApplyFunc = Callable[[OnnxGraph, MatchResult], bool]
ApplyFuncs = list[ApplyFunc]


class KnowledgeBase:
    """It steps through its patterns and each one's functions. Until it has stepped, it uses the first."""

    def __init__(self) -> None:
        self._pattern_apply_dict: dict[Pattern, ApplyFuncs] = {}
        self.reset()

    def _register_apply_funcs(self, pattern: Pattern, apply_funcs: ApplyFuncs) -> bool:
        if not (
            isinstance(pattern, Pattern) and isinstance(apply_funcs, list) and all(map(callable, apply_funcs))
        ):
            return False
        self._pattern_apply_dict.setdefault(pattern, []).extend(apply_funcs)
        return True

    def reset(self) -> None:
        self._pattern_idx = self._apply_idx = -1

    def _current_pattern(self) -> Pattern | None:
        return list(self._pattern_apply_dict)[max(self._pattern_idx, 0)] if self._pattern_apply_dict else None

    def _current_functions(self) -> ApplyFuncs:
        pattern = self._current_pattern()
        return [] if pattern is None else self._pattern_apply_dict[pattern]

    def has_next_pattern(self) -> bool:
        return self._pattern_idx + 1 < len(self._pattern_apply_dict)

    def next_pattern(self) -> Pattern | None:
        if not self.has_next_pattern():
            return None
        self._pattern_idx += 1
        self._apply_idx = -1
        return self._current_pattern()

    def has_next_apply(self) -> bool:
        return self._apply_idx + 1 < len(self._current_functions())

    def next_apply(self) -> None:
        self.set_apply_id(self._apply_idx + 1)

    def get_apply_ids(self) -> list[int]:
        return list(range(len(self._current_functions())))

    def set_apply_id(self, apply_id: int) -> bool:
        is_known = apply_id in self.get_apply_ids()
        if is_known:
            self._apply_idx = apply_id
        return is_known

    def pre_process(self, graph: OnnxGraph) -> bool:
        """Returning False keeps the knowledge from being applied."""
        return True

    def post_process(self, graph: OnnxGraph) -> bool:
        """Returning False makes it count as failed."""
        return True

    def match_pattern(
        self, graph: BaseGraph | None, top_ops_names: list[str] | None = None
    ) -> list[MatchResult]:
        pattern = self._current_pattern()
        return [] if graph is None or pattern is None else self.search_subgraph(graph, pattern)

    def search_subgraph(self, graph: BaseGraph, pattern: Pattern) -> list[MatchResult]:
        matcher = Matcher(graph, pattern)
        found = map(matcher.get_match_map, matcher.get_candidate_nodes())
        results = [result for result in found if not result.is_empty()]
        return join_connected(results) if pattern.can_match_more() else results

    def apply(self, graph: OnnxGraph | None, match_result: MatchResult | None) -> bool:
        functions = self._current_functions()
        if graph is None or match_result is None or not match_result.node_dicts or not functions:
            return False
        return functions[max(self._apply_idx, 0)](graph, match_result)
