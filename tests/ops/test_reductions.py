"""The Reduce operators and running totals."""

import itertools

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt((x * x).sum(axes)),
    "ReduceSumSquare": lambda x, axes: (x * x).sum(axes),
    "ReduceLogSumExp": lambda x, axes: np.log(np.exp(x).sum(axes)),
}


@pytest.mark.parametrize("op", REDUCTIONS)
def test_every_set_of_axes(op):
    x = random(3, 1, 9, 37)
    for axes in itertools.chain(*(itertools.combinations(range(4), count) for count in range(5))):
        expected = np.float32(REDUCTIONS[op](np.float64(x), axes))
        check_op(op, [x, Const(np.int64(axes))], expected, keepdims=0, noop_with_empty_axes=1)


def test_axes_were_an_attribute():
    x = random(2, 3, 700)
    check_op("ReduceSum", [x], x.sum(1, keepdims=True), opset=12, axes=[-2])
    check_op("ReduceMax", [x], x.max((0, 2)), opset=17, axes=[2, 0], keepdims=0)


def test_sums_stay_accurate_over_millions_of_elements():
    count = 2_000_000
    x = np.full((count, 2), 0.1, np.float32)
    totals = np.cumsum(x, 0, np.float64).astype(np.float32)
    check_op("ReduceSum", [x], 2 * totals[-1, 0], keepdims=0, rtol=1e-6)
    check_op("ReduceMean", [x, np.int64([0])], x[:1], rtol=1e-6, atol=0)
    check_op("CumSum", [x[: count // 10], np.int64(0)], totals[: count // 10], rtol=1e-6)
    check_op("ReduceMean", [np.full(5000, 100, np.float16)], np.float16([100]))


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("ReduceSum", np.float32(0)),
        ("ReduceProd", np.int32(1)),
        ("ReduceMax", np.float16(-np.inf)),
        ("ReduceMax", np.int8(-128)),
        ("ReduceMax", np.False_),
        ("ReduceMin", np.uint8(255)),
        ("ReduceMin", np.int64(2**63 - 1)),
        ("ReduceLogSumExp", np.float32(-np.inf)),
    ],
)
def test_empty_reductions(op, expected):
    check_op(op, [np.zeros(0, expected.dtype)], expected[None])
    check_op(op, [np.zeros((2, 0, 3), expected.dtype), np.int64([1])], np.full((2, 1, 3), expected))
    check_op(op, [np.zeros((0, 3), expected.dtype), np.int64([1])], np.zeros((0, 1), expected.dtype))


def test_large_integers_stay_exact():
    check_op("ReduceSum", [np.int64([2**60, 1, 2])], np.int64([2**60 + 3]))
    check_op("ReduceMax", [np.uint64([2**63 + 1, 5])], np.uint64([2**63 + 1]))
    check_op("ReduceMean", [np.int32([-3, -4])], np.int32([-3]))
    check_op("CumSum", [np.int64([2**60, 1]), np.int32(0)], np.int64([2**60, 2**60 + 1]))


@pytest.mark.parametrize("position", [0, 17, 40])
def test_nan_wins_wherever_it_lies(position):
    x = random(41)
    x[position] = np.nan
    for op in ("ReduceMax", "ReduceMin", "ReduceLogSumExp"):
        check_op(op, [x], np.float32([np.nan]))


def test_log_sum_exp_of_huge_and_infinite_values():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, np.inf], [-np.inf, 3]])
    expected = np.float32([1000 + np.log(2), -np.inf, np.inf, 3])
    check_op("ReduceLogSumExp", [x, np.int64([1])], expected, keepdims=0)


@pytest.mark.parametrize(("reverse", "exclusive"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_cumulative_sums_across_many_columns(reverse, exclusive):
    check_op("CumSum", [random(2, 5, 131), np.int64(-2)], reverse=reverse, exclusive=exclusive)


def test_bad_axes():
    check_op_error("ReduceSum", [random(2, 3), np.int64([2])], "axis 2 is out of range for rank 2")
    check_op_error("CumSum", [random(2, 3), np.int64([0, 1])], "must hold one element")
