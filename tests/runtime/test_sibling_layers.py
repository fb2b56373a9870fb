"""Products that run as one step with their siblings, a gate or a norm."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import random

DEPTH = 900


def layers(widths, depth=DEPTH):
    weights = [random(depth, width, seed=i) / np.float32(depth**0.5) for i, width in enumerate(widths)]
    return weights, [random(width, seed=9 + i) for i, width in enumerate(widths)]


def dense_steps(session, feeds):
    return [step for step in session.profile(feeds).steps if step.type == "Dense"]


@pytest.mark.parametrize("widths", [(64, 64, 64), (3, 130, 17), (200, 1, 65, 16, 33)])
def test_siblings_keep_their_own_epilogues(widths):
    weights, biases = layers(widths)
    b = tg.Builder("siblings")
    x = b.input("x", "float32", ["rows", DEPTH])
    b.output("y0", x @ weights[0])
    b.output("y1", tg.ops.relu(x @ weights[1] + biases[1]))
    for i in range(2, len(widths)):
        b.output(f"y{i}", (x @ weights[i] + biases[i]) * 0.5)
    session = tg.Session(b.graph, threads=3)
    for rows in (0, 1, 5, 7, 100):
        data = random(rows, DEPTH, seed=7)
        products = [np.float64(data) @ weight for weight in weights]
        expected = [products[0], np.maximum(products[1] + biases[1], 0)]
        expected += [(product + bias) / 2 for product, bias in zip(products[2:], biases[2:])]
        for actual, wanted in zip(session.run({"x": data}).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=2e-5)
    assert len(dense_steps(session, {"x": data})) == (1 if len(widths) <= 4 else 2)


def test_an_input_that_fits_no_sibling_is_named():
    weights, _ = layers((4, 4), depth=6)
    b = tg.Builder("siblings")
    x = b.input("x", "float32", [2, "depth"])
    for i, weight in enumerate(weights):
        b.output(f"y{i}", x @ weight)
    with pytest.raises(tg.Error, match="inner sizes 5 and 6 differ"):
        tg.Session(b.graph).run({"x": random(2, 5)})


@pytest.mark.parametrize("width", [5, 64, 403])
def test_swiglu(width):
    (gate, up), (_, bias) = layers((width, width))
    b = tg.Builder("swiglu")
    x = b.input("x", "float32", ["rows", DEPTH])
    opened = x @ gate
    b.output("y", opened * tg.ops.sigmoid(opened) * (x @ up + bias))
    session = tg.Session(b.graph, threads=2)
    for rows in (1, 4, 8, 50):
        data = random(rows, DEPTH, seed=7)
        wide = np.float64(data)
        expected = wide @ gate / (1 + np.exp(-wide @ gate)) * (wide @ up + bias)
        np.testing.assert_allclose(session.run({"x": data})["y"], expected, rtol=1e-5, atol=2e-5)
    assert {step.type for step in session.profile({"x": data}).steps} <= {"Dense", "(binding)"}


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("centred", "keeps_sum"), [(True, True), (True, False), (False, False)])
def test_a_norm_runs_with_the_product_before_it(centred, keeps_sum, threads):
    (weight, _), (scale, bias) = layers((200, 200))
    b = tg.Builder("normed", opset=23)
    total = b.input("x", "float32", ["rows", DEPTH]) @ weight + b.input("r", "float32", ["rows", 200])
    b.output(
        "y",
        tg.ops.layer_normalization(total, scale, bias) if centred else tg.ops.rms_normalization(total, scale),
    )
    if keeps_sum:
        b.output("total", total)
    session = tg.Session(b.graph, threads=threads)
    for rows in (0, 1, 7, 100, 333):
        feeds = {"x": random(rows, DEPTH, seed=7), "r": random(rows, 200, seed=8)}
        sums = np.float64(feeds["x"]) @ weight + feeds["r"]
        spread = sums - centred * sums.mean(-1, keepdims=True)
        expected = spread / np.sqrt((spread**2).mean(-1, keepdims=True) + 1e-5) * scale + centred * bias
        for actual, wanted in zip(session.run(feeds).values(), (expected, sums)):
            np.testing.assert_allclose(actual, wanted, atol=2e-5)
    assert {step.type for step in session.profile(feeds).steps} <= {"Dense", "(binding)"}
