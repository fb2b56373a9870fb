"""QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear, and the packing operators."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from harness import Const, check_op, check_op_error, op_model, random

f32 = np.float32
CODE_TYPES = [np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.uint4, ml_dtypes.int4, ml_dtypes.int2]
# The shape of the scale, its axis and the block size, for an input of shape [3,5,7].
GRANULARITIES = [((), 1, 0), ((3,), 0, 0), ((5,), 1, 0), ((7,), -1, 0), ((3, 3, 7), 1, 2), ((3, 5, 2), 2, 4)]


def codes(shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(np.random.default_rng(1).integers(limits.min, limits.max + 1, shape)).astype(dtype)


def spread(parameter, axis, block):
    if block:
        return np.repeat(parameter, block, axis).take(range((3, 5, 7)[axis]), axis).astype(f32)
    return np.moveaxis(parameter.reshape(-1, 1, 1), 0, axis).astype(f32)


@pytest.mark.parametrize("dtype", CODE_TYPES)
@pytest.mark.parametrize(("shape", "axis", "block"), GRANULARITIES)
def test_each_granularity(dtype, shape, axis, block):
    x = random(3, 5, 7) * 20
    scale = np.asarray(np.abs(random(*shape)) + f32(0.01))
    zero = codes(shape, dtype)
    scales, zeros = spread(scale, axis, block), spread(zero, axis, block)
    limits = ml_dtypes.iinfo(dtype)
    q = np.clip(np.rint(x / scales) + zeros, limits.min, limits.max)
    options = {"axis": axis, "block_size": block, "opset": 25}
    check_op("QuantizeLinear", [x, scale, zero], q.astype(dtype), **options)
    check_op("DequantizeLinear", [q.astype(dtype), scale, zero], (q - zeros) * scales, **options)


def test_ties_go_to_even_before_the_zero_point_is_added():
    x = f32([0.5, 1.5, 2.5, -0.5, np.inf, -np.inf, 1e30])
    check_op("QuantizeLinear", [x, Const(f32(1)), Const(np.uint8(1))], np.uint8([1, 3, 3, 1, 255, 0, 255]))
    check_op(
        "QuantizeLinear", [x, f32(1)], np.int8([0, 2, 2, 0, 127, -128, 127]), output_dtype=TensorProto.INT8
    )


def test_division_has_the_precision_of_the_scale():
    # The quotient 100.53 is 100.5 in float16.
    inputs = [f32([100.53]), np.float16(1)]
    check_op("QuantizeLinear", inputs, np.uint8([100]))
    check_op("QuantizeLinear", inputs, np.uint8([101]), precision=TensorProto.FLOAT)


def test_empty_and_scalar_inputs():
    check_op("QuantizeLinear", [np.zeros((0, 2), f32), f32([1, 2])], np.zeros((0, 2), np.uint8))
    check_op("DequantizeLinear", [np.int32(-7), f32(0.5)], f32(-3.5))
    empty = np.zeros((2, 0), f32)
    check_op("DynamicQuantizeLinear", [empty], (empty.astype(np.uint8), f32(1), np.uint8(0)))


@pytest.mark.parametrize("x", [random(3, 50), np.abs(random(33)), -np.abs(random(33)), random(300, 301)])
def test_dynamic_quantize_equals_onnxruntime(x):
    check_op("DynamicQuantizeLinear", [x], outputs=3, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("QuantizeLinear", [random(2, 3), f32([1, 2])], {}, "one element for each position on axis 1"),
        ("QuantizeLinear", [random(2, 3), f32([1, 2])], {"axis": 2}, "axis 2 is out of range"),
        (
            "QuantizeLinear",
            [random(2, 3), f32([1, 2, 3]), np.uint8(0)],
            {},
            "must have the shape of the scale",
        ),
        ("QuantizeLinear", [random(2, 5), random(2, 2)], {"block_size": 2}, r"scale of shape \[2,3\]"),
        ("QuantizeLinear", [random(2), f32(1), np.uint8(0)], {"output_dtype": 3}, "output_dtype is int8"),
        ("DequantizeLinear", [np.uint8([1]), f32(1), np.int8(0)], {}, "must have the element type"),
        ("DequantizeLinear", [random(2), f32(1)], {}, "cannot dequantise float32"),
        ("Pack", [np.uint8([1, 8])], {"bits": 3}, "cannot pack the code 8"),
        ("Pack", [np.uint8([1])], {"bits": 3, "radix": 3}, "either 'bits' or both"),
        ("Pack", [np.uint8([1])], {"radix": 3, "group_size": 40}, "does not fit in 63 bits"),
        ("Unpack", [np.uint8([1]), np.int64(3)], {"bits": 3}, "3 codes take 2 words"),
        ("Unpack", [np.uint8([1]), np.int64(-1)], {"bits": 3}, "count -1 is out of range"),
        ("Unpack", [np.uint8([243]), np.int64(5)], {"radix": 3, "group_size": 5}, "the group 243"),
        ("DequantizePacked", [np.uint8([1])], {"format": "gguf:q4_0", "shape": [32]}, r"needs uint8\[18\]"),
        ("DequantizePacked", [np.uint8([1])], {"format": "gguf:q4_0", "shape": [32, 1]}, "multiple of 32"),
        (
            "DequantizePacked",
            [np.uint8([1])],
            {"format": "gguf:iq1_s", "shape": [256]},
            "'gguf:iq1_s' is not",
        ),
    ],
)
def test_bad_input(op, inputs, attributes, message):
    check_op_error(op, inputs, message, opset=29, **attributes)


def evaluated_by_onnx(op, inputs, **attributes):
    model, feeds = op_model(op, inputs, opset=29, **attributes)
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)[0]


@pytest.mark.parametrize("storage", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "group"), [(2, 1), (32, 1), (256, 1), (3, 5), (3, 39), (255, 7)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_pack_and_unpack(storage, radix, group, axis):
    x = np.random.default_rng(0).integers(0, radix, (3, 83, 5), np.uint8)
    coding = {"radix": radix, "group_size": group, "axis": axis}
    packed = evaluated_by_onnx("Pack", [x], output_type=storage, **coding)
    check_op("Pack", [x], packed, output_type=storage, opset=29, **coding)
    check_op("Unpack", [packed, np.int64(x.shape[axis])], x, opset=29, **coding)


GGUF_BLOCKS = {
    32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17},
    64: {"q2_0": 18, "nvfp4": 36},
    128: {"q1_0": 18},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292}
    | {"iq4_xs": 136, "tq1_0": 54, "tq2_0": 66},
}


@pytest.mark.parametrize(
    ("name", "elements", "size"),
    [(name, elements, size) for elements, sizes in GGUF_BLOCKS.items() for name, size in sizes.items()],
)
def test_gguf_formats(name, elements, size):
    x = np.random.default_rng(0).integers(0, 256, 40 * size, np.uint8)
    attributes = {"format": f"gguf:{name}", "shape": [20, 2 * elements]}
    check_op(
        "DequantizePacked",
        [x],
        evaluated_by_onnx("DequantizePacked", [x], **attributes),
        opset=29,
        **attributes,
    )
