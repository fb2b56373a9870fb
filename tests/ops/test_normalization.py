"""Normalisation and loss operators against NumPy in float64."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random


def standardized(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + np.float32(1e-5))


@pytest.mark.parametrize("scale_shape", [(3, 37), (37,), (3, 1), (1, 3, 37), (2, 1, 37), ()])
def test_layer_and_rms_normalization_broadcast_their_parameters(scale_shape):
    x, scale, bias = random(2, 3, 37), random(*scale_shape), random(37, seed=1)
    expected = (standardized(x, (1, 2)) * scale + bias).astype(np.float32)
    check_op("LayerNormalization", [x, Const(scale), Const(bias)], expected, axis=1)
    rms = np.sqrt((x * x).mean((1, 2), keepdims=True) + np.float32(1e-5))
    check_op("RMSNormalization", [x, Const(scale)], x / rms * scale, axis=1)


def test_layer_statistics_stay_float32_for_float16():
    x = random(2, 8, dtype=np.float16)
    wide = x.astype(np.float32)
    statistics = wide.mean(1, keepdims=True), 1 / np.sqrt(wide.var(1, keepdims=True) + np.float32(1e-5))
    check_op(
        "LayerNormalization",
        [x, np.ones(8, np.float16)],
        (standardized(x, 1).astype(np.float16), *statistics),
    )


def test_instance_normalization_of_long_rows_with_a_large_mean():
    x, scale, bias = random(1, 2, 100_003) + 100, random(2), random(2, seed=1)
    expected = standardized(x, 2) * scale[:, None] + bias[:, None]
    check_op("InstanceNormalization", [x, scale, bias], expected.astype(np.float32))


@pytest.mark.parametrize(("opset", "parameters"), [(18, 2), (21, 6)])
def test_group_normalization_scales_groups_and_later_channels(opset, parameters):
    x, scale, bias = random(2, 6, 5), random(parameters), random(parameters, seed=1)
    y = standardized(x.reshape(2, 2, -1), 2).reshape(2, parameters, -1) * scale[:, None] + bias[:, None]
    check_op(
        "GroupNormalization",
        [x, scale, bias],
        y.reshape(x.shape).astype(np.float32),
        num_groups=2,
        opset=opset,
    )


def test_batch_normalization_by_position():
    x, scale, bias, mean, root = random(2, 3, 4), *(random(3, 4, seed=seed) for seed in range(4))
    expected = (x - mean) / np.sqrt(root**2 + np.float32(1e-5)) * scale + bias
    check_op("BatchNormalization", [x, scale, bias, mean, root**2], expected, spatial=0, opset=7)


@pytest.mark.parametrize(("opset", "attributes", "outputs"), [(9, {}, 5), (15, {"training_mode": 1}, 3)])
def test_batch_normalization_in_training(opset, attributes, outputs):
    x, ones = random(4, 3, 5), np.ones(3, np.float32)
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    y = (standardized(x, (0, 2)) + 1).astype(np.float32)
    expected = (y, 0.25 + 0.75 * mean, 0.25 + 0.75 * variance, mean, variance)[:outputs]
    check_op(
        "BatchNormalization", [x, *[Const(ones)] * 4], expected, momentum=0.25, opset=opset, **attributes
    )


@pytest.mark.parametrize("beta", [0.75, 0.5])
def test_lrn_with_an_even_size_reaches_further_forwards(beta):
    x = random(2, 5, 7)
    sums = np.stack([(x[:, max(c - 1, 0) : c + 3] ** 2).sum(1) for c in range(5)], 1)
    check_op("LRN", [x], x / (2 + sums / 4) ** beta, size=4, alpha=1.0, beta=beta, bias=2.0)


def test_lp_normalization_leaves_zeros():
    x = np.array([[3, 0], [-4, 0]], np.float32)
    check_op("LpNormalization", [x], x / 5, axis=0)
    check_op("LpNormalization", [x], x / 7, axis=0, p=1)


def test_empty_inputs():
    ones = np.ones(3, np.float32)
    for x in (random(0, 3, 3), random(2, 3, 0, 3)):
        check_op("LayerNormalization", [x, ones], x)
        check_op("InstanceNormalization", [x, ones, ones], x)
        check_op("BatchNormalization", [x, ones, ones, ones, ones], x)
        check_op("LRN", [x], x, size=3)
        check_op("LpNormalization", [x], x)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("LayerNormalization", [(2, 3), (4,)], {}, r"scale must broadcast to \[2,3\]"),
        ("LayerNormalization", [(2, 3), (3,)], {"axis": 2}, "axis 2 is out of range"),
        ("InstanceNormalization", [(2, 3, 4), (4,), (3,)], {}, r"scale must have shape \[3\]"),
        ("GroupNormalization", [(2, 3, 4), (3,), (3,)], {"num_groups": 2}, "multiple of 2 but is 3"),
        ("BatchNormalization", [(2, 3), (3,), (3,), (3,), (2,)], {}, r"variance must have shape \[3\]"),
        ("LRN", [(2, 3, 4)], {"size": 0}, "'size' must be positive"),
    ],
)
def test_errors(op, shapes, attributes, message):
    check_op_error(op, [random(*shape) for shape in shapes], message, **attributes)


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_label_out_of_range(op):
    check_op_error(op, [random(2, 3), np.array([0, 3])], "label 3 is out of range for 3 classes")
