"""Convolution, pooling and their inverses, against ONNX Runtime unless a value is given."""

import numpy as np
import pytest

from harness import Const, check_model, check_op, check_op_error, parse_model, random


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 4, 300), (6, 2, 5), {"group": 2, "dilations": [3], "pads": [7, 1]}),
        ((1, 3, 17, 19), (5, 3, 3, 2), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
        ((1, 3, 8, 8), (5, 3, 1, 4), {"strides": [3, 1], "auto_pad": "SAME_UPPER"}),
        ((2, 4, 9, 9), (8, 1, 3, 3), {"group": 4, "auto_pad": "VALID"}),
        ((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), {"pads": [1, 0, 2, 0, 1, 1], "strides": [1, 2, 1]}),
        ((0, 2, 5, 5), (3, 2, 3, 3), {}),
    ],
)
def test_conv(x, w, attributes):
    check_op("Conv", [random(*x), Const(random(*w)), Const(random(w[0]))], opset=11, **attributes)


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 4, 150), (4, 3, 8), {"group": 2, "strides": [4], "pads": [2, 2]}),
        ((1, 3, 5, 6), (3, 2, 3, 3), {"strides": [2, 3], "output_padding": [1, 2], "dilations": [2, 1]}),
        ((1, 3, 5, 6), (3, 2, 3, 4), {"strides": [2, 1], "auto_pad": "SAME_UPPER"}),
        ((1, 3, 5, 6), (3, 2, 3, 4), {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
        ((1, 3, 5, 6), (3, 2, 3, 3), {"strides": [2, 2], "output_shape": [10, 14]}),
        ((1, 2, 3, 4, 2), (2, 2, 2, 2, 3), {"strides": [2, 1, 2], "pads": [0, 1, 1, 1, 0, 0]}),
    ],
)
def test_conv_transpose(x, w, attributes):
    bias = random(w[1] * attributes.get("group", 1))
    check_op("ConvTranspose", [random(*x), Const(random(*w)), Const(bias)], opset=11, **attributes)


POOLS = [
    ((2, 3, 300), {"kernel_shape": [4], "strides": [2], "pads": [2, 1]}),
    ((1, 2, 8, 9), {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}),
    ((1, 2, 5, 5), {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}),
    ((1, 2, 7, 6), {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ((2, 2, 5, 6, 7), {"kernel_shape": [2, 2, 3], "dilations": [2, 1, 2]}),
]


@pytest.mark.parametrize(("shape", "attributes"), POOLS)
def test_pools(shape, attributes):
    x = random(*shape)
    check_op("MaxPool", [x], **attributes)
    check_op("LpPool", [x], p=3, **attributes)
    for flag in (0, 1):
        check_op("MaxPool", [x], outputs=2, storage_order=flag, **attributes)
        check_op("AveragePool", [x], count_include_pad=flag, **attributes)


def test_max_pool_of_negative_integers_ignores_the_padding():
    x = np.array([[[-128, -5, -7]]], np.int8)
    check_op("MaxPool", [x], np.array([[[-128, -5, -5, -7]]], np.int8), kernel_shape=[2], pads=[1, 1])


def test_zeros_from_pad_take_part_in_max_pool():
    model = parse_model(
        """g (float[1,1,2,2] x) => (float[1,1,2,2] y) {
            padded = Pad(x, pads)
            y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(padded)
        }""",
        pads=np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    x = -np.arange(1, 5, dtype=np.float32).reshape(1, 1, 2, 2)
    check_model(model, {"x": x}, np.zeros_like(x))


def test_global_pools():
    x = random(2, 3, 4, 5, 2)
    over = {"axis": (2, 3, 4), "keepdims": True}
    check_op("GlobalAveragePool", [x], x.mean(**over))
    check_op("GlobalMaxPool", [x], x.max(**over))
    check_op("GlobalLpPool", [x], np.abs(x).sum(**over), p=1)


def test_col2im():
    sizes = [Const(np.array([14, 21])), Const(np.array([2, 3]))]
    check_op(
        "Col2Im", [random(2, 12, 140), *sizes], pads=[1, 0, 1, 0], strides=[1, 2], dilations=[2, 1], opset=18
    )


def test_deform_conv():
    x, w, mask = random(2, 12, 18, 17), random(4, 6, 2, 3) / 4, random(2, 18, 17, 17)
    inputs = [x, w, random(2, 36, 17, 17) * 2, random(4), mask]
    check_op("DeformConv", inputs, group=2, offset_group=3, pads=[0, 1, 0, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("Conv", [(1, 3, 5), (2, 4, 3)], {}, "has 3 channels but the weights .* take 4"),
        ("Conv", [(1, 3, 5), (2, 3, 3, 3)], {}, "must have one rank"),
        ("Conv", [(1, 3, 2), (2, 3, 3)], {}, "window of size 3 does not fit"),
        ("Conv", [(1, 3, 5), (2, 3, 3), (3,)], {}, r"bias must have shape \[2\]"),
        ("Conv", [(1, 3, 5), (2, 3, 3)], {"strides": [0]}, "'strides'"),
        ("Conv", [(1, 3, 5), (2, 3, 3)], {"group": 0}, "'group' must be positive"),
        ("Conv", [(1, 3, 5), (2, 3, 3)], {"auto_pad": "SAME"}, "'auto_pad' must be one of"),
        ("ConvTranspose", [(1, 3, 2), (3, 3, 1)], {"pads": [2, 2]}, r"would have sizes \[-2\]"),
        ("MaxPool", [(1, 3, 5, 5)], {"kernel_shape": [2]}, "'kernel_shape' must have 2 entries"),
        ("AveragePool", [(5, 5)], {"kernel_shape": [2]}, "rank 3 or more"),
    ],
)
def test_errors(op, shapes, attributes, message):
    check_op_error(op, [random(*shape) for shape in shapes], message, **attributes)


def test_errors_in_data():
    check_op_error(
        "MaxUnpool", [random(1, 1, 1), np.array([[[2]]])], "index 2 is out of range", kernel_shape=[2]
    )
    check_op_error("Col2Im", [random(1, 2, 3), np.array([5]), np.array([2])], r"must have shape \[1,2,4\]")
