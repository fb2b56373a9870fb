"""Finding by a pattern of tensorgraft.pattern."""

import gc

import pytest

import tensorgraft as tg
from harness import parse_model
from tensorgraft import pattern

OPERAND = pattern.any()
HALF = OPERAND * 0.5


def halves():
    return tg.load(
        parse_model("""g (float[4] x, bool flag) => (float[4] y, float[4] z) {
        half = Constant<value = float {0.5}>()
        third = Constant<value = float {0.33}>()
        a = Mul(half, x) b = Mul(a, third) z = Tanh(a)
        y = If(flag) <
            then_branch = yes () => (float[4] t) { c = Mul(b, half) t = Tanh(c) },
            else_branch = no () => (float[4] e) { e = Neg(b) }>
    }""")
    )


def test_it_finds_at_any_depth_through_constant_nodes_and_changes_nothing():
    graph = halves()
    before = str(graph)
    found = graph.find(HALF)
    assert [(each.root.output.name, each[OPERAND].name) for each in found] == [("a", "x"), ("c", "b")]
    assert found[1][OPERAND] == graph.value("b")
    assert str(graph) == before


def test_a_constant_part_is_the_graph_s_own_value():
    graph, factor = halves(), pattern.scalar()
    assert [each[factor] for each in graph.find(OPERAND * factor)] == [
        graph.value(name) for name in ("half", "third", "half")
    ]


def test_other_users_need_a_shared_part():
    graph = halves()
    assert [each.root.output.name for each in graph.find(pattern.op("Tanh", HALF))] == ["t"]
    assert [each.root.output.name for each in graph.find(pattern.op("Tanh", HALF.shared()))] == ["z", "t"]


def test_an_alternative_that_was_not_taken():
    other = pattern.op("Sigmoid")
    (found,) = halves().find(other | pattern.op("Neg", OPERAND))
    gc.collect()
    assert (OPERAND in found, other in found, found[OPERAND].name) == (True, False, "b")
    with pytest.raises(tg.InvalidArgumentError, match="not a part of this match"):
        found[other]


def test_editing_what_was_found():
    graph = halves()
    found = graph.find(HALF)
    for each in found:
        graph.replace(each[HALF], each[OPERAND])
    graph.prune()
    assert graph.find(HALF) == []
    with pytest.raises(tg.InvalidArgumentError, match="stale"):
        _ = found[0][HALF].shape
