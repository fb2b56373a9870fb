"""A timeout and Ctrl-C stop work in the middle of one step, and while a model compiles.

Nothing is checked after a run's last step, so in a model of one node only a check within it can raise.
"""

import numpy as np
import pytest

import tensorgraft as tg
from endless import BRIEF, counting_model, signals_calling, stopped_by_a_signal
from harness import ENGINES, assert_close, op_model, parse_model, random

engines = pytest.mark.parametrize("engine", ENGINES)
M = 10**6


def noise(*shape):
    return np.resize(random(100_003), shape)


def ones(*shape):
    return np.ones(shape, np.uint8)


# The inputs and attributes of a node whose work is one item of a parallel loop, or has no such loop.
LONG_STEPS = {
    "Unique": lambda: ([noise(2 * M)], {}),
    "TopK": lambda: ([noise(2 * M), np.array([M])], {"outputs": 2}),
    "NonMaxSuppression": lambda: (
        [noise(1, 50_000, 4), noise(1, 1, 50_000), np.array([M]), np.float32([1])],
        {},
    ),
    "DFT": lambda: ([noise(1, 1_000_003, 2)], {}),
    "RNN": lambda: ([noise(50_000, 1, 1), noise(1, 512, 1), noise(1, 512, 512)], {"hidden_size": 512}),
    "Det": lambda: ([noise(1500, 1500)], {}),
    "Einsum": lambda: ([noise(1000, 1000)] * 2, {"equation": "ii,jk->"}),
    "ConvTranspose": lambda: ([noise(1, 1, M), noise(1, 1, 20_000)], {}),
    "ConvInteger": lambda: ([ones(1, 1, M), ones(1, 1, 50_000)], {}),
    "MaxPool": lambda: ([noise(1, 1, M)], {"kernel_shape": [M // 2]}),
    "LRN": lambda: ([noise(1, 20_000, 100)], {"size": 20_000}),
    "Multinomial": lambda: ([noise(1, 1000)], {"sample_size": 10 * M}),
    "Pad": lambda: ([noise(10), np.array([0, 50 * M])], {"mode": "reflect"}),
    "Cast": lambda: ([noise(3 * M)], {"to": 8}),
    "RegexFullMatch": lambda: ([np.array([f"{3**200_000:b}"], object)], {"pattern": ".*1.{600}"}),
}


def session_and_feeds(op, inputs, options, **session_options):
    model, feeds = op_model(op, inputs, **options)
    return tg.Session(model, **session_options), feeds


@engines
@pytest.mark.parametrize("op", LONG_STEPS)
def test_a_timeout_ends_a_step(op, engine):
    session, feeds = session_and_feeds(op, *LONG_STEPS[op](), engine=engine, threads=2)
    with pytest.raises(tg.TimeLimitError):
        session.run(feeds, timeout=0.02)


def endless_step():
    """It would take hours, so a test that cannot stop it does not pass."""
    return [noise(1, 2, 4 * M)], {"kernel_shape": [2 * M], "p": 3}


@engines
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_step(engine, threads):
    session, feeds = session_and_feeds("LpPool", *endless_step(), engine=engine, threads=threads)
    with stopped_by_a_signal():
        session.run(feeds)


def test_ctrl_c_ends_a_comparison():
    inputs, options = endless_step()
    model, feeds = op_model("LpPool", inputs, **options)
    with stopped_by_a_signal():
        tg.compare(model, model, feeds=feeds)


def test_a_timeout_ends_the_compiling_for_new_outputs():
    text = """g (float[1] x) => (y) {
        y = Neg(x)  sorted = Unique(table)  least = ReduceMin(sorted)  z = Add(x, least) }"""
    table = noise(M // 2)
    session = tg.Session(parse_model(text, table=table))
    feeds = {"x": np.float32([1])}
    with pytest.raises(tg.TimeLimitError):
        session.run(feeds, ["z"], timeout=0.005)
    # The folding that was stopped has left no worse program behind.
    assert session.run(feeds, ["z"], memory_limit=1000)["z"] == 1 + table.min()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_handler_may_run_a_model_in_the_middle_of_a_step(threads):
    """Both runs use the thread's scratch memory, and the limit is on the outer one alone."""
    product = tg.Session(
        parse_model("g (float[n, m] a, float[m, k] b) => (y) { y = MatMul(a, b) }"), threads=threads
    )
    counter = tg.Session(counting_model())
    a, b, small = noise(2000, 2000), noise(2000, 2000), random(100, 100)
    expected = product.run({"a": a, "b": b})["y"]
    inner = []

    def handler():
        inner.append(product.run({"a": small, "b": small})["y"])
        assert counter.run(BRIEF)["total"] == 3

    with signals_calling(handler):
        while len(inner) < 4:
            actual = product.run({"a": a, "b": b}, memory_limit=expected.nbytes + 1000)["y"]
            np.testing.assert_array_equal(actual, expected)
    assert_close(inner[0], small @ small, atol=1e-4)
