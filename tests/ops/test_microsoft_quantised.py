"""The com.microsoft operators on codes, against ONNX Runtime. Where scales are powers of two, codes agree."""

import numpy as np
import pytest

from harness import ENGINES, Const, check_op, check_op_error, op_model, random, run, run_onnxruntime

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
f32 = np.float32


def codes(*shape, dtype=np.uint8, seed=0, most=255):
    numbers = np.random.default_rng([seed, *shape]).integers(0, most + 1, shape)
    return (numbers - (most + 1) // 2 if dtype == np.int8 else numbers).astype(dtype)


def coding(scale, zero, dtype=np.uint8):
    return [Const(f32(scale)), Const(dtype(zero + np.iinfo(dtype).min))]


def check_codes(op, inputs, **attributes):
    """ONNX Runtime adds the zero point before it rounds, or approximates, so a few codes may be the next."""
    for dynamic in (False, True):
        model, feeds = op_model(op, inputs, dynamic=dynamic, **MICROSOFT, **attributes)
        (expected,) = run_onnxruntime(model, feeds)
        assert len(np.unique(expected)) > 3
        for engine in ENGINES:
            (actual,) = run(model, feeds, engine)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            difference = np.abs(actual.astype(int) - expected)
            assert difference.max() <= 1
            assert difference.mean() < 0.03


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.3}),
        ("QLinearGlobalAveragePool", {}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("QLinearAveragePool", {"kernel_shape": [2, 3], "channels_last": 1}),
    ],
)
def test_functions_of_one_tensor(op, attributes, dtype):
    x = codes(3, 20, 5, 7, dtype=dtype)
    check_codes(op, [x, *coding(0.031, 120, dtype), *coding(0.0173, 100, dtype)], **attributes)


@pytest.mark.parametrize(("version", "axis"), [(13, -1), (13, 1), (12, 1)])
def test_softmax(version, axis):
    inputs = [codes(30, 4, 5), *coding(0.02, 120), *coding(1 / 256, 0)]
    for dynamic in (False, True):
        model, feeds = op_model("QLinearSoftmax", inputs, dynamic=dynamic, **MICROSOFT, axis=axis)
        (attribute,) = model.graph.node[0].attribute
        model.graph.node[0].attribute.add(name="opset", i=version, type=attribute.type)
        (expected,) = run_onnxruntime(model, feeds)
        for engine in ENGINES:
            assert np.abs(run(model, feeds, engine)[0].astype(int) - expected).max() <= 1


def test_reduce_mean():
    x = codes(6, 8, 5)
    inputs = [x, *coding(0.5, 100), *coding(0.25, 20)]
    expected = np.uint8(np.clip(np.rint((x - 100.0).mean(1) * 2) + 20, 0, 255))
    check_op("QLinearReduceMean", inputs, expected, **MICROSOFT, axes=[1], keepdims=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("shape", [(4, 6, 50), (6, 1), ()])
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
def test_arithmetic(op, shape, dtype):
    a = [codes(4, 6, 50, dtype=dtype), *coding(0.021, 100, dtype)]
    b = [codes(*shape, dtype=dtype, seed=1), *coding(0.013, 140, dtype)]
    check_codes(op, [*a, *b, *coding(0.0371, 128, dtype)])


def test_zero_points_may_be_left_out():
    a, b = (codes(300, dtype=np.int8, seed=seed) for seed in (0, 1))
    expected = np.int8(np.clip(np.rint(a * 0.25 + b * 2.0), -128, 127))
    check_op("QLinearAdd", [a, f32(0.125), None, b, f32([1]), None, f32(0.5)], expected, **MICROSOFT)


def test_where_and_concat():
    parts = [[codes(5, 40, seed=i), *coding(0.011 * (i + 1), 100 + i)] for i in range(3)]
    check_codes("QLinearWhere", [random(5, 1) > 0, *parts[0], *parts[1], *coding(0.0171, 99)])
    check_codes("QLinearConcat", [*coding(0.011, 100), *parts[0], *parts[1], *parts[2]], axis=-1)


@pytest.mark.parametrize("channels_last", [0, 1])
def test_convolution(channels_last):
    weight = [Const(codes(5, 6, 3, 3, dtype=np.int8, most=127)), Const(f32(0.003)), Const(np.int8(0))]
    inputs = [
        codes(2, 6, 6, 6),
        *coding(0.02, 120),
        *weight,
        *coding(0.031, 128),
        Const(np.int32(random(5) * 900)),
    ]
    check_codes("QLinearConv", inputs, channels_last=channels_last, pads=[1, 0, 1, 1])


@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("bias_shape", [None, (9,), (9, 9)])
def test_gemm(trans_a, trans_b, bias_shape):
    a = [codes(*[9, 20][:: 1 - 2 * trans_a]), *coding(0.02, 120)]
    weight = codes(*[20, 9][:: 1 - 2 * trans_b], dtype=np.int8, most=127)
    b = [Const(weight), Const(f32(np.linspace(0.002, 0.004, 9))), Const(np.zeros(9, np.int8))]
    inputs = [*a, *b, bias_shape and Const(np.int32(random(*bias_shape) * 900))]
    attributes = {"transA": trans_a, "transB": trans_b, "alpha": 0.7}
    check_op("QGemm", inputs, **MICROSOFT, **attributes)
    check_codes("QGemm", [*inputs, *coding(0.0113, 128)], **attributes)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_quantize_and_dequantize(dtype):
    parameters = [f32([0.03, 0.02, 0.01]), dtype([100, 7, 130])]
    check_op("QuantizeLinear", [random(3, 8), *parameters], **MICROSOFT, axis=0)
    check_op("DequantizeLinear", [codes(2, 3).astype(dtype), *parameters], **MICROSOFT)


@pytest.mark.parametrize("has_past", [False, True])
def test_attention(has_past):
    weight = Const(codes(8, 24, dtype=np.int8, most=127))
    mask = np.int32([5, 3]) + 4 * has_past
    scales = [f32(0.01), Const(f32(np.linspace(0.005, 0.01, 24)))]
    zeros = [np.uint8(120), Const(np.zeros(24, np.int8))]
    inputs = [codes(2, 5, 8), weight, Const(random(24)), *scales, np.int32(mask), *zeros]
    inputs += [random(2, 2, 2, 4, 4)] * has_past
    check_op(
        "QAttention", inputs, **MICROSOFT, outputs=1 + has_past, num_heads=2, unidirectional=int(has_past)
    )


@pytest.mark.parametrize("has_segments", [False, True])
def test_embedding(has_segments):
    def unless_absent(values):
        return [Const(value) if has_segments or i != 2 else None for i, value in enumerate(values)]

    tables = unless_absent(codes(*shape, seed=1) for shape in [(20, 8), (6, 8), (2, 8), (8,), (8,)])
    scales = unless_absent(f32([0.01, 0.02, 0.03, 0.004, 0.005]))
    zeros = unless_absent(np.uint8([120, 130, 110, 3, 128]))
    ids = codes(2, 5, most=19).astype(np.int32)
    mask = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    inputs = [ids, ids % 2 if has_segments else None, *tables, mask, *scales, *zeros]
    check_op("QEmbedLayerNormalization", inputs, **MICROSOFT, outputs=2, epsilon=1e-5)


@pytest.mark.parametrize("scale_shape", [(2,), (2, 16)])
def test_lstm(scale_shape):
    """Against LSTM on the dequantised weights, and more loosely against the peer, which rounds its inputs."""
    x, bias = random(5, 3, 6), random(2, 32)
    weights = [codes(2, size, 16, dtype=np.int8, most=127) for size in (6, 4)]
    scale = f32(np.abs(random(*scale_shape)) * 0.002 + 0.002)
    floats = [f32(weight * scale.reshape(2, 1, -1)).transpose(0, 2, 1).copy() for weight in weights]
    attributes = {"direction": "bidirectional", "hidden_size": 4, "outputs": 3}
    expected = tuple(run_onnxruntime(*op_model("LSTM", [x, *floats, bias], opset=14, **attributes)))
    parameters = [Const(scale), Const(np.zeros(scale_shape, np.int8))]
    inputs = [x, *map(Const, weights), Const(bias), *[None] * 4, *parameters * 2]
    check_op("DynamicQuantizeLSTM", inputs, expected, **MICROSOFT, **attributes)
    check_op("DynamicQuantizeLSTM", inputs, **MICROSOFT, **attributes, atol=0.02)


def test_mistakes_are_named():
    x = [codes(2, 3), *coding(1, 0)]
    check_op_error(
        "QLinearSigmoid",
        [x[0], f32([1, 2, 3]), *x[2:], *x[1:]],
        "have one element|counts of elements",
        **MICROSOFT,
    )
    check_op_error("QLinearAdd", [*x, *x], "input 6 of QLinearAdd cannot be left out", **MICROSOFT)
    check_op_error("QLinearConcat", [*x[1:], *x, x[0]], "input 6 .* cannot be left out", **MICROSOFT, axis=0)
    check_op_error("QGemm", [*x, *x], "inner sizes", **MICROSOFT)
