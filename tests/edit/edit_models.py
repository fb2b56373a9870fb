"""Small graphs to edit, and the checks that each edited one must pass."""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import check_model, parse_model, random

W = random(4, 3)
X = random(2, 4)
HIDDEN = np.maximum(X @ W, 0)

DENSE = """g (float[n, 4] x) => (float[n, 3] y) {
    [project] product = MatMul(x, w)
    [activate] hidden = Relu(product)
    [negate] y = Neg(hidden)
}"""

# Three trips. `total` adds up the squares of x, and nothing needs `junk` or `trace`.
LOOP = """g (float[2, 4] x, float[1] seed) => (float[2, 4] y) {
    [start] zero = Sub(x, x)
    [waste] first_junk = Exp(seed)
    [repeat] last_junk, y, trace = Loop(three, yes, first_junk, zero) <body = step (
        int64 i, bool go, float[1] junk, float[2, 4] total
    ) => (bool again, float[1] more_junk, float[2, 4] sum, float[1] seen) {
        again = Identity(go)
        more_junk = Add(junk, junk)
        seen = Sin(more_junk)
        [square] squared = Mul(x, x)
        [add] sum = Add(total, squared)
    }>
    [after] unused = Cos(last_junk)
}"""
LOOP_FEEDS = {"x": X, "seed": np.ones(1, np.float32)}

BRANCH = """g (float[2, 4] x, bool flag) => (float[2, 4] y) {
    [choose] spare, y = If(flag) <
        then_branch = a () => (float[2, 4] s, float[2, 4] r) { s = Sin(x) inner = Abs(x) r = Neg(inner) },
        else_branch = b () => (float[2, 4] s, float[2, 4] r) { s = Cos(x) r = Relu(x) }
    >
}"""


def dense():
    """With a declaration for every value, as exporters write."""
    return tg.load(onnx.shape_inference.infer_shapes(parse_model(DENSE, w=W)))


def loop():
    return tg.load(onnx.shape_inference.infer_shapes(parse_model(LOOP, three=np.int64(3), yes=np.True_)))


def branch():
    return tg.load(parse_model(BRANCH))


def saved(graph):
    """The saved model, whose declarations must agree with ONNX's own inference."""
    model = onnx.load_from_string(graph.to_bytes())
    onnx.checker.check_model(model, full_check=True)
    return model


def check_graph(graph, feeds, expected):
    """Runs the edited graph itself, and the file that it saves."""
    check_model(saved(graph), feeds, expected)
    results = tg.Session(graph).run(feeds).values()
    for result, wanted in zip(results, expected if isinstance(expected, tuple) else [expected], strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5)


def check_refused(graph, message, edit, *arguments, **options):
    before = graph.to_bytes()
    with pytest.raises(tg.Error, match=message):
        edit(*arguments, **options)
    assert graph.to_bytes() == before


def types_of(graph):
    return [node.op_type for node in graph.nodes()]
