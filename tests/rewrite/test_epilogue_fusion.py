"""Dense and FusedConv."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import Const, check_op_error, random

CONSTANTS = {
    "w": random(6, 5),
    "wt": random(5, 6),
    "b": random(5),
    "row": random(1, 5),
    "column": random(5, 1),
    "deep": random(1, 1, 5),
    "filters": random(2, 2, 3),
    "low": f32(-0.25),
    "high": f32(0.75),
    "zero": f32(0),
}


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("y = MatMul(x, w)", "Dense"),
        ("t = Transpose(wt) y = MatMul(x, t)", "Dense"),
        ("t = Transpose(w) y = Gemm<transB=1>(x, t, row)", "Dense"),
        ("y = Gemm<transB=1, alpha=0.5, beta=3.0>(x, wt, b)", "Dense"),
        ("y = Gemm(x, w, high)", "Dense"),
        ("y = Gemm(x, w, r)", "Dense"),
        ("y = Gemm<beta=2.0>(x, w, column)", "Dense Add"),
        ("y = Gemm<transA=1>(r, wt)", "Transpose Dense"),
        ("y = MatMul(r, x)", "MatMul"),
        ("p = MatMul(x, w) q = Add(b, p) s = Div(q, high) t = Add(r, s) y = Relu(t)", "Dense"),
        ("p = MatMul(x, w) q = Add(p, r) s = Add(q, b) y = Add(s, row)", "Dense"),
        ("p = MatMul(x, w) q = Add(p, b) s = Mul(r, q) y = Relu(s)", "Dense"),
        ("p = MatMul(x, w) q = Mul(p, r) y = Add(q, b)", "Dense Add"),
        ("p = MatMul(x, w) q = Mul(p, r) y = Add(q, r)", "Dense Add"),
        ("p = MatMul(x, w) q = Mul(p, r) y = Mul(q, high)", "Dense Mul"),
        ("p = MatMul(x, w) q = Add(p, r) y = Mul(q, r)", "Dense Mul"),
        ("p = MatMul(x, w) q = Relu(p) y = Mul(q, r)", "Dense Mul"),
        ("p = MatMul(x, w) y = Add(p, deep)", "Dense Add"),
        ("p = MatMul(x, w) y = Add(p, p)", "Dense Add"),
        ("p = MatMul(x, w) y = Div(high, p)", "Dense Div"),
        ("p = MatMul(x, w) y = Mul(p, zero)", "Dense Mul"),
        ("p = MatMul(x, w) q = Add(p, r) y = Mul(q, high)", "Dense Mul"),
        ("p = MatMul(x, w) q = Relu(p) y = Add(q, b)", "Dense Add"),
        ("p = MatMul(x, w) q = Relu(p) y = Add(q, r)", "Dense Add"),
        ("p = MatMul(x, w) q = Relu(p) y = Tanh(q)", "Dense Tanh"),
    ],
)
def test_dense(body, left):
    check_rewrite(graph("float[5,6] x, float[5,5] r", body, **CONSTANTS), left, tolerance=1e-4)


def test_a_residual_that_may_broadcast_stays_outside():
    model = graph("float[n,6] x, float[m,5] r", "p = MatMul(x, w) y = Add(p, r)", **CONSTANTS)
    feeds = {"x": random(1, 6), "r": random(4, 5)}
    check_rewrite(model, "Dense Add", feeds=feeds, near_miss=("dense", r"the addend is float32\[m,5\]"))


@pytest.mark.parametrize(("target", "left"), [((-1, 3, 5), "Dense"), ((3, -1, 5), "Reshape Dense Reshape")])
def test_flattening_around_a_gemm(target, left):
    body = "f = Reshape(x, flat) p = Gemm(f, w, b) r = Reshape(p, back) y = Relu(r)"
    check_rewrite(graph("float[n,3,6] x", body, flat=ints(-1, 6), back=ints(*target), **CONSTANTS), left)


def test_only_float32_is_fused():
    check_rewrite(graph("double[2,6] x", "y = MatMul(x, w)", w=random(6, 5, dtype=np.float64)), "MatMul")


@pytest.mark.parametrize(
    "activation",
    [
        "y = Relu(s)",
        "y = Clip(s, low, high)",
        "y = Clip(s, low)",
        "y = LeakyRelu<alpha=0.3>(s)",
        "y = Sigmoid(s)",
        "y = Tanh(s)",
        "y = Gelu(s)",
        'y = Gelu<approximate="tanh">(s)',
        "g = Sigmoid(s) y = Mul(s, g)",
        "y = HardSigmoid<alpha=0.3, beta=0.4>(s)",
        "y = HardSwish(s)",
    ],
)
def test_activations(activation):
    body = f"p = MatMul(x, w) s = Add(p, b) {activation}"
    check_rewrite(graph("float[n,2,6] x", body, opset=20, **CONSTANTS), "Dense")
    body = f"p = Conv<pads=[1,1]>(x, filters) s = Add(x, p) {activation}"
    check_rewrite(graph("float[n,2,6] x", body, opset=20, **CONSTANTS), "FusedConv")


def test_swish_with_a_slope():
    check_rewrite(
        graph("float[2,6] x", "p = MatMul(x, w) y = Swish<alpha=1.7>(p)", opset=24, **CONSTANTS), "Dense"
    )


def test_an_activation_without_a_name_is_not_fused():
    check_rewrite(graph("float[2,6] x", "p = MatMul(x, w) y = Softsign(p)", **CONSTANTS), "Dense Softsign")


def test_clip_with_attributes_or_a_fed_bound():
    body = "p = MatMul(x, w) y = Clip<max=0.5>(p)"
    check_rewrite(graph("float[2,6] x", body, opset=9, w=CONSTANTS["w"]), "Dense")
    check_rewrite(
        graph("float[2,6] x, float top", "p = MatMul(x, w) y = Clip(p, top)", **CONSTANTS), "Dense Clip"
    )


@pytest.mark.parametrize(
    ("extra", "attributes", "message"),
    [
        ([], {"transpose_weight": 1}, "inner sizes 6 and 5 differ"),
        ([], {"activation": "soft"}, "no activation .*'soft'"),
        ([Const(random(4))], {}, "bias must have 5 elements"),
        ([None, random(1, 5)], {}, r"residual must have shape \[2,5\]"),
    ],
)
def test_dense_refuses_what_does_not_fit(extra, attributes, message):
    inputs = [random(2, 6), Const(random(6, 5)), *extra]
    check_op_error("Dense", inputs, message, domain="tensorgraft", opset=1, **attributes)
