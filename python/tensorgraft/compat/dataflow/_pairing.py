"""Chooses how a node pairs the messages at its inputs."""

import dataclasses
from collections.abc import Sequence

from tensorgraft.flow import Port
from tensorgraft.flow._options import Join, Options
from tensorgraft.flow._wiring import FEED


def _origins(port: Port) -> set[tuple[int, int]]:
    """The ports, itself among them, whose transactions its messages still belong to."""
    found = set()
    waiting = [port]
    while waiting:
        each = waiting.pop()
        if (each._stage, each._output) in found:
            continue
        found.add((each._stage, each._output))
        if each._stage != FEED:
            node = each._wiring.nodes[each._stage]
            zips = node.options.join == Join.IN_ORDER and len(node.inputs) > 1
            if not (zips or node.options.merge or node.options.pulls):
                waiting += node.inputs
    return found


def with_pairing(options: Options, ports: Sequence[Port]) -> Options:
    """Inputs that have a source in common are paired by transaction. Others may be fed apart, or batched."""
    if len(ports) == 1 or options.pulls:
        return dataclasses.replace(options, pairs_by_origin=len(ports) == 1)
    origins = [_origins(port) for port in ports]
    stages = set.intersection(*({stage for stage, _ in each} for each in origins)) - {FEED}
    is_related = bool(stages or set.intersection(*origins))
    # A node emits to each of its outputs on its own, so those are related only by the transaction.
    read = [{origin for origin in each if origin[0] in stages} for each in origins]
    by_origin = is_related and all(each == read[0] for each in read)
    join = Join.BY_REQUEST if is_related and options.join == Join.IN_ORDER else options.join
    return dataclasses.replace(options, join=join, pairs_by_origin=by_origin)
