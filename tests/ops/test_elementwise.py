"""Unary, binary and variadic elementwise operators."""

import numpy as np
import pytest

from harness import Const, check_model, check_op, check_op_error, parse_model, random

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
SPECIALS = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1])
BROADCASTS = [
    ((), ()),
    ((3, 700), ()),
    ((1,), (3, 700)),
    ((3, 1), (1, 700)),
    ((2, 1, 5), (4, 1)),
    ((70, 3, 300), (3, 1)),
    ((0, 3), (1, 3)),
    ((2, 0), ()),
]


@pytest.mark.parametrize(("left", "right"), BROADCASTS)
def test_broadcasting(left, right):
    a, b = random(*left), random(*right, seed=1)
    check_op("Sub", [a, b], a - b)
    check_op("Less", [a, b], a < b)
    check_op("Where", [a > 0, b, a], np.where(a > 0, b, a))
    check_op("Sum", [b, b, a], b + b + a)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_wraps(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.max, limits.max - 1, 0, 3], dtype)[:, None]
    b = a.T.copy()
    operators = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}
    operators |= {"Equal": np.equal, "Greater": np.greater, "BitwiseXor": np.bitwise_xor}
    for op, function in operators.items():
        check_op(op, [a, b], function(a, b))
    check_op("Abs", [a], np.abs(a))
    check_op("Sign", [a], np.sign(a))
    check_op("BitwiseNot", [a], ~a)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division(dtype):
    lowest = np.iinfo(dtype).min
    a, b = np.array([-11, 11, lowest], dtype), np.array([3, -3, -1], dtype)
    check_op("Div", [a, b], np.array([-3, -3, lowest], dtype))
    check_op("Div", [Const(a), Const(b)], np.array([-3, -3, lowest], dtype))
    check_op("Mod", [a, b], np.array([1, -1, 0], dtype))
    check_op("Mod", [a, b], np.array([-2, 2, 0], dtype), fmod=1)
    for op in ("Div", "Mod"):
        check_op_error(op, [a, np.array([1, 0, 1], dtype)], f"{op}: cannot divide the integer 11 by zero")


def test_pow_is_exact_for_integers():
    check_op("Pow", [np.int64([3, -1, 2]), np.int32([39, -3, -1])], np.int64([3**39, -1, 0]))
    check_op("Pow", [np.float32([-1]), np.int64([2**24 + 1])], np.float32([-1]))
    check_op("Pow", [np.int32([9]), np.float32([[0.5]])], np.int32([[3]]))
    check_op("Pow", [np.float32([-3]), np.float32([[2]])], np.float32([[9]]))


def test_shifts_past_the_width():
    x, amounts = np.int8([-8, -8, -8, 8, 65]), np.int8([1, 8, -1, 100, 1])
    check_op("BitShift", [x, amounts], np.int8([-4, -1, -1, 0, 32]), opset=28, direction="RIGHT")
    check_op("BitShift", [x, amounts], np.int8([-16, 0, 0, 0, -126]), opset=28, direction="LEFT")


def test_nan_passes_through():
    a, b = SPECIALS[:, None], SPECIALS
    check_op("Max", [a, b], np.maximum(a, b))
    check_op("Min", [a, b], np.minimum(a, b))
    check_op("Relu", [b], np.maximum(b, 0))
    check_op("Sign", [b], np.sign(b))
    check_op("Clip", [b, np.float32(-0.5), np.float32(0.5)], np.clip(b, -0.5, 0.5))


def test_activations_do_not_overflow():
    x = np.float32([-1000, 1000])
    check_op("Sigmoid", [x], np.float32([0, 1]))
    for op in ("Softplus", "Mish", "Swish", "Gelu", "HardSwish"):
        check_op(op, [x], np.float32([0, 1000]), opset=24)


def test_activations_keep_their_relative_accuracy_close_to_zero():
    x = -np.logspace(-30, 1.9, 200, dtype=np.float32)
    check_op("Elu", [x], np.float32(np.expm1(np.float64(x))), rtol=1e-6, atol=0)
    check_op("Softplus", [x], np.float32(np.log1p(np.exp(np.float64(x)))), rtol=1e-6, atol=0)
    check_op("Elu", [SPECIALS], np.where(SPECIALS < 0, np.expm1(SPECIALS), SPECIALS))


@pytest.mark.parametrize("source", ["Neg(x)", "MatMul(x, w)"])
def test_a_missing_clip_bound_is_the_largest_finite_number(source):
    text = f"g (float[2,1] x) => (y) {{ t = {source} y = Clip(t, low) }}"
    model = parse_model(text, w=np.float32([[-1]]), low=np.float32(0))
    check_model(model, {"x": np.float32([[np.inf], [-np.inf]])}, np.float32([[0], [np.finfo("f").max]]))


def test_clip_versions():
    x = np.float32([-2, 0, 2])
    check_op("Clip", [x], np.float32([-1, 0, 2]), opset=10, min=-1.0)
    check_op("Clip", [x, None, np.float32(1)], np.float32([-2, 0, 1]), opset=11)
    check_op("Clip", [x, np.float32(1), np.float32(-1)], np.float32([-1, -1, -1]))
    check_op("Clip", [np.int64([2**60]), np.int64(2**60 + 1)], np.int64([2**60 + 1]))


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.int64, np.complex128, object])
def test_where_moves_any_type(dtype):
    condition = random(2, 40) > 0
    a = np.array(["left"], object) if dtype is object else np.ones(1, dtype)
    b = np.array([["x"], ["y"]], object) if dtype is object else np.zeros((2, 1), dtype)
    check_op("Where", [condition, a, b], np.where(condition, a, b))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [random(2, 3), random(4)], {}, r"cannot broadcast \[2,3\] with \[4\]"),
        ("Add", [random(2), np.int64([1])], {}, "one element type but have float32 and int64"),
        ("Add", [random(2, 2), random(2)], {"opset": 6, "broadcast": 1, "axis": 0}, "opset 7"),
        ("And", [random(2), random(2)], {}, r"must be bool but is float32"),
        ("Sqrt", [np.int32([4])], {}, "floating-point type but got int32"),
        ("Where", [np.int64([1]), random(1), random(1)], {}, "must be bool"),
        ("Clip", [random(3), random(2)], {}, r"one element but is float32\[2\]"),
        ("PRelu", [random(3), random(2, 3)], {}, "slope must broadcast"),
        ("Gelu", [random(3)], {"approximate": "fast"}, "'approximate'.*'fast'"),
        ("SwiGLU", [random(3), random(1)], {"opset": 28}, r"shape \[3\] but is float32\[1\]"),
    ],
)
def test_bad_input(op, inputs, attributes, message):
    check_op_error(op, inputs, message, **attributes)
