"""Graphs that run partly on the CPU and partly on the test device, which has memory of its own."""

import pickle

import numpy as np
import pytest

import tensorgraft as tg
from harness import assert_close, parse_model, random, run
from random_graphs import RandomGraph, WideGraph


def steps_of(session, feeds):
    steps = session.profile(feeds).steps
    return [(step.type, step.device) for step in steps if step.type != "(binding)"]


@pytest.mark.parametrize(("kind", "count"), [(RandomGraph, 400), (WideGraph, 40)])
def test_random_graphs(kind, count):
    split = 0
    for seed in range(count):
        source = kind(seed)
        graph = tg.load(source.model())
        session = tg.Session(graph, device="test")
        expected = run(graph, source.feeds, "reference")
        for _ in range(2):
            assert_close(list(session.run(source.feeds).values()), expected, 1e-4, 1e-4, f"seed {seed}")
        devices = {device for kind, device in steps_of(session, source.feeds) if kind != "(transfer)"}
        split += devices == {"cpu", "test"}
    assert split > count / 4


def test_a_value_stays_on_its_device_through_views_and_is_fetched_once():
    text = """g (float[3,4] x) => (y, z) {
        a = Tanh(x)  t = Transpose(a)  s = Slice(t, one, three)  b = Add(s, w)  y = Relu(b)  z = Sqrt(b) }"""
    x, w = random(3, 4), 2 + np.abs(random(2, 3))
    session = tg.Session(parse_model(text, one=np.int64([1]), three=np.int64([3]), w=w), device="test")
    b = np.tanh(x).T[1:3] + w
    assert_close(list(session.run({"x": x}).values()), [b, np.sqrt(b)])
    assert steps_of(session, {"x": x}) == [
        ("(transfer)", "test"),
        ("Tanh", "test"),
        ("Add", "test"),
        ("(transfer)", "cpu"),
        ("Relu", "cpu"),
        ("Sqrt", "cpu"),
    ]


def test_a_value_stays_on_its_device_between_segments():
    text = """g (float[4] x) => (y) {
        a = Tanh(x)  i = NonZero(x)  n = Size(i)  c = Cast<to=1>(n)  y = Add(a, c) }"""
    session, x = tg.Session(parse_model(text), device="test"), np.float32([0, 1, 2, 0])
    assert_close(session.run({"x": x})["y"], np.tanh(x) + 2)
    transfers = [step.bytes for step in session.profile({"x": x}).steps if step.type == "(transfer)"]
    assert sum(transfers) == 2 * x.nbytes


def test_a_step_that_declines_its_sizes_runs_on_the_host():
    session = tg.Session(parse_model("g (float[n] x) => (y) { y = Tanh(x) }"), device="test")
    assert steps_of(session, {"x": random(7)}) == [("Tanh", "cpu")]
    assert ("Tanh", "test") in steps_of(session, {"x": random(8)})


def test_each_back_end_fuses_its_own_nodes():
    text = "g (float[5] x) => (y) { a = Tanh(x)  b = Tanh(a)  c = Relu(b)  y = Sqrt(c) }"
    session, x = tg.Session(parse_model(text), device="test"), random(5)
    assert session.report.fired == {"two_tanhs": 1, "elementwise_chain": 1}
    assert_close(session.run({"x": x})["y"], np.sqrt(np.maximum(np.tanh(np.tanh(x)), 0)))
    assert [step for step in steps_of(session, {"x": x}) if step[0] != "(transfer)"] == [
        ("Tanh", "test"),
        ("Sqrt", "cpu"),
    ]


def test_a_pickle_keeps_the_device_and_the_skipped_passes():
    model = parse_model("g (float[5] x) => (y) { a = Tanh(x)  y = Tanh(a) }")
    session = pickle.loads(pickle.dumps(tg.Session(model, device="test", skip=["two_tanhs"])))
    assert steps_of(session, {"x": random(5)}).count(("Tanh", "test")) == 2


def test_a_device_that_cannot_be_had_is_an_error():
    model = parse_model("g (float[5] x) => (y) { y = Tanh(x) }")
    with pytest.raises(tg.InvalidArgumentError, match="there is no device 'cpus'; the nearest .*'cpu'"):
        tg.Session(model, device="cpus")
    with pytest.raises(tg.InvalidArgumentError, match="reference engine runs on the CPU"):
        tg.Session(model, device="test", engine="reference")
