"""The dynamically quantised layer: MatMulInteger, Cast, Mul and Add."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, graph

from harness import random


def layer(scale, bias, outputs="y"):
    return graph(
        "float[n,5,8] x",
        """q, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, z, w_zero)
        wide = Cast<to=1>(sums)
        both = Mul(s, scale)
        scaled = Mul(wide, both)
        y = Add(bias, scaled)""",
        outputs,
        w=np.arange(100, 140, dtype=np.uint8).reshape(8, 5),
        w_zero=np.uint8(120),
        scale=random(*scale),
        bias=random(*bias, seed=1),
    )


@pytest.mark.parametrize("scale", [(), (1,), (5,)])
def test_scale_and_bias_join_the_product(scale):
    check_rewrite(layer(scale, (5,)), "DynamicQuantizeLinear Mul QuantisedDense")


def test_a_bias_for_each_row_stays():
    check_rewrite(layer((), (5, 1)), "DynamicQuantizeLinear Mul QuantisedDense Add")


def test_a_scale_for_each_row_is_a_near_miss():
    near_miss = ("integer_product", "not one for each column")
    check_rewrite(
        layer((5, 1), (5,)), "DynamicQuantizeLinear MatMulInteger Cast Mul Mul Add", near_miss=near_miss
    )


def test_sums_that_are_an_output_stay():
    check_rewrite(layer((), (5,), "y, sums"), "DynamicQuantizeLinear MatMulInteger Cast Mul Mul Add")


def test_a_weight_that_is_not_constant_has_no_further_epilogue():
    model = graph(
        "float[5,8] x, float[8,5] w",
        """q, s, z = DynamicQuantizeLinear(x)
        codes = QuantizeLinear(w, step, middle)
        sums = MatMulInteger(q, codes, z, middle)
        wide = Cast<to=1>(sums)
        scaled = Mul(wide, s)
        y = Relu(scaled)""",
        step=np.float32(0.5),
        middle=np.uint8(128),
    )
    check_rewrite(model, "DynamicQuantizeLinear QuantizeLinear MatMulIntegerToFloat Relu")


@pytest.mark.parametrize(
    ("product", "x", "w", "bias", "fused"),
    [
        ("MatMulInteger", "n,5,8", (8, 8), (8,), "QuantisedDense"),
        ("ConvInteger<pads=[1,1]>", "n,4,8", (4, 4, 3), (4, 1), "QuantisedConv"),
    ],
)
def test_residual_and_activation_join_the_product(product, x, w, bias, fused):
    model = graph(
        f"float[{x}] x",
        f"""q, s, z = DynamicQuantizeLinear(x)
        sums = {product}(q, w, z, w_zero)
        wide = Cast<to=1>(sums)
        both = Mul(s, scale)
        scaled = Mul(wide, both)
        biased = Add(scaled, bias)
        total = Add(x, biased)
        y = Tanh(total)""",
        w=(random(*w) * 30 + 120).astype(np.uint8),
        w_zero=np.uint8(120),
        scale=np.float32(0.01),
        bias=random(*bias),
    )
    check_rewrite(model, f"DynamicQuantizeLinear Mul {fused}")
