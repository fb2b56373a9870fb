"""What an operator computes on the way must not overflow or round more than its result does."""

import ml_dtypes
import numpy as np
import pytest

from harness import Const, assert_close, check_op, random, run_op

MICROSOFT = "com.microsoft"
half = np.float16
LARGE = half([[[40000, 50000, 60000, 36000]]])
ONES = np.ones(4, half)


def standardized(x, axes, epsilon=1e-5):
    # Taking an element off first is exact, and keeps float64 itself from losing the variance.
    x = x.astype(np.float64) - np.float64(x.flat[0])
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + np.float32(epsilon))


def test_skip_norms_sum_in_float32():
    x = LARGE.astype(np.float64)
    expected = half(x / np.sqrt((x * x).mean()))
    check_op("SkipSimplifiedLayerNormalization", [LARGE, LARGE, ONES], expected, domain=MICROSOFT)
    check_op("SkipLayerNormalization", [LARGE, LARGE, ONES], half(standardized(x, -1)), domain=MICROSOFT)


@pytest.mark.parametrize("dtype", [half, ml_dtypes.bfloat16])
def test_a_skip_norm_keeps_a_small_input_beside_a_large_skip(dtype):
    x, skip = np.array([[[0.25, 0.5, 1, 0]]], dtype), np.full((1, 1, 4), 4096, dtype)
    expected = (
        standardized(x, -1, 0).astype(dtype),
        np.float32([[[4096.4375]]]),
        np.float32([[[1 / x.astype(np.float64).std()]]]),
        skip,
    )
    check_op("SkipLayerNormalization", [x, skip, ONES.astype(dtype)], expected, domain=MICROSOFT)


def test_embeddings_are_summed_in_float32():
    inputs = [np.int32([[0]]), None, LARGE[0], LARGE[0], None, ONES, 0 * ONES]
    check_op("EmbedLayerNormalization", inputs, half(standardized(LARGE, -1)), domain=MICROSOFT)


def test_a_product_is_scaled_before_it_is_rounded():
    a = np.full((1, 4), 30000, half)
    check_op("FusedMatMul", [a, a.T.copy()], half([[36]]), alpha=1e-8, domain=MICROSOFT)


def test_cross_entropy_weighs_a_log_probability_before_it_is_rounded():
    inputs = [half([[60000, -60000]]), np.array([1]), half([1, 0.25])]
    check_op("SoftmaxCrossEntropyLoss", inputs, half(30000), reduction="sum")


def test_experts_may_pass_through_values_beyond_float16():
    inputs = [
        half([[300]]),
        half([[1]]),
        np.array([[0]]),
        Const(half([[[300]]])),
        None,
        Const(half([[[0.5]]])),
    ]
    check_op("Experts", inputs, half([[45000]]), domain="tensorgraft", opset=1)


@pytest.mark.parametrize(("dtype", "mean"), [(np.float32, 3e6), (np.float64, 1e15)])
@pytest.mark.parametrize(
    ("op", "count", "attributes", "axes"),
    [
        ("LayerNormalization", 2, {"axis": 1}, (1, 2, 3)),
        ("InstanceNormalization", 2, {}, (2, 3)),
        ("GroupNormalization", 2, {"num_groups": 1}, (1, 2, 3)),
        ("BatchNormalization", 4, {"training_mode": 1}, (0, 2, 3)),
        ("MeanVarianceNormalization", 0, {}, (0, 2, 3)),
    ],
)
def test_a_small_variance_beside_a_large_mean(dtype, mean, op, count, attributes, axes):
    x = (mean + random(2, 3, 31, 3, dtype=np.float64)).astype(dtype)
    parameters = [np.ones(3, dtype), np.zeros(3, dtype), np.zeros(3, dtype), np.ones(3, dtype)][:count]
    expected = standardized(x, axes, 1e-5 if count else 0).astype(dtype)
    assert_close(run_op(op, [x, *parameters], engine="reference", **attributes)[0], expected, atol=2e-6)


def test_long_sums_keep_their_small_terms():
    x = np.ones(5000, np.float32)
    x[0] = 2**26
    total, zeros = np.float32(2**26 + 4999), np.zeros(5000, np.int64)
    cases = [
        ("CumSum", [x, np.int64(0)], {}),
        ("ReduceSum", [x], {}),
        ("ReduceL1", [x], {}),
        ("GlobalLpPool", [x[None, None]], {"p": 1}),
        ("LpPool", [x[None, None]], {"p": 1, "kernel_shape": [5000]}),
        ("NegativeLogLikelihoodLoss", [-x[:, None], zeros], {"reduction": "sum"}),
        ("ScatterElements", [np.float32([0]), zeros, x], {"reduction": "add"}),
        ("ScatterND", [np.float32([0]), zeros[:, None], x], {"reduction": "add"}),
    ]
    for op, inputs, attributes in cases:
        assert run_op(op, inputs, engine="reference", **attributes)[0].flat[-1] == total, op
