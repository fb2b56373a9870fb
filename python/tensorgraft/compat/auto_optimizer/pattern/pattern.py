"""A small graph of named places, each of which says what operators may stand there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from ..graph_refactor import BaseGraph, BaseNode


class MatchPattern(Enum):
    MATCH_ONCE = 1
    MATCH_ONCE_OR_MORE = 2
    MATCH_ZERO_OR_MORE = 3


MATCH_PATTERN = MatchPattern  # Its name in 2022, which the original's manual still uses.


class MatchBase:
    """A condition on an operator."""

    def match(self, node: BaseNode, graph: BaseGraph) -> bool:
        return False


@dataclass(eq=False)
class PatternNode:
    op_name: str
    op_types: Sequence[str] | None
    op_matchs: Sequence[MatchBase] | None = None
    inputs: list["PatternNode"] = field(default_factory=list, repr=False)
    outputs: list["PatternNode"] = field(default_factory=list, repr=False)
    repetition: MatchPattern = MatchPattern.MATCH_ONCE

    def match(self, node: BaseNode | None, graph: BaseGraph) -> bool:
        if node is None or (self.op_types and node.op_type not in self.op_types):
            return False
        return all(condition.match(node, graph) for condition in self.op_matchs or ())

    def set_match_pattern(self, match_pattern: MatchPattern) -> None:
        self.repetition = MatchPattern(match_pattern)

    def can_match_more_time(self) -> bool:
        return self.repetition is not MatchPattern.MATCH_ONCE

    def can_match_zero_time(self) -> bool:
        return self.repetition is MatchPattern.MATCH_ZERO_OR_MORE


class Pattern:
    def __init__(self) -> None:
        self.node_dict: dict[str, PatternNode] = {}
        self._repetition = MatchPattern.MATCH_ONCE

    @property
    def inputs(self) -> list[PatternNode]:
        return [node for node in self.node_dict.values() if not node.inputs]

    @property
    def outputs(self) -> list[PatternNode]:
        return [node for node in self.node_dict.values() if not node.outputs]

    def _named(self, name: str) -> PatternNode:
        if name not in self.node_dict:
            raise RuntimeError(f"the pattern has no operator named '{name}'")
        return self.node_dict[name]

    def add_node(
        self, op_name: str, op_types: Sequence[str] | None, op_matchs: Sequence[MatchBase] | None = None
    ) -> "Pattern":
        """With no `op_types`, any operator will do."""
        if op_name in self.node_dict:
            raise RuntimeError(f"the pattern already has an operator named '{op_name}'")
        types = [op_types] if isinstance(op_types, str) else op_types
        conditions = [each() if isinstance(each, type) else each for each in op_matchs or ()]
        self.node_dict[op_name] = PatternNode(op_name, types, conditions)
        return self

    def add_edge(self, op_name: str, next_op_name: str) -> "Pattern":
        source, target = self._named(op_name), self._named(next_op_name)
        source.outputs.append(target)
        target.inputs.append(source)
        return self

    def set_node_loop(self, op_name: str, match_pattern: MatchPattern) -> "Pattern":
        """Lets a chain of operators stand in that place."""
        self._named(op_name).set_match_pattern(match_pattern)
        return self

    def set_loop(self, match_pattern: MatchPattern) -> "Pattern":
        """Lets matches that feed one another count as one result."""
        self._repetition = MatchPattern(match_pattern)
        return self

    def can_match_more(self) -> bool:
        return self._repetition is not MatchPattern.MATCH_ONCE

    def get_start_node(self) -> PatternNode:
        """Where a search begins: the only first node, the only last one, or else one where branches meet."""
        if not self.inputs:
            raise RuntimeError("the pattern has no first node: it is empty, or its edges form a cycle")
        for ends in (self.inputs, self.outputs):
            if len(ends) == 1:
                return ends[0]
        for node in self.node_dict.values():
            if len(node.inputs) > 1:
                return node
        raise RuntimeError("the pattern's nodes are not all connected; add the missing edges")
