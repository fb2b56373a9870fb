"""What convolutions take in from either side, and the activations of mobile networks."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph

from harness import random

NUMBERS = {"zero": f32(0), "three": f32(3), "five": f32(5), "six": f32(6), "sixth": f32(1 / 6)}
RELU6 = "a = Add(x, three) c = Clip(a, zero, six)"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("m = Mul(x, c) y = Div(m, six)", "HardSwish"),
        ("m = Mul(c, x) y = Mul(sixth, m)", "HardSwish"),
        ("m = Mul(c, sixth) y = Mul(m, x)", "HardSwish"),
        ("m = Div(x, six) y = Mul(m, c)", "HardSwish"),
        ("y = Div(c, six)", "HardSigmoid"),
    ],
)
def test_activations_made_of_relu6(body, left):
    x = f32([-np.inf, -1e30, -3.5, -3, -1, 0, 0.3, 3, 7, 1e30, np.inf, np.nan])
    gate = np.clip(x.astype(float) + 3, 0, 6) / 6
    with np.errstate(invalid="ignore"):
        expected = f32(gate * x if left == "HardSwish" else gate)
    check_rewrite(
        graph("float[n] x", f"{RELU6} {body}", **NUMBERS), left, feeds={"x": x}, expected=[expected]
    )


def test_other_bounds_are_not_hard_swish():
    body = "a = Add(x, three) c = Clip(a, zero, five) m = Mul(x, c) y = Div(m, six)"
    check_rewrite(
        graph("float[9] x", body, **NUMBERS), "Add Clip Mul Div", near_miss=("hard_swish", "0 to 6")
    )


CONSTANTS = {
    "w": random(6, 2, 3, 3),
    "t": random(4, 3, 2, 2),
    "b": random(6),
    "by_input": random(4, 1, 1),
    "by_output": random(6, 1, 1) + f32(4),
    "by_column": random(5),
    "two": f32(2),
    "zero": f32(0),
    "mean": f32(100),
}
CONV = "y = Conv<group=2>(a, w, b)"
PADDED = "y = Conv<group=2, pads=[1,0,0,0]>(a, w)"
TRANSPOSED = "c = ConvTranspose<group=2, strides=[2,2]>"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"m = Mul(by_input, x) a = Add(m, two) {CONV}", "FusedConv"),
        (f"m = Sub(x, by_input) a = Div(m, two) {CONV}", "FusedConv"),
        ("a = Sub(x, by_input) y = Conv<group=2>(a, w)", "FusedConv"),
        (f"a = Mul(x, by_input) {PADDED}", "FusedConv"),
        (f"a = Add(x, by_input) {PADDED}", "Add FusedConv"),
        ('a = Add(x, two) y = Conv<group=2, auto_pad="SAME_UPPER">(a, w)', "Add FusedConv"),
        (f"a = Sub(x, mean) {CONV}", "Sub FusedConv"),
        (f"a = Mul(x, zero) {CONV}", "Mul FusedConv"),
        (f"a = Mul(x, by_column) {CONV}", "Mul FusedConv"),
        (f"a = Sub(two, x) {CONV}", "Sub FusedConv"),
    ],
)
def test_affine_before_conv(body, left):
    model = graph("float[n,4,5,5] x", body, **CONSTANTS)
    check_rewrite(model, left)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("c = Conv<group=2>(x, w, b) y = Div(c, by_output)", "FusedConv"),
        ("c = Conv<group=2>(x, w, b) y = Div(c, zero)", "FusedConv Div"),
        (f"{TRANSPOSED}(x, t, b) m = Mul(c, by_output) y = Sub(m, two)", "ConvTranspose"),
        (f"{TRANSPOSED}(x, t) m = Add(c, by_output) y = Div(m, by_output)", "ConvTranspose"),
        (f"{TRANSPOSED}(x, t) y = Div(by_output, c)", "ConvTranspose Div"),
    ],
)
def test_division_and_transposed_convolutions(body, left):
    check_rewrite(graph("float[n,4,5,5] x", body, **CONSTANTS), left)


@pytest.mark.parametrize(("group", "fires"), [(1, True), (2, False)])
def test_pixel_shuffle(group, fires):
    body = f'c = Conv<group={group}>(x, w, b) r = Relu(c) y = DepthToSpace<blocksize=3, mode="CRD">(r)'
    model = graph("float[n,4,5,5] x", body, w=random(90, 4 // group, 2, 2), b=random(90))
    near_miss = None if fires else ("pixel_shuffle", "groups")
    result = check_rewrite(model, "FusedConv DepthToSpace", near_miss=near_miss)
    assert ("pixel_shuffle" in result["fired"]) == fires
