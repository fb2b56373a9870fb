import operator

import numpy as np
import onnx
import pytest
from built import check_built

import tensorgraft as tg
from harness import assert_close, parse_model, random, run, run_onnxruntime
from tensorgraft import ops

X = random(3, 4)
WHOLE = np.array([-128, -7, -6, -1, 0, 5, 6, 127])
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("function", [*ARITHMETIC, operator.truediv, *COMPARISONS])
@pytest.mark.parametrize("other", [3, -0.75, random(4, seed=1), np.float32(0.5)], ids=repr)
def test_float_operators_on_either_side(function, other):
    check_built(
        lambda x: (function(x, other), function(other, x)), [X], (function(X, other), function(other, X))
    )


@pytest.mark.parametrize("function", [*ARITHMETIC, *COMPARISONS, operator.and_, operator.or_, operator.xor])
@pytest.mark.parametrize("other", [3, -3])
def test_integer_operators(function, other):
    x = WHOLE.astype(np.int32)
    check_built(lambda x: function(x, other), [x], function(x, other))


def test_floor_division_does_not_overflow():
    x = WHOLE.astype(np.int8)
    check_built(lambda x: x // 3, [x], x // 3)


def test_other_operators():
    w = random(4, 4)

    def formula(x):
        return abs(-x) ** 0.5, x**2, 2**x, x @ w, w[:, :3] @ x, ~(x > 0) & (x > -1) | (x > 1) ^ (x > 2)

    check_built(formula, [X], formula(X))


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "uint8"])
def test_a_literal_takes_the_other_operands_type(dtype):
    x = np.arange(4, dtype=dtype)
    check_built(lambda x: ops.clip(x, 1, 2) * [1, 2, 3, 4], [x], np.array([1, 2, 6, 8], dtype))


def test_a_float64_literal_is_not_rounded_on_the_way():
    x = np.zeros(1)
    graph = check_built(lambda x: x + 0.1, [x], x + 0.1)
    assert run(graph, {"x0": x})[0] == 0.1


def test_literals_among_themselves():
    expected = np.where(X > 0, 1, 0.5).astype(np.float32), np.where(X > 0, 1, 0)
    check_built(lambda x: (ops.where(x > 0, 1, 0.5), ops.where(x > 0, 1, 0)), [X], expected)


def test_a_constant_is_a_copy():
    b, array = tg.Builder(), np.ones(2, np.float32)
    b.output("y", b.constant(array) + array)
    array[:] = 7
    assert_close(run(b.graph, {}), [np.float32([2, 2])])


@pytest.mark.parametrize("opset", [11, 13, 17, 18, 23, 26])
def test_one_spelling_serves_every_opset(opset):
    def formula(x):
        left, right = ops.split(x, axis=1, num_outputs=2)
        return (
            ops.reduce_mean(left, 1, keepdims=False),
            ops.unsqueeze(right, 0),
            ops.split(x, [1, 2])[1][::-1],
        )

    check_built(formula, [X], (X[:, :2].mean(1), X[None, :, 2:], X[:0:-1]), opset=opset)


def test_shapes_are_inferred_at_once():
    b = tg.Builder()
    x = b.input("x", np.float32, ["batch", None, 6])
    assert ops.reshape(x[:, 0], [-1, 3]).shape == ("2*batch", 3)
    assert ops.top_k(x, 2).indices.shape == ("batch", None, 2)


def test_names_follow_scopes():
    b, other = tg.Builder(), tg.Builder()
    x = b.input("x", "float32", [])
    with b.scope("encoder"), other.scope("unrelated"):
        with b.scope("layer"):
            inner, bias = x + 1, b.constant(1.0, "bias")
        outer = -x
    names = [value.name for value in (inner, bias, outer, abs(x))]
    assert names == ["encoder/layer/Add_0", "encoder/layer/bias", "encoder/Neg_1", "Abs_2"]


def test_optional_outputs_and_other_domains():
    b = tg.Builder()
    x = b.input("x", "float32", [3, 4])
    b.output("mean", b.node("LayerNormalization", [x, [1, 1, 1, 1]], outputs=2)[1])
    b.output("quick", b.node("QuickGelu", [x], {"alpha": 2}, domain="com.microsoft")[0])
    b.output("scaled", ops.scaler(x, offset=[1], scale=[2]))
    expected = [X.mean(1, keepdims=True), X / (1 + np.exp(-2 * X)), (X - 1) * 2]
    assert_close(run(b.graph, {"x": X}), expected)
    assert_close(run_onnxruntime(onnx.load_from_string(b.graph.to_bytes()), {"x": X}), expected)


def test_an_unknown_operator_gets_a_declared_shape():
    b = tg.Builder()
    (y,) = b.node("Mystery", [b.input("x", "float32", [2])], domain="org.example")
    assert (y.dtype, y.shape) == (None, None)
    b.output("y", ops.cast(y, "float32"), ["n"])
    onnx.checker.check_model(onnx.load_from_string(b.graph.to_bytes()))


def test_adds_to_a_loaded_graph_under_its_opset():
    graph = tg.load(parse_model("g (float[3,4] x) => (float[3,4] y) { y = Relu(x) }", opset=9))
    tg.Builder(graph).output("best", ops.top_k(ops.clip(graph.body.outputs[0], 0.5), 1).values)
    assert_close(run(tg.load(graph.to_bytes()), {"x": X})[1:], [np.maximum(X, 0.5).max(1, keepdims=True)])


REFUSED = [
    (lambda b, x, n: x @ random(5, 2), r"MatMul_0: .*4 and 5 differ"),
    (lambda b, x, n: x + np.ones(4), r"float32\[3,4\] and float64\[4\] must have one element type"),
    (lambda b, x, n: ops.sigmoid(n), r"input 'x' must be float32, float16, float64 or bfloat16 but is int8"),
    (lambda b, x, n: ops.sequence_length(x), "cannot be a tensor"),
    (lambda b, x, n: n + 0.5, "literal 0.5 is a float where int8 is needed"),
    (lambda b, x, n: n + 200, "literal 200 does not fit in int8"),
    (lambda b, x, n: x + "1", "literal of string cannot stand for float32"),
    (lambda b, x, n: n / 2, "would truncate"),
    (lambda b, x, n: n**0.5, "would truncate"),
    (lambda b, x, n: x // [1, 2], "cannot broadcast"),
    (lambda b, x, n: ops.swish(x), "Swish needs opset 24, but the graph has 23"),
    (lambda b, x, n: ops.cast(x, "int8", round_mode="up"), "attribute 'round_mode' needs opset 24"),
    (lambda b, x, n: ops.cast(x, "float33"), "'to' must be an element type but is 'float33'"),
    (lambda b, x, n: ops.softmax(x, axis=1.5), "'axis' must be an integer"),
    (lambda b, x, n: ops.softmax(x, axis=2), "axis 2 is out of range"),
    (lambda b, x, n: ops.split(x), "either 'num_outputs' or a list of sizes"),
    (lambda b, x, n: ops.concat(x, 0), "expected a list"),
    (lambda b, x, n: ops.concat([x, None, x], 0), "input 1 cannot be left out"),
    (lambda b, x, n: ops.reshape(x, [n, 4]), "cannot hold a Value"),
    (lambda b, x, n: ops.relu([1.0]), "needs a value among its inputs"),
    (lambda b, x, n: x + tg.Builder().constant(1.0), "belongs to another graph"),
    (lambda b, x, n: b.node("Softmax", [x], {"axes": 1}), "no attribute 'axes' in opset 23; it has axis"),
    (lambda b, x, n: b.node("Relu", [x, x]), "at most 1 inputs"),
    (lambda b, x, n: b.node("Relu", [x], outputs=-1), "outputs, not -1"),
    (lambda b, x, n: b.node("Rellu", [x]), "operator Rellu"),
    (lambda b, x, n: b.node("Scatter", [x, n, x]), "withdrawn in opset 11"),
    (lambda b, x, n: b.node("QuickGelu", [x, x], domain="com.microsoft"), "takes 1 input"),
    (lambda b, x, n: b.input("x", "float32", []), "already has an input named 'x'"),
    (lambda b, x, n: b.input("z", "float32", [-1]), "size cannot be -1"),
    (lambda b, x, n: b.output("n", x), "already has an input named 'n'"),
    (lambda b, x, n: b.output("y", x, [3, 5]), r"cannot have the shape \[3,5\]"),
    (lambda b, x, n: b.constant(x), "expected an array or a literal"),
    (lambda b, x, n: bool(x), "neither true nor false"),
    (lambda b, x, n: tg.Builder(opset=6), "opset must be from 11"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_refused_call_changes_nothing(call, message):
    b = tg.Builder()
    x, n = b.input("x", "float32", [3, 4]), b.input("n", "int8", [])
    before = b.graph.to_bytes()
    with pytest.raises(tg.Error, match=message):
        call(b, x, n)
    assert b.graph.to_bytes() == before
