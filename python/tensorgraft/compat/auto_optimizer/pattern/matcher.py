"""Finds a pattern among a graph's elements. Its conditions are the script's own code, and look at those
elements, so the search cannot be left to the library's matcher."""

from collections.abc import Callable, Iterator

from ..graph_refactor import BaseGraph, Node
from .pattern import Pattern, PatternNode

_NodeDict = dict[str, list[Node]]


def _members(node_dict: _NodeDict) -> set[tuple[str, str]]:
    return {(place, node.name) for place, nodes in node_dict.items() for node in nodes}


class MatchResult:
    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self.node_dicts: list[_NodeDict] = []

    def add_node_dict(self, node_dict: _NodeDict) -> None:
        self.node_dicts.append(node_dict)

    def is_empty(self) -> bool:
        return not any(self.node_dicts)

    def _nodes(self) -> list[Node]:
        return [node for node_dict in self.node_dicts for nodes in node_dict.values() for node in nodes]

    def connected(self, match_result: "MatchResult") -> bool:
        mine, theirs = self._nodes(), match_result._nodes()
        return any(_feeds(a, b) or _feeds(b, a) for a in mine for b in theirs)

    def merge(self, match_result: "MatchResult") -> None:
        """A match that lies within another is dropped."""
        found = self.node_dicts + match_result.node_dicts
        members = [_members(node_dict) for node_dict in found]
        holders: dict[tuple[str, str], list[int]] = {}
        for index, own in enumerate(members):
            for member in own:
                holders.setdefault(member, []).append(index)
        self.node_dicts = [
            found[index]
            for index, own in enumerate(members)
            if own
            and not any(
                own < members[other] or (other < index and own == members[other])
                for other in holders[min(own)]
            )
        ]


def _feeds(source: Node, target: Node) -> bool:
    return any(tensor and tensor in target._inputs for tensor in source._outputs)


class Matcher:
    def __init__(self, graph: BaseGraph, pattern: Pattern) -> None:
        self._graph = graph
        self._pattern = pattern
        self._start = pattern.get_start_node()
        # The operators at each place so far, in the order in which they run. A skipped place has none.
        self._chains: dict[PatternNode, list[Node]] = {}

    def get_candidate_nodes(self) -> list[Node]:
        return [node for node in self._graph.nodes if self._start.match(node, self._graph)]

    def get_match_map(self, node: Node) -> MatchResult:
        """The first way in which the pattern fits from `node`. Chains are as long as they can be."""
        result = MatchResult(self._pattern)
        self._chains = {}
        # For each place that has been filled, and the next, the choices that are still to be tried.
        trials = [(self._start, self._chains_from(self._start, [node], self._consumers))]
        while trials:
            place, choices = trials[-1]
            self._chains.pop(place, None)
            chain = next((chain for chain in choices if self._has_its_edges(place, chain)), None)
            if chain is None:
                trials.pop()
                continue
            self._chains[place] = chain
            if trial := self._next_trial():
                trials.append(trial)
            elif all(p in self._chains or p.can_match_zero_time() for p in self._pattern.node_dict.values()):
                result.add_node_dict({p.op_name: nodes for p, nodes in self._chains.items() if nodes})
                break
        return result

    def _consumers(self, node: Node) -> list[Node]:
        return [user for tensor in node._outputs for user in self._graph.get_next_nodes(tensor)]

    def _producers(self, node: Node) -> list[Node]:
        return list(filter(None, map(self._graph.get_prev_node, node._inputs)))

    def _before(self, place: PatternNode) -> list[Node]:
        """The operators that must feed this place."""
        known = ((source, self._chains[source]) for source in place.inputs if source in self._chains)
        return [node for source, chain in known for node in chain[-1:] or self._before(source)]

    def _after(self, place: PatternNode) -> list[Node]:
        known = ((target, self._chains[target]) for target in place.outputs if target in self._chains)
        return [node for target, chain in known for node in chain[:1] or self._after(target)]

    def _has_its_edges(self, place: PatternNode, chain: list[Node]) -> bool:
        before, after = self._before(place), self._after(place)
        if not chain:
            return all(_feeds(source, target) for source in before for target in after)
        return all(_feeds(node, chain[0]) for node in before) and all(
            _feeds(chain[-1], node) for node in after
        )

    def _next_trial(self) -> tuple[PatternNode, Iterator[list[Node]]] | None:
        """An empty place beside a filled one, and what may stand there."""
        for place in self._pattern.node_dict.values():
            if place in self._chains:
                continue
            if before := self._before(place):
                return place, self._chains_from(place, self._consumers(before[0]), self._consumers)
            if after := self._after(place):
                chains = self._chains_from(place, self._producers(after[0]), self._producers)
                return place, (chain[::-1] for chain in chains)
        return None

    def _chains_from(
        self, place: PatternNode, firsts: list[Node], neighbours: Callable[[Node], list[Node]]
    ) -> Iterator[list[Node]]:
        """Each chain comes after those that extend it."""
        seen = {id(node) for chain in self._chains.values() for node in chain}
        chain: list[Node] = []
        pending = [iter(firsts)]
        while pending:
            node = next((n for n in pending[-1] if id(n) not in seen and place.match(n, self._graph)), None)
            if node is not None:
                seen.add(id(node))
                chain.append(node)
                pending.append(iter(neighbours(node) if place.can_match_more_time() else ()))
                continue
            pending.pop()
            if chain or (place.can_match_zero_time() and place is not self._start):
                yield list(chain)
            del chain[-1:]


def join_connected(results: list[MatchResult]) -> list[MatchResult]:
    """One result for each set of those that feed one another."""
    leaders = list(range(len(results)))

    def leader_of(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    makers: dict[str, list[int]] = {}
    for index, result in enumerate(results):
        for tensor in {tensor for node in result._nodes() for tensor in node._outputs if tensor}:
            makers.setdefault(tensor, []).append(index)
    for index, result in enumerate(results):
        for tensor in {tensor for node in result._nodes() for tensor in node._inputs}:
            for maker in makers.get(tensor, ()):
                leaders[leader_of(maker)] = leader_of(index)
    groups: dict[int, MatchResult] = {}
    for index, result in enumerate(results):
        groups.setdefault(leader_of(index), MatchResult(result.pattern)).node_dicts += result.node_dicts
    joined = [MatchResult(group.pattern) for group in groups.values()]
    for result, group in zip(joined, groups.values()):
        result.merge(group)
    return joined
