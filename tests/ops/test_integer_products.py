"""Matrix products and convolutions of 8-bit integers, and of weights quantised in blocks."""

import ml_dtypes
import numpy as np
import pytest

from harness import Const, check_op, check_op_error, op_model, random, run_onnxruntime

f32 = np.float32
MICROSOFT = {"domain": "com.microsoft"}
SIGNS = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.uint8), (np.int8, np.int8)]


def codes(*shape, dtype=np.uint8, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).integers(0, 256, shape, np.uint8)).view(dtype)


def scales(*shape):
    return np.asarray(np.abs(random(*shape)) * f32(0.01) + f32(0.001))


def integer_product(a, b, a_zero, b_zero):
    a_zero = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    return (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)


@pytest.mark.parametrize(("a_type", "b_type"), SIGNS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(7, 33), (33, 19), (), ()],
        [(2, 7, 33), (33, 19), (7,), (19,)],
        [(2, 3, 7, 5), (2, 3, 5, 4), (), ()],
        [(2, 3, 7, 5), (3, 5, 4), (2, 3, 7, 1), (3, 1, 4)],
        [(7, 5), (2, 5, 4), (), (4,)],
        [(5,), (5, 4), (), (4,)],
        [(3, 5), (5,), (), ()],
        [(2, 0), (0, 3), (), ()],
        [(0, 2), (2, 3), (), ()],
    ],
)
def test_matmul_integer(a_type, b_type, shapes):
    a, b, a_zero, b_zero = (codes(*s, dtype=t) for s, t in zip(shapes, [a_type, b_type] * 2))
    expected = integer_product(a, b, a_zero, b_zero)
    check_op("MatMulInteger", [a, b, a_zero, b_zero], expected)
    check_op("MatMulInteger", [a, Const(b), a_zero, Const(b_zero)], expected)
    check_op("MatMulInteger", [a, Const(b)], a.astype(np.int32) @ b)


@pytest.mark.parametrize(("a_type", "b_type"), SIGNS)
@pytest.mark.parametrize("columns", [(), (19,)])
def test_matmul_integer_to_float(a_type, b_type, columns):
    a, b = codes(2, 7, 33, dtype=a_type), codes(33, 19, dtype=b_type)
    zeros = [codes(dtype=a_type), codes(*columns, dtype=b_type)]
    bias = random(19)
    expected = integer_product(a, b, *zeros) * (0.25 * scales(*columns).astype(float)) + bias
    inputs = [a, Const(b), f32(0.25), Const(scales(*columns)), *zeros, Const(bias)]
    check_op("MatMulIntegerToFloat", inputs, expected.astype(f32), **MICROSOFT)


def test_dynamic_quantize_matmul():
    inputs = [random(2, 7, 33), Const(codes(33, 19)), scales(19), codes(19), random(19)]
    check_op("DynamicQuantizeMatMul", inputs, **MICROSOFT)


@pytest.mark.parametrize("columns", [(), (19,)])
def test_qlinear_matmul(columns):
    a = [codes(2, 7, 33), f32(0.02), np.uint8(120)]
    b = [Const(codes(33, 19)), scales(*columns), codes(*columns)]
    check_op("QLinearMatMul", [*a, *b, f32(0.1), np.uint8(100)], opset=10)


CONVOLUTIONS = [
    ((2, 3, 9, 8), (5, 3, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((1, 4, 40, 40), (6, 2, 3, 3), {"group": 2, "dilations": [2, 1]}),
    ((2, 3, 7, 7), (3, 1, 3, 3), {"group": 3, "auto_pad": "SAME_UPPER"}),
    ((1, 300, 500), (9, 300, 3), {"pads": [1, 1]}),
]


@pytest.mark.parametrize(("x_type", "w_type"), SIGNS)
@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_conv_integer(x_type, w_type, x_shape, w_shape, attributes):
    # Values this small keep ONNX Runtime's float32 convolution exact.
    x, w = codes(*x_shape, dtype=x_type) // 4, codes(*w_shape, dtype=w_type)
    x_zero, w_zero = x_type(21), codes(w_shape[0], dtype=w_type)
    centred = [x.astype(f32) - x_zero, (w.T.astype(f32) - w_zero).T]
    (expected,) = run_onnxruntime(*op_model("Conv", centred, **attributes))
    check_op("ConvInteger", [x, Const(w), x_zero, w_zero], expected.astype(np.int32), **attributes)


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_qlinear_conv(x_shape, w_shape, attributes):
    x = [codes(*x_shape), f32(0.02), np.uint8(120)]
    w = [Const(codes(*w_shape)), scales(w_shape[0]), np.uint8(128)]
    bias = (random(w_shape[0]) * 1000).astype(np.int32)
    check_op("QLinearConv", [*x, *w, f32(0.1), np.uint8(100), bias], **attributes)


def nbits_weight(depth, columns, bits, block_size, zeros=None):
    blocks = -(-depth // block_size)
    zero_points = {
        None: None,
        "packed": codes(columns, -(-blocks * bits // 8)),
        "float": random(columns, blocks),
    }
    inputs = [codes(columns, blocks, block_size * bits // 8), scales(columns, blocks), zero_points[zeros]]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block_size} | MICROSOFT
    return [value if value is None else Const(value) for value in inputs], attributes


@pytest.mark.parametrize("rows", [(1,), (2, 5), (0,)])
@pytest.mark.parametrize(("depth", "block_size"), [(96, 32), (41, 16), (300, 128)])
@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, None), (4, "packed"), (4, "float"), (8, "packed"), (2, "packed")]
)
def test_matmul_nbits(rows, depth, block_size, bits, zeros):
    weight, attributes = nbits_weight(depth, 19, bits, block_size, zeros)
    check_op("MatMulNBits", [random(*rows, depth), *weight, None, Const(random(19))], **attributes)


def test_matmul_nbits_with_fed_weights_and_groups():
    # With g_idx, ONNX Runtime reads packed zero points otherwise than it does without.
    weight, attributes = nbits_weight(64, 5, 4, 32, "float")
    check_op("MatMulNBits", [random(3, 64), *(entry.value for entry in weight)], **attributes)
    groups = np.arange(64, dtype=np.int32) % 2
    check_op("MatMulNBits", [random(3, 64), *weight, Const(groups)], **attributes)
    check_op_error("MatMulNBits", [random(3, 64), *weight, groups + 1], "g_idx holds 2", **attributes)


def test_matmul_nbits_in_float16():
    (packed, scale, _), attributes = nbits_weight(64, 5, 4, 32)
    inputs = [random(3, 64, dtype=np.float16), packed, Const(scale.value.astype(np.float16))]
    check_op("MatMulNBits", inputs, **attributes)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_block_quantized_bytes(bits, has_zeros):
    zeros = [Const(codes(9, -(-3 * bits // 8)))] if has_zeros else []
    inputs = [Const(codes(9, 48 * bits // 8)), np.int64([[8, -2], [0, 3]]), Const(scales(9, 3)), *zeros]
    check_op("GatherBlockQuantized", inputs, bits=bits, block_size=16, **MICROSOFT)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("gather_axis", [0, 1, 2])
@pytest.mark.parametrize("indices", [np.int32([[2, -1], [99, 0]]), np.int64(1)])
def test_gather_block_quantized_nibbles(dtype, gather_axis, indices):
    data, zeros = (codes(3, 20, 4) % 8).astype(dtype), (codes(3, 2, 4) % 8).astype(dtype)
    inputs = [Const(data), indices, Const(scales(3, 2, 4)), Const(zeros)]
    check_op("GatherBlockQuantized", inputs, gather_axis=gather_axis, block_size=16, **MICROSOFT)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("MatMulInteger", [codes(2, 3), codes(4, 2)], "3 and 4 differ"),
        ("MatMulInteger", [random(2, 3), codes(3, 2)], "must be int8 or uint8"),
        ("MatMulInteger", [codes(2, 3), codes(3, 2), codes(3)], "one element for each row"),
        ("MatMulInteger", [codes(2, 3), codes(3, 2), None, codes(3, 1)], "one element for each column"),
        ("MatMulInteger", [codes(2, 3), codes(3, 2), np.int8(0)], "must have the element type"),
        ("ConvInteger", [codes(1, 1, 3), codes(2, 1, 1), None, codes(3)], "one element or 2"),
    ],
)
def test_bad_operands(op, inputs, message):
    check_op_error(op, inputs, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": 48}, "rows of K = 48"),
        ({"N": 6}, "B must have 192 elements"),
        ({"bits": 3}, "bits must be 2, 4 or 8 but is 3"),
        ({"block_size": 24}, "power of two"),
        ({"weight_prepacked": 1}, "weight_prepacked is not supported"),
    ],
)
def test_bad_block_weights(change, message):
    weight, attributes = nbits_weight(64, 5, 4, 32)
    check_op_error("MatMulNBits", [random(3, 64), *weight], message, **attributes | change)
