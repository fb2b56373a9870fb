"""Conversion between element types, through Cast, against NumPy and ml_dtypes."""

import itertools

import ml_dtypes as ml
import numpy as np
import pytest
from onnx import helper

from harness import check_op, check_op_error, run_op

FLOAT8 = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
NARROW_FLOATS = [np.float16, ml.bfloat16, *FLOAT8, ml.float6_e2m3fn, ml.float6_e3m2fn, ml.float4_e2m1fn]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
NARROW_INTEGERS = [ml.int4, ml.uint4, ml.int2, ml.uint2]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def cast(x, dtype, **attributes):
    return run_op("Cast", [x], engine="reference", opset=28, to=code(dtype), **attributes)[0]


def every_value(dtype):
    return np.arange(2 ** ml.finfo(dtype).bits).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def assert_same_floats(actual, expected):
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("dtype", [*NARROW_FLOATS, ml.float8_e8m0fnu])
def test_every_narrow_float_widens_exactly(dtype):
    assert_same_floats(cast(every_value(dtype), np.float32), every_value(dtype))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_rounding_at_every_value_and_around_every_tie(dtype, source):
    with np.errstate(all="ignore"):
        exact = every_value(dtype).astype(np.float32)
        exact = np.unique(exact[np.isfinite(exact)]).astype(np.float64)
        past_the_end = 2 * exact[-1] - exact[-2]
        steps = np.concatenate([[-past_the_end], exact, [past_the_end]])
        ties = ((steps[1:] + steps[:-1]) / 2).astype(np.float32)
        near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
        x = np.concatenate([exact, ties, *near, [np.inf, -np.inf, np.nan, -0.0, 1e-42]]).astype(np.float32)
        assert_same_floats(cast(x.astype(source), dtype, saturate=0), x.astype(dtype))


def test_float16_runs_too_short_for_vector_instructions():
    for x in np.float32(
        [
            [0, -0.0, 2**-25, 3 * 2**-25, 2**-14, 1 + 2**-11, 1 + 3 * 2**-11],
            [65519, 65520, -1e9, np.inf, np.nan, 0.1, -1e-7],
        ]
    ):
        with np.errstate(over="ignore"):
            assert_same_floats(cast(cast(x, np.float16), np.float32), x.astype(np.float16))


@pytest.mark.parametrize("dtype", FLOAT8)
def test_float8_saturates_by_default(dtype):
    top = float(ml.finfo(dtype).max)
    x = np.float32([1e9, -1e9, np.inf, -np.inf, np.nan])
    assert_same_floats(cast(x, dtype), np.float32([top, -top, top, -top, np.nan]))


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2, 2]), ("down", [1, 1, 1, 1]), ("nearest", [1, 1, 2, 2])]
)
def test_e8m0_rounding(mode, expected):
    actual = cast(np.float32([1, 1.25, 1.5, 1.75]), ml.float8_e8m0fnu, round_mode=mode)
    assert_same_floats(actual, np.float32(expected))


def test_e8m0_out_of_range():
    x = np.float32([0, 1e-44, 3e38, np.inf])
    assert cast(x, ml.float8_e8m0fnu).view(np.uint8).tolist() == [0, 0, 254, 254]
    assert cast(x, ml.float8_e8m0fnu, saturate=0).view(np.uint8).tolist() == [255] * 4


def test_wide_values_are_rounded_only_once():
    assert cast(np.float64([1 + 2**-11 + 2**-40]), np.float16)[0] == 1 + 2**-10
    assert float(cast(np.int64([2**60 + 2**52 + 1]), ml.bfloat16)[0]) == 2**60 + 2**53
    assert float(cast(np.int64([2**60 + 2**36 + 1]), np.float32)[0]) == 2**60 + 2**37


def test_every_pair_of_types_keeps_zero_and_one():
    dtypes = [*NARROW_FLOATS, np.float32, np.float64, *INTEGERS, *NARROW_INTEGERS, np.bool_]
    x = np.float32(np.arange(600) % 3 == 0)
    for source, target in itertools.product(dtypes, dtypes):
        assert cast(x.astype(source), target).tobytes() == x.astype(target).tobytes(), (source, target)


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_wrap(source):
    x = np.int64([0, -1, 7, 8, 200, -129, 65536, 2**31, 2**53 + 1, -(2**63), 2**63 - 1]).astype(source)
    for target in [*INTEGERS, *NARROW_INTEGERS, np.bool_, np.float32, np.float64]:
        assert cast(x, target).tolist() == x.astype(target).tolist(), target


def test_floats_truncate_and_never_trap():
    x = np.float32([-1.9, 1.9, np.nan, np.inf, -1e30])
    assert cast(x, np.int32).tolist() == [-1, 1, 0, 2**31 - 1, -(2**31)]
    assert cast(x, np.int64).tolist() == [-1, 1, 0, 2**63 - 1, -(2**63)]
    assert cast(x, ml.int4).tolist() == [-1, 1, 0, 0, 0]
    assert cast(x, np.bool_).all()
    assert cast(np.float64([2**63 + 2048]), np.uint64).tolist() == [2**63 + 2048]


def test_numbers_to_strings():
    assert cast(np.float32([0.1, -2, np.inf, np.nan]), object).tolist() == ["0.1", "-2", "INF", "NaN"]
    assert cast(np.int64([2**63 - 1]), object).tolist() == [str(2**63 - 1)]


def test_strings_to_numbers():
    texts = np.array(["1e-5", "+INF", "-inf", "nAn", " 100.5", "1e999", "-1e-999"], object)
    expected = np.float32([1e-5, np.inf, -np.inf, np.nan, 100.5, np.inf, -0.0])
    assert_same_floats(cast(texts, np.float32), expected)
    assert cast(np.array([str(2**53 + 1), "100.5"], object), np.int64).tolist() == [2**53 + 1, 100]
    check_op_error("Cast", [np.array(["12 apples"], object)], "'12 apples' to float32", to=code(np.float32))


def test_bit_cast():
    x = np.float32([1, -2.5])
    check_op("BitCast", [x], x.view(np.int32), opset=26, to=code(np.int32))
    check_op_error("BitCast", [x], "bits of float32 as int64", opset=26, to=code(np.int64))
