"""Activations and normalisations from their pieces, what folds into a Conv, and half precision."""

import ml_dtypes
import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import random

NUMBERS = {
    name: f32(value)
    for name, value in {
        "half": 0.5,
        "one": 1,
        "two": 2,
        "three": 3,
        "root2": 2**0.5,
        "inverse_root2": 2**-0.5,
        "slope": (2 / np.pi) ** 0.5,
        "k": 0.044715,
        "eps": 1e-3,
    }.items()
}
ERF = "d = Div(x, root2) c = Erf(d)"
CURVES = [
    ERF,
    "d = Mul(inverse_root2, x) c = Erf(d)",
    "p = Pow(x, three) q = Mul(k, p) r = Add(x, q) d = Mul(slope, r) c = Tanh(d)",
    "o = Mul(x, x) p = Mul(x, o) q = Mul(p, k) r = Add(q, x) d = Mul(r, slope) c = Tanh(d)",
    "o = Mul(x, k) p = Mul(o, x) q = Add(one, p) r = Mul(x, slope) d = Mul(r, q) c = Tanh(d)",
]
GATES = [
    "g = Add(c, one) m = Mul(x, g) y = Mul(m, half)",
    "g = Add(one, c) m = Mul(half, x) y = Mul(g, m)",
    "g = Add(one, c) m = Div(g, two) y = Mul(m, x)",
]


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("gate", GATES)
def test_gelu(curve, gate):
    check_rewrite(graph("float[n,9] x", f"{curve} {gate}", **NUMBERS), "Gelu")


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"root2": f32(1.41)}, "1.41 where 1.414214"),
        ({"half": f32([[0.5]])}, r"float32\[9\] and not float32\[1,9\]"),
    ],
)
def test_nearly_gelu(changed, reason):
    model = graph("float[9] x", f"{ERF} {GATES[0]}", **(NUMBERS | changed))
    check_rewrite(model, "Div Erf Add Mul Mul", near_miss=("gelu", reason))


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("s = Sigmoid(x) y = Mul(s, x)", "Swish"),
        ("s = Sigmoid(x) y = Mul(s, u)", "Sigmoid Mul"),
        ("s = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, s)", "HardSwish"),
        ("s = HardSigmoid(x) y = Mul(x, s)", "HardSigmoid Mul"),
    ],
)
def test_gated_activations(body, left):
    check_rewrite(graph("float[9] x, float[9] u", body), left)


def test_a_slope_of_nan_is_not_hard_swish():
    model = graph("float[9] x", "s = HardSigmoid<alpha=0.0>(x) y = Mul(x, s)")
    model.graph.node[0].attribute[0].f = np.nan
    check_rewrite(model, "HardSigmoid Mul", expected=[np.full(9, np.nan, f32)])


RMS_SPELLINGS = [
    "q = Pow(d, two) v = ReduceMean(q, axes) e = Add(v, eps) r = Sqrt(e) n = Div(d, r)",
    "q = Mul(d, d) v = ReduceMean(q, axes) e = Add(eps, v) r = Sqrt(e) i = Reciprocal(r) n = Mul(i, d)",
    "q = Pow(d, int2) v = ReduceMean(q, axes) e = Add(v, eps) r = Sqrt(e) i = Div(one, r) n = Mul(d, i)",
]
CENTRE = "m = ReduceMean(x, mean_axes) d = Sub(x, m)"


def norm_model(body, axes=(-1,), mean_axes=None, shape=(6,)):
    constants = {"axes": ints(*axes), "mean_axes": ints(*(mean_axes or axes)), "int2": np.int64(2)}
    return graph(
        "float[b,6,6] x", body, w=random(*shape), bias=random(*shape, seed=1), **constants, **NUMBERS
    )


@pytest.mark.parametrize("spelling", RMS_SPELLINGS)
@pytest.mark.parametrize(("axes", "shape"), [((-1,), (6,)), ((2,), (1, 1, 6)), ((2, 1), (6, 6))])
def test_norms(spelling, axes, shape):
    check_rewrite(
        norm_model(f"d = Identity(x) {spelling} y = Mul(w, n)", axes, shape=shape), "RMSNormalization"
    )
    body = f"{CENTRE} {spelling} s = Mul(n, w) y = Add(bias, s)"
    check_rewrite(norm_model(body, axes, shape=shape), "LayerNormalization")


def test_a_norm_over_a_dynamic_size():
    body = f"{CENTRE} {RMS_SPELLINGS[0]} y = Mul(n, two)"
    model = graph("float[2,t] x", body, axes=ints(1), mean_axes=ints(1), **NUMBERS)
    check_rewrite(model, "Shape Expand LayerNormalization Mul")


def test_nearly_norms():
    body = f"{CENTRE} {RMS_SPELLINGS[0]} y = Mul(n, w)"
    check_rewrite(
        norm_model(f"d = Identity(x) {RMS_SPELLINGS[0]} y = Mul(n, w)", axes=(1,)),
        "Pow ReduceMean Add Sqrt Div Mul",
        near_miss=("rms_norm", "not over the last axes"),
    )
    check_rewrite(
        norm_model(body, mean_axes=(1,)),
        "ReduceMean Sub RMSNormalization",
        near_miss=("layer_norm", "different axes"),
    )
    check_rewrite(norm_model(body, shape=(6, 1)), "LayerNormalization Mul")
    check_rewrite(norm_model(body.replace("two", "int2"), axes=(2,)), "LayerNormalization")


CONV = {
    "w": random(4, 2, 3, 3),
    "b": random(4),
    "gamma": random(4, seed=1),
    "beta": random(4, seed=2),
    "mean": random(4, seed=3),
    "variance": random(4, seed=4) ** 2 + f32(0.5),
    "by_channel": random(4, 1, 1),
    "by_column": random(4, seed=5),
    "two": f32(2),
}
BATCH_NORM = "BatchNormalization<epsilon=0.01>(c, gamma, beta, mean, variance)"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"c = Conv(x, w) y = {BATCH_NORM}", "FusedConv"),
        (f"c = Conv(x, w, b) n = {BATCH_NORM} y = Relu(n)", "FusedConv"),
        (f"c = Concat<axis=1>(x, x) y = {BATCH_NORM}", "Concat Mul Add"),
        ("c = Conv(x, w, b) m = Mul(by_channel, c) y = Sub(m, two)", "FusedConv"),
        ("c = Conv(x, w) y = Sub(by_channel, c)", "FusedConv Sub"),
        ("c = Conv(x, w, b) y = Mul(c, by_column)", "FusedConv Mul"),
    ],
)
def test_affine_into_conv(body, left):
    check_rewrite(graph("float[n,2,6,6] x", body, **CONV), left)


@pytest.mark.parametrize(
    ("pad", "conv", "left"),
    [
        ("Pad(x, pads)", "<pads=[1,0,0,2], strides=[2,2]>", "FusedConv"),
        ("Pad(x, pads, zero)", '<auto_pad="VALID">', "FusedConv"),
        ("Pad(x, some, zero, axes)", "", "FusedConv"),
        ("Pad(x, pads, two)", "", "Pad FusedConv"),
        ('Pad<mode="edge">(x, pads)', "", "Pad FusedConv"),
        ("Pad(x, crop)", "", "Pad FusedConv"),
        ("Pad(x, pads)", '<auto_pad="SAME_UPPER">', "Pad FusedConv"),
    ],
)
def test_pad_into_conv(pad, conv, left):
    lists = {"pads": ints(0, 0, 1, 2, 0, 0, 0, 1), "crop": ints(0, 0, -1, 0, 0, 0, 0, 1), "some": ints(2, 1)}
    body = f"p = {pad} y = Conv{conv}(p, w, b)"
    check_rewrite(graph("float[n,2,6,6] x", body, zero=f32(0), axes=ints(-2), **lists, **CONV), left)


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
def test_half_precision_is_cast_only_at_the_edges(name, dtype):
    x, w, b = random(3, 8, dtype=dtype), random(8, 4, dtype=dtype), random(4, dtype=dtype)
    model = graph(f"{name}[n,8] x", "p = MatMul(x, w) q = Add(p, b) t = Transpose(q) y = Tanh(t)", w=w, b=b)
    expected = np.tanh(x.astype(float) @ w.astype(float) + b.astype(float)).T.astype(dtype)
    check_rewrite(model, "Cast Dense Transpose Cast", feeds={"x": x}, expected=[expected])


def test_the_models_own_narrowing_still_rounds():
    model = graph("float[2] x", "h = Cast<to=10>(x) n = Neg(h) y = Cast<to=1>(n)")
    feeds = {"x": f32([1e-12, 123456.7])}
    check_rewrite(model, "Cast Cast Neg Cast Cast", feeds=feeds, expected=[f32([0, -np.inf])])


def test_floor_sees_a_rounded_sum():
    model = graph("float16[1] x", "s = Sub(x, tiny) y = Floor(s)", tiny=np.float16(1e-4))
    feeds = {"x": np.float16([8])}
    check_rewrite(model, "Cast Sub Cast Floor", feeds=feeds, expected=[np.float16([8])])


def test_a_half_precision_table_is_gathered_before_it_is_widened():
    model = graph("int64[2] x", "g = Gather(table, x) y = Neg(g)", table=random(9, 4, dtype=np.float16))
    check_rewrite(model, "Gather Cast Neg Cast")
