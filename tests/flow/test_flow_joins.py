"""Joins, against what nested loops give."""

import random

import pytest
from flow_deadline import deadline  # noqa: F401

from tensorgraft import flow
from tensorgraft.flow import NOTHING


@flow.stage
def below(count):
    yield from range(count)


@flow.stage
def together(*items):
    return items


def only(test, **options):
    return flow.stage(lambda item: item if test(item) else NOTHING, **options)


def run(wire, requests, **options):
    with flow.Pipeline(wire, **options) as pipeline:
        return list(pipeline.map(requests, return_errors=True))


def test_a_filtered_branch_meets_the_items_that_it_came_from():
    def wire(count):
        each = below(count)
        return together(count, each, only(lambda x: x % 200 == 1)(each))

    assert run(wire, [500, 1, 3]) == [(500, 1, 1), (500, 201, 201), (500, 401, 401), (3, 1, 1)]


def test_what_is_yielded_together_stays_together():
    @flow.stage(outputs=2)
    def split(count):
        for index in range(count):
            yield index, NOTHING if index == 1 else -index

    def wire(count):
        left, right = split(count)
        return together(only(lambda x: x != 2)(left), right)

    assert run(wire, [5]) == [(0, 0), (3, -3), (4, -4)]


def test_outputs_have_a_gap_where_an_item_was_filtered():
    def wire(count):
        each = below(count)
        return each, only(lambda x: x % 2)(each)

    assert run(wire, [3]) == [(0, NOTHING), (1, 1), (2, NOTHING)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_outputs_of_which_one_descends_from_both_others(order):
    def wire(count):
        each, size = below(count), only(bool)(only(bool)(count))
        ports = each, size, only(lambda pair: pair[0] == 1)(together(each, size))
        return tuple(ports[index] for index in order)

    rows = [tuple(row[order.index(index)] for index in range(3)) for row in run(wire, [1, 3])]
    assert rows == [(0, 1, NOTHING), (0, NOTHING, NOTHING), (1, 3, (1, 3)), (2, NOTHING, NOTHING)]


def test_outputs_that_are_related_at_two_depths():
    def wire(count):
        size = only(bool)(only(bool)(only(bool)(count)))
        outer = below(count)
        inner = flow.stage(lambda x: ((x, index) for index in range(x)))(outer)
        return inner, together(outer, size), only(lambda pair: pair[0] == (2, 1))(together(inner, size))

    assert run(wire, [3]) == [
        (NOTHING, (0, 3), NOTHING),
        ((1, 0), (1, 3), NOTHING),
        ((2, 0), NOTHING, NOTHING),
        ((2, 1), (2, 3), ((2, 1), 3)),
    ]


def random_graph(generator):
    """Stages as (kind, inputs, seed), where port 0 is the request. Every item is a dict of its ancestry.

    Each generator reads the one before, so that no join has to zip unrelated items.
    """
    stages, deepest = [], 0
    for port in range(1, generator.randint(4, 9)):
        kind = generator.choice(["many", "filter", "filter", "batch", "join", "join"])
        inputs = [generator.randrange(port) for _ in range(generator.randint(2, 3) if kind == "join" else 1)]
        if kind == "many":
            inputs, deepest = [deepest], port
        stages.append((kind, inputs, generator.random()))
    unread = [port for port in range(len(stages) + 1) if not any(port in inputs for _, inputs, _ in stages)]
    return [*stages, ("join", unread, 0)]


def outcomes(kind, seed, *items):
    merged = {key: value for item in items for key, value in item.items()}
    chance = random.Random(repr((seed, sorted(merged.items()))))
    if any(merged[key] != value for item in items for key, value in item.items()):
        return [{"mismatched": items}]
    if kind == "many":
        return [{**merged, seed: index} for index in range(chance.choice([0, 1, 2, 7]))]
    return [] if kind == "filter" and chance.random() < 0.3 else [merged]


def by_loops(stages, request):
    ports = [[request]]
    for kind, inputs, seed in stages:
        rows = [{}]
        for port in inputs:
            rows = [
                a | b for a in rows for b in ports[port] if all(a[k] == b[k] for k in a.keys() & b.keys())
            ]
        ports.append([item for row in rows for item in outcomes(kind, seed, row)])
    return ports[-1]


def check_random_graph(seed):
    generator = random.Random(seed)
    stages = random_graph(generator)

    def stage_of(kind, seed):
        options = {"replicas": generator.randint(1, 3), "capacity": generator.choice([1, 2, 64])}
        if kind == "batch":
            return flow.stage(lambda items: items, batch=3, **options)
        return flow.stage(lambda *items: (item for item in outcomes(kind, seed, *items)), **options)

    def wire(request):
        ports = [request]
        for kind, inputs, seed in stages:
            ports.append(stage_of(kind, seed)(*(ports[port] for port in inputs)))
        return ports[-1]

    requests = [{-1: index} for index in range(8)]
    assert run(wire, requests) == [item for request in requests for item in by_loops(stages, request)], seed


def test_random_graphs():
    for seed in range(150, 210):
        check_random_graph(seed)
