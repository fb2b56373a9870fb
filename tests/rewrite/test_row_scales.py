"""Layers that quantise their input at run time, a row or a tensor at a time."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import assert_close, random, run

WEIGHT = np.int8(np.clip(random(40, 70) * 30, -64, 64))
SCALES = f32(np.linspace(0.001, 0.002, 70))


def layer(shape, axis=-1, outputs="y"):
    body = """
        magnitude = Abs(x)
        top = ReduceMax(magnitude, axes)
        wanted = Mul(top, factor)
        step = Max(wanted, least)
        quotient = Div(x, step)
        codes = QuantizeLinear(quotient, one, zero)
    """
    product = """
        sums = MatMulInteger(codes, weight, zero)
        floats = Cast<to=1>(sums)
        scaled = Mul(floats, scales)
        rows = Mul(scaled, step)
        biased = Add(rows, bias)
        y = Relu(biased)
    """
    constants = {"factor": f32(1 / 127), "least": np.finfo(f32).tiny, "one": f32(1), "zero": np.uint8(128)}
    constants |= {"axes": ints(axis), "weight": WEIGHT, "scales": SCALES, "bias": random(70)}
    return graph(f"float[{shape}] x", body + product * ("y" in outputs), outputs, **constants)


@pytest.mark.parametrize("shape", ["n,33,40", "1,40", "40"])
@pytest.mark.parametrize("outputs", ["y", "y, codes, step"])
def test_a_scale_for_each_row(shape, outputs):
    check_rewrite(layer(shape, outputs=outputs), "QuantisedRows QuantisedDense")


def test_a_scale_for_each_column_is_a_near_miss():
    model = layer("3,4,40", axis=1, outputs="codes")
    check_rewrite(model, "Abs ReduceMax Mul Max Div QuantizeLinear", near_miss=("row_scales", "each row"))


def test_an_extreme_row_spoils_no_other():
    x = random(6, 40)
    x[0] = 0
    x[1, 3] = np.nan
    x[2, 39] = -np.inf
    x[3] *= 1e36
    x[4] *= 1e-36
    expected = run(layer("n,40"), {"x": x}, "reference")
    assert np.isnan(expected[0][1]).all()
    assert np.isfinite(expected[0][3:]).all()
    assert_close(run(layer("n,40"), {"x": x}), expected)


def test_a_convolution_with_a_scale_for_each_channel():
    body = """
        codes, scale, zero = DynamicQuantizeLinear(x)
        sums = ConvInteger<pads=[1,1,1,1]>(codes, weight, zero)
        floats = Cast<to=1>(sums)
        factors = Mul(scale, scales)
        scaled = Mul(floats, factors)
        y = Add(scaled, bias)
    """
    constants = {
        "weight": WEIGHT.reshape(70, 10, 2, 2),
        "scales": SCALES.reshape(70, 1, 1),
        "bias": random(70, 1, 1),
    }
    check_rewrite(
        graph("float[n,10,5,6] x", body, **constants), "DynamicQuantizeLinear Mul Reshape QuantisedConv"
    )
