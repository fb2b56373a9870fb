"""Views between a layer and its epilogue."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, graph, ints

from harness import check_model, random


def chomped(length, end, attributes="pads=[4,4], dilations=[2]"):
    body = f"c = Conv<{attributes}>(x, w) s = Slice(c, zero, end, last) y = Relu(s)"
    return graph(
        f"float[2,3,{length}] x", body, w=random(5, 3, 3), zero=ints(0), end=ints(end), last=ints(-1)
    )


@pytest.mark.parametrize(("length", "end"), [("t", -4), ("t", -1), (9, 9)])
def test_a_causal_convolution_pads_one_end(length, end):
    check_rewrite(chomped(length, end), "FusedConv")


def test_an_empty_series_stays_empty():
    check_model(chomped("t", -4), {"x": random(2, 3, 0)}, np.zeros((2, 5, 0), np.float32))


@pytest.mark.parametrize(
    ("end", "attributes", "reason"),
    [
        (-5, "pads=[4,4]", "cuts more"),
        (-1, "pads=[4,4], strides=[2]", "cuts more"),
        (-1, "pads=[0,1]", "may leave nothing"),
    ],
)
def test_slices_that_padding_cannot_stand_for(end, attributes, reason):
    check_rewrite(
        chomped("t", end, attributes), "FusedConv Slice Relu", near_miss=("slice_into_conv", reason)
    )


@pytest.mark.parametrize(("bias", "operators"), [((2, 6), "Dense Reshape"), ((6,), "Dense Reshape Add")])
def test_a_bias_for_each_head(bias, operators):
    body = "p = MatMul(x, w) heads = Reshape(p, shape) y = Add(heads, b)"
    check_rewrite(
        graph("float[n,4,5] x", body, w=random(5, 12), shape=ints(0, 0, 2, 6), b=random(*bias)), operators
    )


@pytest.mark.parametrize(("outputs", "left"), [("y", ""), ("y, c", "Relu")])
def test_an_activation_after_views(outputs, left):
    body = "c = Conv(x, w) r = Reshape(c, shape) t = Transpose<perm=[0,2,1]>(r) y = Relu(t)"
    model = graph("float[n,3,4,5] x", body, outputs, w=random(6, 3, 1, 1), shape=ints(0, 6, 20))
    check_rewrite(model, f"FusedConv Reshape Transpose {left}")
