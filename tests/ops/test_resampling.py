"""Resize, GridSample and the operators on boxes, against ONNX Runtime unless a value is given."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "transform", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resize(mode, transform):
    x = random(2, 2, 10, 9)
    options = {"mode": mode, "coordinate_transformation_mode": transform, "opset": 19}
    check_op("Resize", [x, None, Const(floats(1, 1, 0.7, 2.3))], **options)
    check_op("Resize", [x, None, None, np.array([2, 2, 23, 5])], **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [(1, 2, 3, 1), (1, 1, 2, 1), (1, 1, 1, 1), (1, 1, 2, 0.5, 3)])
def test_resize_of_other_axes(mode, scales):
    check_op("Resize", [random(*(2, 3, 4, 6, 2)[: len(scales)]), None, floats(*scales)], mode=mode, opset=19)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_early_versions(mode):
    x = random(1, 2, 5, 7)
    check_op("Upsample", [x], mode=mode, scales=[1.0, 1.0, 2.0, 1.5], opset=7)
    check_op("Upsample", [x, floats(1, 1, 3, 2)], mode=mode, opset=9)
    check_op("Resize", [x, floats(1, 1, 0.6, 2.5)], mode=mode, opset=10)
    check_op("Resize", [x, Const(floats()), Const(floats()), np.array([1, 2, 9, 3])], mode=mode, opset=11)
    check_op("Resize", [x, floats(), floats(), np.array([1, 2, 9, 3])], mode=mode, opset=11)


def test_centres_of_version_11():
    inputs = [random(1, 2, 4, 7), floats(), floats(), np.array([1, 2, 3, 9])]
    check_op(
        "Resize",
        inputs,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
        opset=11,
    )


def test_a_rounded_scale_keeps_its_meaning():
    x = np.arange(9, dtype=np.float32)
    check_op(
        "Resize",
        [x, None, floats(1 / 3)],
        x[::3],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )


@pytest.mark.parametrize("dtype", [bool, np.float16, np.int64, np.complex128, str])
def test_nearest_moves_any_type(dtype):
    x = np.array([[0, 1], [2, 3]]).astype(dtype)
    x = x.astype(object) if dtype is str else x
    check_op("Resize", [x, None, floats(2, 3)], x.repeat(2, 0).repeat(3, 1))


def test_interpolated_integers_round_and_saturate():
    x = np.array([0, 0, 255, 255], np.uint8)
    expected = np.array([0, 0, 0, 128, 255, 255, 255], np.uint8)
    check_op(
        "Resize",
        [x, None, None, np.array([7])],
        expected,
        mode="cubic",
        coordinate_transformation_mode="align_corners",
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([None, floats(2)], "'scales' must have 2 entries but has 1"),
        ([None, floats(1, -1)], "scale must be positive"),
        ([None, floats(1, np.nan)], "scale must be positive"),
        ([None, floats(1, 1e30)], "cannot resize an axis"),
        ([None, None, np.array([2, -3])], r"sizes \[2,-3\]"),
        ([None, floats(1, 1), np.array([2, 3])], "exactly one of"),
        ([], "exactly one of"),
    ],
)
def test_resize_errors(inputs, message):
    check_op_error("Resize", [random(2, 3), *inputs], message)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, padding, corners):
    inputs = [random(2, 9, 5, 6), random(2, 17, 16, 2)]
    check_op(
        "GridSample", inputs, mode=mode, padding_mode=padding, align_corners=corners, opset=16, atol=5e-5
    )


def test_grid_sample_far_outside():
    x, grid = floats(1, 2, 3).reshape(1, 1, 3), floats(-np.inf, 1e30, np.nan).reshape(1, 3, 1)
    check_op("GridSample", [x, grid], floats(0, 0, np.nan).reshape(1, 1, 3))
    check_op("GridSample", [x, grid], floats(1, 3, np.nan).reshape(1, 1, 3), padding_mode="border")


def boxes(count, size):
    corners = np.random.default_rng(count).uniform(-0.2 * size, size, (count, 2, 2))
    return np.sort(corners, 1).reshape(count, 4).astype(np.float32)


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(opset, ratio, mode):
    inputs = [random(2, 11, 12, 15), boxes(20, 32), np.arange(20) % 2]
    sizes = {"output_height": 3, "output_width": 4, "spatial_scale": 0.5}
    check_op("RoiAlign", inputs, sampling_ratio=ratio, mode=mode, opset=opset, **sizes)


def test_max_roi_pool():
    regions = np.column_stack([np.arange(20, dtype=np.float32) % 2, boxes(20, 32)])
    check_op("MaxRoiPool", [random(2, 3, 12, 15), regions], pooled_shape=[2, 3], spatial_scale=0.5, opset=13)


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred):
    tied_scores = random(2, 3, 200).round(1)
    inputs = [np.abs(boxes(400, 50)).reshape(2, 200, 4), tied_scores, np.array([70]), floats(0.4), floats(-1)]
    check_op("NonMaxSuppression", inputs, center_point_box=centred, opset=11)


def test_no_boxes():
    check_op(
        "NonMaxSuppression", [random(1, 0, 4), random(1, 2, 0), np.array([5])], np.zeros((0, 3), np.int64)
    )
    check_op("RoiAlign", [random(1, 2, 3, 3), random(0, 4), np.zeros(0, np.int64)], random(0, 2, 1, 1))


def test_box_errors():
    x = random(1, 2, 3, 3)
    check_op_error("RoiAlign", [x, boxes(1, 3), np.array([1])], "batch index 1 is out of range")
    check_op_error("RoiAlign", [x, floats([0, 0, 1e30, 1]), np.array([0])], "samples in each bin")
    check_op_error("MaxRoiPool", [x, floats([-1, 0, 0, 1, 1])], "batch index -1", pooled_shape=[1, 1])
    check_op_error(
        "NonMaxSuppression", [random(1, 3, 4), random(1, 1, 2)], r"boxes must have shape \[1,2,4\]"
    )
