"""Norms as PyTorch's exporters, Keras, TensorFlow and Flax spell them."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import random

TORCH = """s = Reshape(x, grouped) n = InstanceNormalization<epsilon=0.001>(s, ones, zeros)
    {target} r = Reshape(n, shape) m = Mul(r, gamma) y = Add(m, beta)"""
VARIANCES = {
    "plain": "q = Mul(d, d) variance = {mean}(q{axes})",
    "keras": """q = Mul(d, d) spread = {mean}(q{axes}) missed = {mean}(d{axes}) lost = Mul(missed, missed)
        rest = Sub(spread, lost) variance = Max(rest, zero)""",
    "flax": """q = Mul(x, x) power = {mean}(q{axes}) lost = Mul(centre, centre) rest = Sub(power, lost)
        variance = Max(zero, rest)""",
}
ENDINGS = {
    "centred": "gain = Mul(inverse, gamma) scaled = Mul(d, gain) y = Add(scaled, beta)",
    "divided": "unit = Div(d, root) scaled = Mul(gamma, unit) y = Add(scaled, beta)",
    "folded": """gain = Mul(inverse, gamma) scaled = Mul(x, gain) moved = Mul(centre, gain)
        offset = Sub(beta, moved) y = Add(scaled, offset)""",
    "negated": """gain = Mul(inverse, gamma) scaled = Mul(x, gain) minus = Neg(centre)
        moved = Mul(minus, gain) offset = Add(moved, beta) y = Add(scaled, offset)""",
}


def torch_group_norm(declared, shape=None, groups=2, channels=6, ones=None):
    constants = {
        "grouped": ints(0, groups, -1),
        "ones": np.ones(groups, f32) if ones is None else ones,
        "zeros": np.zeros(groups, f32),
        "gamma": random(channels, 1, 1),
        "beta": random(channels, 1, 1, seed=1),
    }
    if shape is not None:
        constants["shape"] = ints(*shape)
    return graph(
        f"float[{declared}] x", TORCH.format(target="" if shape else "shape = Shape(x)"), **constants
    )


@pytest.mark.parametrize("declared", ["2,6,4,5", "n,6,h,w"])
def test_group_norm_of_pytorch(declared):
    check_rewrite(torch_group_norm(declared), "GroupNormalization")


def test_a_group_norm_that_changes_the_shape_or_has_a_scale():
    check_rewrite(torch_group_norm("2,6,20", (2, 6, 4, 5)), "Reshape GroupNormalization")
    check_rewrite(torch_group_norm("2,6,4,5", ones=f32([2, 3])), "GroupNormalization Mul Add")


def test_groups_that_split_a_channel():
    check_rewrite(
        torch_group_norm("2,6,4,5", groups=4),
        "Reshape InstanceNormalization Reshape Mul Add",
        near_miss=("group_norm", "whole channels"),
    )


def spelled(shape, axes, parameters, variance="keras", ending="centred", mean="ReduceMean"):
    words = {"mean": mean, "axes": ", axes" if mean == "ReduceMean" else ""}
    body = f"""centre = {{mean}}(x{{axes}}) d = Sub(x, centre) {VARIANCES[variance]}
        padded = Add(variance, epsilon) root = Sqrt(padded)
        inverse = Reciprocal(root) {ENDINGS[ending]}""".format(**words)
    gamma, beta = random(*parameters), random(*parameters, seed=1)
    return graph(
        f"float[{shape}] x", body, axes=ints(*axes), zero=f32(0), epsilon=f32(1e-3), gamma=gamma, beta=beta
    )


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("variance", VARIANCES)
def test_spellings_of_a_layer_norm(variance, ending):
    check_rewrite(spelled("n,4,20", [-1], [20], variance, ending), "LayerNormalization")


@pytest.mark.parametrize(
    ("shape", "axes", "parameters", "operators"),
    [
        ("n,20,h,w", [1], [20, 1, 1], "Transpose LayerNormalization Transpose"),
        ("n,20,4,w", [1], [4, 1], "Transpose LayerNormalization Transpose Mul Add"),
        ("n,h,w,6", [1, 2], [6], "Transpose GroupNormalization Transpose"),
        ("n,6,h,w", [2, 3], [6, 1, 1], "GroupNormalization"),
        ("n,h,w,2,3", [1, 2, 4], [2, 3], "Reshape Transpose GroupNormalization Transpose Reshape"),
        ("n,h,w,2,3", [1, 2, 4], [2, 1], "Reshape Transpose GroupNormalization Transpose Reshape"),
    ],
)
def test_means_along_other_axes(shape, axes, parameters, operators):
    check_rewrite(spelled(shape, axes, parameters), operators)


def test_the_means_of_tf2onnx():
    check_rewrite(spelled("n,4,20", [2], [20], mean="GlobalAveragePool"), "LayerNormalization")


def test_means_across_the_batch():
    check_rewrite(
        spelled("n,h,6", [0, 1], [6], "plain"),
        "ReduceMean Sub Mul ReduceMean Add Sqrt Reciprocal Mul Mul Add",
        near_miss=("group_norm", "pixels of each image"),
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_and_infinity_reach_the_same_results():
    x = random(3, 4, 5, 2, 3)
    x[0, 1, 2, 0, 1], x[1, 0, 0, 1, 0] = np.nan, np.inf
    moments = {"axis": (1, 2, 4), "keepdims": True}
    unit = (np.float64(x) - np.float64(x).mean(**moments)) / np.sqrt(np.float64(x).var(**moments) + 1e-3)
    check_rewrite(
        spelled("n,h,w,2,3", [1, 2, 4], [2, 3]),
        "Reshape Transpose GroupNormalization Transpose Reshape",
        feeds={"x": x},
        expected=[f32(unit * random(2, 3) + random(2, 3, seed=1))],
    )
