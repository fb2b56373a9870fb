"""MoeGate, from the ways in which PyTorch's exporters write each published gate."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import random, run_onnxruntime
from tensorgraft import _native

CONSTANTS = {
    "bias": random(24) / 4 - f32(0.75),
    "other": random(24, seed=1),
    "grouped": ints(-1, 4, 6),
    "flat": ints(-1, 24),
    "stretch": ints(1, 4, 6),
    "last": ints(-1),
    "two": ints(2),
    "three": ints(3),
    "zero": f32(0),
    "one": f32(1),
    "no": np.False_,
    "minus_inf": f32(-np.inf),
    "tiny": f32(1e-20),
    "scale": f32(2.5),
}
BIASED = "s = Sigmoid(x) c = Add(s, bias) g = Reshape(c, grouped)"
TOP_TWO = "b, bi = TopK(g, two) strength = ReduceSum<keepdims=0>(b, last)"
MAXIMUM = "strength = ReduceMax<keepdims=0>(g, last)"
GROUPS = "gv, gi = TopK(strength, two) all = Shape(strength) some = Shape(gi)"
# Hugging Face marks the groups that stay, and DeepSeek those that go.
KEPT = """zeros = ConstantOfShape(all) ones = Expand(one, some) m = ScatterElements<axis=1>(zeros, gi, ones)
    u = Unsqueeze(m, last) e = Expand(u, stretch) r = Reshape(e, flat) t = Cast<to=9>(r) n = Not(t)
    f = Where(n, FILL, c)"""
DROPPED = """ones = Expand(one, all) t = Cast<to=9>(ones) none = Expand(no, some)
    m = ScatterElements<axis=1>(t, gi, none) u = Unsqueeze(m, last) h = Where(u, FILL, g) f = Flatten(h)"""
PICK = "v, i = TopK(f, three) p = GatherElements<axis=1>(s, i)"
WITH_EPSILON = "sum = ReduceSum(p, last) d = Add(sum, tiny) q = Div(p, d) y = Mul(q, scale)"
WITHOUT_EPSILON = "sum = ReduceSum(p, last) q = Div(p, sum) y = Mul(scale, q)"
HUGGING_FACE = f"{BIASED} {TOP_TWO} {GROUPS} {KEPT} {PICK} {WITH_EPSILON}"
MIXTRAL = "s = Softmax(x) p, i = TopK(s, two) sum = ReduceSum(p, last) y = Div(p, sum)"


def gate(body, fill="zero", outputs="y, i"):
    return graph("float[n,24] x", body.replace("FILL", fill), outputs, **CONSTANTS)


FEEDS = {"x": random(60, 24)}


@pytest.mark.parametrize("fill", ["zero", "minus_inf"])
@pytest.mark.parametrize(
    "body",
    [
        HUGGING_FACE,
        f"{BIASED} {TOP_TWO} {GROUPS} {DROPPED} {PICK} {WITHOUT_EPSILON}",
        f"s = Softmax(x) g = Reshape(s, grouped) {MAXIMUM} {GROUPS} {DROPPED} {PICK} y = Mul(p, scale)",
        f"s = Sigmoid(x) f = Add(bias, s) {PICK} y = Identity(p)",
        MIXTRAL,
    ],
)
def test_spellings(body, fill):
    check_rewrite(gate(body, fill), "MoeGate", feeds=FEEDS)


def test_the_feeds_tell_the_two_fills_apart():
    with_zero, with_infinity = (run_onnxruntime(gate(HUGGING_FACE, x), FEEDS) for x in ("zero", "minus_inf"))
    assert (with_zero[1] != with_infinity[1]).any()


def test_the_lower_index_wins_a_tie():
    expected = [np.full((1, 2), 0.5, f32), ints(0, 1)[None]]
    check_rewrite(gate(MIXTRAL), "MoeGate", feeds={"x": np.zeros((1, 24), f32)}, expected=expected)


def test_the_product_keeps_the_sigmoid():
    model = graph(
        "float[n,8] a",
        f"x = MatMul(a, w) {HUGGING_FACE}".replace("FILL", "zero"),
        "y, i",
        w=random(8, 24),
        **CONSTANTS,
    )
    assert _native._rewrite(model)["operators"] == {"Dense": 1, "MoeGate": 1}


def test_values_that_are_read_elsewhere_stay():
    check_rewrite(gate(HUGGING_FACE, outputs="y, i, p"), "MoeGate Sigmoid GatherElements", feeds=FEEDS)


def test_weights_from_other_scores_are_not_the_gates():
    model = gate(HUGGING_FACE.replace("(s, i)", "(x, i)"))
    check_rewrite(
        model, "Sigmoid Add MoeGate GatherElements ReduceSum Add Div Mul", feeds=FEEDS, tolerance=1e-3
    )


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("TopK(g, two)", "TopK(g, three)", "best maximum or top-two sum"),
        ("TopK(g, two)", "TopK<largest=0>(g, two)", "best maximum or top-two sum"),
        ("n = Not(t)", "n = Identity(t)", "best maximum or top-two sum"),
        ("f = Where(n, FILL, c)", "f = Where(n, FILL, s)", "best maximum or top-two sum"),
        (
            "Unsqueeze(m, last) e = Expand(u, stretch)",
            "Unsqueeze(m, axis) e = Expand(u, across)",
            "best maximum",
        ),
        ("p = GatherElements<axis=1>(s, i)", "p = Identity(v)", "after the groups are filled"),
    ],
)
def test_near_misses(old, new, reason):
    body = "axis = Constant<value_ints=[1]>() across = Constant<value_ints=[1,6,4]>() " + HUGGING_FACE
    result = _native._rewrite(gate(body.replace(old, new)))
    assert "MoeGate" not in result["operators"]
    assert any(name == "moe_gate" and reason in text for name, _, text in result["near_misses"])


def test_a_classifier_is_left_alone():
    check_rewrite(gate("s = Softmax(x) y, i = TopK(s, three)"), "Softmax TopK", feeds=FEEDS)
