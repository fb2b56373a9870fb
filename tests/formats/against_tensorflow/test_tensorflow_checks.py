"""Assertions, and results whose small values matter, against TensorFlow itself."""

import math

import numpy as np
import onnxruntime
import pytest
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_harness import check, check_graph, freeze, operators, tf

import tensorgraft as tg
from harness import check_error, check_model

GOOD, BAD = np.float32([1, 2]), np.float32([-1, np.inf, 3])
CHECKS = {
    "plain": lambda x: tf.Assert(tf.reduce_all(x > 0), ["the message"]),
    "with data": lambda x: tf.Assert(tf.reduce_all(x > 0), ["the message", x]),
    "positive": lambda x: tf.debugging.assert_positive(x, message="the message"),
    "size": lambda x: tf.debugging.assert_equal(tf.size(x), 2, message="the message"),
    "numerics": lambda x: tf.debugging.check_numerics(x, "the message"),
    "shape": lambda x: tf.ensure_shape(x, [2]),
}


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("lowered", [False, True], ids=["if", "switch"])
def test_a_check_runs(name, lowered):
    def function(x):
        # TensorFlow itself makes the result wait for each check but EnsureShape.
        checked = CHECKS[name](x)
        return (checked if name == "shape" else x) * 2

    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([None], name="x"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        traced(BAD)
    frozen = convert_variables_to_constants_v2(traced) if lowered else traced
    graph = tg.load(frozen.graph.as_graph_def())
    check_graph(graph, {"x": GOOD}, [GOOD * 2])
    check_error(graph, {"x": BAD}, r"failed \(.*(the message|the shape is not \[2\])")
    with pytest.raises(Exception, match=" failed "):
        onnxruntime.InferenceSession(graph.to_bytes()).run(None, {"x": BAD})


def test_a_check_in_another_function_runs():
    inner = tf.function(CHECKS["numerics"], autograph=False)
    graph = check(lambda x: (inner(x), x * 2)[1], GOOD)
    check_error(graph, {"x0": GOOD * np.nan}, "NaN or infinite")


@pytest.mark.parametrize(("dtype", "end", "rtol"), [(np.float32, 9, 2e-7), (np.float64, 26, 2e-13)])
def test_erfc_keeps_its_tail(dtype, end, rtol):
    x = np.append(np.linspace(-6, end, 1000), [0, 1e-20, 40, 1e30, np.inf, -np.inf, np.nan]).astype(dtype)
    expected = np.array([math.erfc(value) for value in x], dtype)
    check_model(tg.load(freeze(tf.math.erfc, x)), {"x0": x}, expected, rtol=rtol, atol=0)


def test_gelu_is_one_operator():
    assert operators(check(tf.nn.gelu, GOOD)) == {"Gelu": 1}
    assert "Gelu" not in operators(check(lambda x: 0.5 * x * tf.math.erfc(-x * 0.7), GOOD))


@pytest.mark.parametrize("bounds", [(0, 0.3, 0.1), (1, -0.2, -0.3), (-1.7, 0.4, 0.7), (0.1, 2.5, 0.2)])
def test_a_range_of_floats_has_tensorflows_length(bounds):
    check(lambda x: tf.range(x[0], x[1], x[2]), np.float32(bounds))
