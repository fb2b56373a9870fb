"""Whole graphs on the device: random ones, and those that mix in work for the CPU."""

import numpy as np
import pytest
from on_device import DEVICE, check_on_device, work_of

import tensorgraft as tg
from harness import assert_close, parse_model, random, run
from random_graphs import RandomGraph, WideGraph


@pytest.mark.parametrize(("kind", "count"), [(RandomGraph, 60), (WideGraph, 8)])
def test_random_graphs(kind, count):
    flops = {"cpu": 0, DEVICE: 0}
    for seed in range(count):
        source = kind(seed)
        graph = tg.load(source.model())
        session = tg.Session(graph, device=DEVICE)
        expected = run(graph, source.feeds, "reference")
        for _ in range(2):
            assert_close(list(session.run(source.feeds).values()), expected, 1e-4, 1e-4, f"seed {seed}")
        for step in session.profile(source.feeds).steps:
            flops[step.device] += step.flops
    assert flops["cpu"] == 0 < flops[DEVICE]


def test_a_chain_of_several_types_is_one_kernel():
    text = """g (float[9,40] x) => (y) {
        t = Tanh(x)  big = Greater(t, half)  s = Mul(t, w)  h = Cast<to=10>(s)  f = Cast<to=1>(h)
        y = Where(big, f, t) }"""
    feeds = {"x": random(9, 40)}
    model = parse_model(text, half=np.float32(0.5), w=random(40))
    session = check_on_device(model, feeds, tolerance=1e-3)
    assert work_of(session, feeds) == [("Where", DEVICE)]


def test_a_product_is_rounded_before_the_next_link_adds_to_it():
    model = parse_model("g (float[64] x, float[64] z) => (y) { p = Mul(x, x)  y = Sub(p, z) }")
    x = random(64)
    check_on_device(model, {"x": x, "z": x * x}, [np.zeros(64, np.float32)], tolerance=0)


def test_an_operator_without_a_kernel_runs_on_the_cpu_between_the_others():
    model = parse_model("g (float[3,5,5] x) => (y) { a = Tanh(x)  d = Det(a)  y = Exp(d) }")
    session, x = tg.Session(model, device=DEVICE), random(3, 5, 5)
    assert_close(session.run({"x": x})["y"], np.exp(np.linalg.det(np.tanh(x))), 1e-4, 1e-4)
    assert work_of(session, {"x": x}) == [("Tanh", DEVICE), ("Det", "cpu"), ("Exp", DEVICE)]


def test_a_copy_that_a_view_needs_is_shown_on_the_device():
    text = "g (float[6,10] x) => (y) { a = Tanh(x)  t = Transpose(a)  r = Reshape(t, flat)  y = Softmax(r) }"
    session = check_on_device(parse_model(text, flat=np.int64([60])), {"x": random(6, 10)})
    assert {step.device for step in session.profile({"x": random(6, 10)}).steps} == {DEVICE}


@pytest.mark.parametrize("index", [70, -71])
def test_an_index_that_the_device_computed_is_checked(index):
    text = """g (float[300] x) => (y) { i = Cast<to=7>(x)  y = Gather(table, i) }"""
    table = random(70, 8)
    session = tg.Session(parse_model(text, table=table), device=DEVICE)
    x = np.arange(300, dtype=np.float32) % 140 - 70
    wrong = np.where(np.arange(300) == 211, np.float32(index), x)
    with pytest.raises(tg.InvalidArgumentError, match=f"index {index} is out of range for axis 0 of size 70"):
        session.run({"x": wrong})
    assert_close(session.run({"x": x})["y"], table[x.astype(int)])


@pytest.mark.parametrize("element", ["float", "int64"])
def test_each_index_of_a_tuple_is_checked_against_its_own_axis(element):
    """Floats are cast on the device, and integers stay on the host."""
    text = f"g (float[9,3,4] x, {element}[2,2] at) => (y) {{ i = Cast<to=7>(at)  y = GatherND(x, i) }}"
    session, x = tg.Session(parse_model(text), device=DEVICE), random(9, 3, 4)
    dtype = np.float32 if element == "float" else np.int64
    assert_close(session.run({"x": x, "at": np.array([[8, -3], [-9, 2]], dtype)})["y"], x[[8, 0], [0, 2]])
    with pytest.raises(tg.InvalidArgumentError, match="index 3 is out of range for axis 1 of size 3"):
        session.run({"x": x, "at": np.array([[8, 0], [1, 3]], dtype)})


def test_an_array_that_needs_wide_indices():
    text = """g (uint8[4] x) => (y) {
        r = Reshape(x, shape)  wide = Pad(r, pads)  y = Gather<axis=1>(wide, at) }"""
    length = 2**29 + 8
    model = parse_model(
        text, shape=np.int64([2, 2]), pads=np.int64([0, length // 2 - 2, 0, 0]), at=np.int64([0, -2, -1])
    )
    check_on_device(model, {"x": np.uint8([1, 2, 3, 4])}, [np.uint8([[0, 1, 2], [0, 3, 4]])])
