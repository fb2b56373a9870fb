"""Operators that gather, scatter and order."""

import numpy as np
import pytest

from harness import check_op, check_op_error, random

X = random(2, 3, 4)
NO_INDICES = np.int64([])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gathers_large_enough_for_threads(axis):
    x = random(30, 41, 53)
    indices = np.random.default_rng(0).integers(-30, 30, x.shape)
    check_op("Gather", [x, np.int32(indices[0, :5, :9])], x.take(indices[0, :5, :9], axis), axis=axis)
    check_op("GatherElements", [x, indices], np.take_along_axis(x, indices, axis), axis=axis)


def test_indices_smaller_than_the_data():
    indices = np.int64([[[2], [0]]])
    check_op("GatherElements", [X, indices], axis=2)
    check_op("ScatterElements", [X, indices, random(1, 2, 1)], axis=2)
    check_op("Scatter", [X, indices, random(1, 2, 1)], axis=1, opset=9)


def test_nothing_selected():
    check_op("Gather", [X, NO_INDICES], X[:, :0], axis=1)
    check_op("GatherND", [X, NO_INDICES.reshape(0, 2)], random(0, 4))
    check_op("ScatterND", [X, NO_INDICES.reshape(0, 2), random(0, 4)], X, reduction="add")
    check_op("Compress", [X, np.array([False])], X[:0], axis=0)
    check_op("NonZero", [np.zeros((2, 3), np.float32)], NO_INDICES.reshape(2, 0))
    check_op("TopK", [X, np.int64([0])], (X[..., :0], NO_INDICES.reshape(2, 3, 0)))
    check_op("Unique", [random(0)], (random(0), NO_INDICES, NO_INDICES, NO_INDICES))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_many_element_indices(axis):
    """More than are addressed in one piece, with rows that straddle the pieces."""
    x, updates = random(23, 50, 61), random(23, 50, 61, seed=1)
    indices = np.argsort(updates, axis) - x.shape[axis] * (x > 0)
    check_op("GatherElements", [x, indices], np.take_along_axis(x, indices, axis), axis=axis)
    placed = x.copy()
    np.put_along_axis(placed, indices, updates, axis)
    check_op("ScatterElements", [x, indices, updates], placed, axis=axis)
    check_op(
        "ScatterElements", [x, indices.astype(np.int32), updates], x + placed, axis=axis, reduction="add"
    )


def test_non_zero():
    x = np.where(X > 0, X, -0.0).astype(np.float32)
    check_op("NonZero", [x], np.array(np.nonzero(x)))


def test_integer_means_round_down_and_do_not_overflow():
    data, updates = np.int64([-1, 2**63 - 1, 5]), np.int64([-2, 2**63 - 3])
    expected = np.int64([-2, 2**63 - 2, 5])
    check_op("ScatterElements", [data, np.int64([0, 1]), updates], expected, opset=29, reduction="mean")


def test_one_hot_takes_negative_indices_from_version_11():
    inputs = [np.int64([-1, 0, 5]), np.float32(2), np.int32([0, 9])]
    check_op("OneHot", inputs, np.int32([[0, 0], [9, 0], [0, 0]]), opset=9)
    check_op("OneHot", inputs, np.int32([[0, 9], [9, 0], [0, 0]]), opset=11)


def test_top_k_ties_go_to_the_lower_index():
    x, expected = np.float32([1, 3, 3, 0, 3]), (np.float32([3, 3]), np.int64([1, 2]))
    check_op("TopK", [x, np.int64([2])], expected)
    check_op("TopK", [x], expected, opset=9, k=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
@pytest.mark.parametrize("k", [1, 7, 300])
def test_top_k_is_a_stable_sort(dtype, k):
    x = np.round(random(2, 300, 3) * 4).astype(dtype)
    for largest in (0, 1):
        order = np.argsort(-x if largest else x, axis=1, kind="stable")[:, :k]
        check_op(
            "TopK", [x, np.int64([k])], (np.take_along_axis(x, order, 1), order), axis=1, largest=largest
        )


def test_nan_counts_as_an_extreme():
    x = np.float32([1, np.nan, np.inf, np.nan])
    check_op("TopK", [x, np.int64([3])], (x[[1, 3, 2]], np.int64([1, 3, 2])))
    check_op("ArgMax", [x], np.int64([1]))
    check_op("ArgMin", [x], np.int64([3]), select_last_index=1)


@pytest.mark.parametrize("x", [np.array(["b", "", "b", "a"], object), np.complex64([1j, 2, 1j, 0])])
def test_unique_beyond_real_numbers(x):
    check_op("Unique", [x], np.unique(x, return_index=True, return_inverse=True, return_counts=True))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Gather", [X, np.int64([3])], {"axis": 1}, "Gather: index 3 is out of range for axis 1 of size 3"),
        ("Gather", [X, np.int64(-(2**63))], {}, "index -9223372036854775808"),
        ("Gather", [X, np.float32([0])], {}, "indices must hold integers"),
        ("GatherElements", [X, np.int64([[[4]]])], {"axis": 2}, "index 4 is out of range"),
        ("GatherElements", [X, np.zeros((3, 1, 1), np.int64)], {"axis": 2}, "larger than the data"),
        ("GatherND", [X, np.int64([0, 0, 0, 0])], {}, "cannot address the data"),
        ("GatherND", [X, np.int64([[0], [0], [0]])], {"batch_dims": 1}, "cannot address the data"),
        ("ScatterND", [X, np.int64([[0, -4]]), random(1, 4)], {}, "index -4 is out of range for axis 1"),
        ("ScatterND", [X, np.int64([[0, 0]]), random(1, 3)], {}, r"updates must have shape \[1,4\]"),
        ("TensorScatter", [X, X[:, :2], np.int64([0, 2])], {"opset": 24}, "2 positions from index 2"),
        ("ReverseSequence", [X, np.int64([1, 3, 1])], {}, "length 3 is not between 0 and 2"),
        ("Compress", [X, np.array([False, False, True])], {"axis": 0}, "index 2 is out of range"),
        ("OneHot", [np.int64([0]), np.int64(2), random(3)], {}, "an off value and an on value"),
        ("TopK", [X, np.int64([5])], {"outputs": 2}, "cannot take 5 elements from axis 2"),
        ("ArgMax", [random(0, 2)], {}, "is empty"),
    ],
)
def test_bad_input(op, inputs, attributes, message):
    check_op_error(op, inputs, message, **attributes)
