"""What a Session promises whatever the operators are: feeds, outputs, rebinding, errors and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import ENGINES, assert_close, check_error, parse_model, random

engines = pytest.mark.parametrize("engine", ENGINES)
LAYER = "g (float[n, 4] x) => (float[n, 3] y) { p = MatMul(x, w) s = Add(p, b) y = Relu(s) }"
W, B = random(4, 3), random(3)


def layer(x):
    return np.maximum(x @ W + B, 0)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, r"input 'x' is missing; it must be float32\[n,4\]"),
        ({"z": random(2, 4)}, "no input 'z'; its inputs are 'x'"),
        (
            {"x": np.zeros((2, 4))},
            r"""must be float32 but is float64; convert it with \.astype\("float32"\)""",
        ),
        ({"x": random(2, 5)}, r"must have shape \[n,4\] but has \[2,5\]: axis 1 is 5, not 4"),
        ({"x": random(4)}, "its rank is 1, not 2"),
    ],
)
def test_a_wrong_feed_is_named(feeds, message):
    check_error(parse_model(LAYER, w=W, b=B), feeds, message)


def test_all_unsupported_operators_are_listed_with_their_paths():
    model = parse_model("""g (float[2] x, bool c) => (y) {
        [first] t = Frobnicate(x)
        [choice] y = If <then_branch = a () => (u) { [inner] u = Twiddle(t) },
                         else_branch = b () => (v) { v = Neg(t) }> (c) }""")
    check_error(
        model, {}, r"Frobnicate \(version 23\) at first; Twiddle \(version 23\) at choice/then_branch/inner"
    )


@engines
def test_any_value_can_be_an_output(engine):
    session = tg.Session(parse_model(LAYER, w=W, b=B), engine=engine)
    x = random(5, 4)
    results = session.run({"x": x}, outputs=["y", "p", "x", "w"])
    assert list(results) == ["y", "p", "x", "w"]
    assert_close(list(results.values()), [layer(x), x @ W, x, W])
    assert_close(session.run({"x": x})["y"], layer(x))
    with pytest.raises(tg.Error, match="no value named 'q'"):
        session.run({"x": x}, outputs=["q"])


@engines
def test_outputs_share_memory_with_nothing(engine):
    text = "g (float[3] x) => (a, b, c, d) { a = Identity(x) b = Identity(w) c = Neg(x) d = Identity(c) }"
    session = tg.Session(parse_model(text, w=B), engine=engine)
    x = np.float32([1, 2, 3])
    for _ in range(2):
        results = session.run({"x": x})
        for name, expected in zip("abcd", ([1, 2, 3], B, [-1, -2, -3], [-1, -2, -3])):
            np.testing.assert_array_equal(results[name], expected)
            results[name][:] = 9


@engines
def test_an_initializer_that_is_an_input_can_be_overridden(engine):
    model = parse_model(LAYER, w=W, b=B)
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [4, 3]))
    session = tg.Session(model, engine=engine)
    x = random(2, 4)
    assert_close(session.run({"x": x, "w": 0 * W})["y"], layer(0 * x))
    assert_close(session.run({"x": x})["y"], layer(x))


@engines
def test_sizes_that_depend_on_data_are_bound_again(engine):
    text = """g (float[n] x, int64[1] k) => (y, z) {
        end = Add(k, one) head = Slice(x, zero, end) y = Neg(head)
        positive = Greater(x, half) kept = Compress(x, positive) z = Mul(kept, kept) }"""
    model = parse_model(text, one=np.int64([1]), zero=np.int64([0]), half=np.float32(0.5))
    session = tg.Session(model, engine=engine)
    for seed in [*range(12), 0, 1]:
        x = random(20, seed=seed)
        assert_close(
            list(session.run({"x": x, "k": np.int64([seed])}).values()), [-x[: seed + 1], x[x > 0.5] ** 2]
        )


@engines
def test_a_session_is_usable_after_an_error(engine):
    session = tg.Session(
        parse_model("g (float[n] a, float[m] b) => (y) { [sum] s = Add(a, b) y = Relu(s) }"), engine=engine
    )
    with pytest.raises(tg.Error, match=r"sum: cannot broadcast.*2.*3"):
        session.run({"a": random(2), "b": random(3)})
    assert_close(session.run({"a": B, "b": B})["y"], np.maximum(2 * B, 0))


def test_many_threads_share_a_session():
    session = tg.Session(parse_model(LAYER, w=W, b=B), threads=3)
    inputs = [random(1 + 4000 * (i % 11), 4, seed=i) for i in range(44)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run({"x": x})["y"], inputs))
    assert_close(results, [layer(x) for x in inputs])


def test_a_function_that_calls_itself_is_refused():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[2] x) => (float[2] y) { y = my.Again(x) }
        <domain: "my", opset_import: ["": 21, "my": 1]> Again (a) => (b) { b = my.Again(a) }""")
    check_error(model, {"x": random(2)}, "function Again calls itself")
