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
    check_rewrite(layer(scale, (5,)), "DynamicQuantizeLinear Mul MatMulIntegerToFloat")


def test_a_bias_for_each_row_stays():
    check_rewrite(layer((), (5, 1)), "DynamicQuantizeLinear Mul MatMulIntegerToFloat Add")


def test_a_scale_for_each_row_is_a_near_miss():
    near_miss = ("integer_product", "not one for each column")
    check_rewrite(
        layer((5, 1), (5,)), "DynamicQuantizeLinear MatMulInteger Cast Mul Mul Add", near_miss=near_miss
    )


def test_sums_that_are_an_output_stay():
    check_rewrite(layer((), (5,), "y, sums"), "DynamicQuantizeLinear MatMulInteger Cast Mul Mul Add")
