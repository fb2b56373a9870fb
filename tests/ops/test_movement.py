"""Operators that reshape, generate, slice, join and pad."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import Const, check_op, check_op_error, random

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)
X = random(2, 3, 4)


def ints(*values):
    return np.array(values, np.int64)


def ar(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (INT64_MIN, INT64_MAX, INT64_MAX, [1]),
        (INT64_MAX, INT64_MIN, INT64_MIN, [4]),
        (-9, -9, -1, [1]),
        (3, 1, 1, []),
        (-3, 9, 2, [2, 4]),
    ],
)
def test_slice_sentinels(start, end, step, expected):
    x, bounds = np.float32([1, 2, 3, 4]), [ints(start), ints(end), ints(0), ints(step)]
    check_op("Slice", [x, *bounds], np.float32(expected))
    check_op("Slice", [x, *map(Const, bounds)], np.float32(expected))


def test_lists_that_were_attributes():
    check_op("Slice", [X], X[:, 1:, :-1], opset=9, starts=[1, 0], ends=[9, -1], axes=[1, 2])
    check_op("Squeeze", [X[:1, :1]], X[0, :1], opset=11, axes=[-3])
    check_op("Unsqueeze", [X], X[None, ..., None], opset=11, axes=[-1, 0])
    check_op("Split", [X], (X[..., :1], X[..., 1:]), opset=11, axis=-1, split=[1, 3])
    padded = np.pad(X, [(0, 0), (1, 0), (0, 2)], constant_values=7)
    check_op("Pad", [X], padded, opset=10, pads=[0, 1, 0, 0, 0, 2], value=7.0)


def test_empty_tensors():
    empty = random(0, 6)
    check_op("Reshape", [empty, ints(0, -1, 2)], random(0, 3, 2))
    check_op("Reshape", [empty, ints(3, 0)], random(3, 0), allowzero=1)
    check_op("Concat", [empty, ar(2, 6), empty], ar(2, 6), axis=0)
    check_op("Split", [X, ints(0, 3)], (X[:, :0], X), axis=1)
    check_op("Transpose", [empty], empty.T)
    check_op("Expand", [ar(1, 6), ints(0, 1)], empty)
    check_op("Tile", [ar(2, 3), ints(0, 2)], empty)
    check_op("Pad", [empty, ints(1, 0, 0, 0)], np.zeros((1, 6), np.float32))
    check_op("Trilu", [empty.T], empty.T)
    check_op("Range", [np.int64(3), np.int64(3), np.int64(1)], ints())


def test_scalars():
    x = np.float32(5)
    check_op("Transpose", [x], x)
    check_op("Reshape", [x[None], ints()], x)
    check_op("Tile", [x, ints()], x)
    check_op("Pad", [x, ints()], x)
    check_op("Flatten", [x], x.reshape(1, 1), axis=0)
    check_op("ConstantOfShape", [ints()], np.float32(0))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64, np.complex128, object])
def test_every_element_size(dtype):
    x = np.arange(24).reshape(2, 3, 4)
    x = x.astype(str).astype(object) if dtype is object else x.astype(dtype)
    check_op("Transpose", [x], x.transpose(2, 0, 1), perm=[2, 0, 1])
    check_op("Concat", [x, x[:, :1]], np.concatenate([x, x[:, :1]], 1), axis=1)
    check_op("Tile", [x, ints(1, 2, 3)], np.tile(x, (1, 2, 3)))
    check_op("Pad", [x, ints(1, 0, 2, 0, 1, 0)], np.pad(x, [(1, 0), (0, 1), (2, 0)], "edge"), mode="edge")
    check_op("Gather", [x, ints(2, -3)], x[:, [2, 0]], axis=1)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_wider_than_the_axis_and_cropping(mode):
    for axis, (before, after) in itertools.product(range(3), [(7, 9), (-1, 3), (2, -1)]):
        kept = X.take(range(max(-before, 0), X.shape[axis] + min(after, 0)), axis)
        widths = [(max(before, 0), max(after, 0)) if i == axis else (0, 0) for i in range(3)]
        check_op("Pad", [X, ints(before, after), None, ints(axis)], np.pad(kept, widths, mode), mode=mode)


def test_constant_forms():
    check_op("Constant", [], np.int64(3), value_int=3)
    check_op("Constant", [], ints(3, 4), value_ints=[3, 4])
    check_op("Constant", [], np.float32(0.5), value_float=0.5)
    check_op("Constant", [], np.float32([0.5]), value_floats=[0.5])
    check_op("Constant", [], np.array("a", object), value_string="a")
    check_op("Constant", [], np.array(["a", "b"], object), value_strings=["a", "b"])
    parts = numpy_helper.from_array(np.float32([7]), "v"), numpy_helper.from_array(ints(1))
    check_op("Constant", [], np.float32([0, 7, 0]), sparse_value=helper.make_sparse_tensor(*parts, [3]))


def test_range():
    check_op("Range", [np.int64(2**60), np.int64(2**60 - 5), np.int64(-2)], 2**60 - ints(0, 2, 4))
    for bounds in np.float32([[0, 0.3, 0.1], [1, -0.2, -0.3], [-1.7, 0.4, 0.7], [0.1, 2.5, 0.2]]):
        check_op("Range", list(bounds), np.arange(*bounds.tolist()).astype(np.float32))


def test_diagonals_far_outside():
    check_op("Trilu", [X, np.int64(INT64_MIN)], X)
    check_op("Trilu", [X, np.int64(INT64_MAX)], X, upper=0)
    check_op("EyeLike", [X[0]], np.zeros((3, 4), np.int32), k=INT64_MAX, dtype=onnx.TensorProto.INT32)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Reshape", [X, ints(5, -1)], {}, r"reshape float32\[2,3,4\] to \[5,-1\]"),
        ("Reshape", [X, ints(-1, -1)], {}, "only one size may be -1"),
        ("Reshape", [X, ints(2**62, 2**62)], {}, "counts of elements differ"),
        ("Reshape", [X, ints(0, 0, 0, 0)], {}, "an axis that the input lacks"),
        ("Squeeze", [X, ints(1)], {}, "cannot squeeze axis 1"),
        ("Unsqueeze", [X, ints(0, -5)], {}, "axis 0 appears twice"),
        ("Flatten", [X], {"axis": 4}, "axis 4 is out of range for rank 3"),
        ("Transpose", [X], {"perm": [1, 0]}, r"\[1,0\] does not fit rank 3"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "cannot hold a zero"),
        ("Slice", [X, ints(0, 0), ints(1)], {}, "must have one length"),
        ("Concat", [X, random(2, 4, 4)], {"axis": 0}, r"cannot join float32\[2,3,4\] and float32\[2,4,4\]"),
        ("Split", [X, ints(1, 2)], {"outputs": 2}, r"size of 2 into 2 outputs of sizes \[1,2\]"),
        ("Split", [X], {"outputs": 2, "axis": 1, "opset": 13}, "3 into 2 equal parts"),
        ("Expand", [random(1), ints(-1)], {}, "cannot be negative but is -1"),
        ("Tile", [X, ints(2)], {}, "one entry for each axis"),
        ("Pad", [X, ints(1, 1)], {}, "3 axes need 6 pads"),
        ("Pad", [random(2), ints(-2, -1)], {}, "cannot be negative but is -1"),
        ("Pad", [random(0), ints(1, 1)], {"mode": "edge"}, "keeps none"),
        ("DepthToSpace", [random(1, 6, 2, 2)], {"blocksize": 2}, "multiple of 4 but is 6"),
        ("ConstantOfShape", [ints(2**40, 2**40)], {}, "too many elements"),
        ("Range", [np.int64(0), np.int64(3), np.int64(0)], {}, "cannot be zero"),
        ("Range", [np.float32(0), np.float32(np.inf), np.float32(1)], {}, "no finite length"),
    ],
)
def test_bad_input(op, inputs, attributes, message):
    check_op_error(op, inputs, message, **attributes)
