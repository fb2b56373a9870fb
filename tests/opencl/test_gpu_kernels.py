"""Each kernel around the edges of its tiles, which the operators' own tests are too small to reach."""

import ml_dtypes
import numpy as np
import pytest
from on_device import DEVICE, check_on_device, work_of

import tensorgraft as tg
from harness import Const, assert_close, op_model, parse_model, random, run_onnxruntime


def check(op, inputs, tolerance=1e-4, **options):
    check_on_device(*op_model(op, inputs, **options), tolerance=tolerance)


@pytest.mark.parametrize("rows", [1, 2, 8, 9, 64, 65])
@pytest.mark.parametrize(("depth", "columns"), [(1, 1), (15, 63), (130, 65), (700, 5)])
def test_products(rows, depth, columns):
    a, b = random(rows, depth), random(depth, columns, seed=1)
    expected = [(a.astype(np.float64) @ b).astype(np.float32)]
    for right in (b, Const(b)):
        check_on_device(*op_model("MatMul", [a, right]), expected)


def test_tall_tiles_with_an_epilogue():
    text = """g (float[2100,20] x, float[2100,1030] r) => (y) {
        p = MatMul(x, w)  s = Add(p, b)  t = Add(s, r)  y = Relu(t) }"""
    x, r, w, b = random(2100, 20), random(2100, 1030), random(20, 1030), random(1030)
    expected = np.maximum(x.astype(np.float64) @ w + b + r, 0).astype(np.float32)
    check_on_device(parse_model(text, w=w, b=b), {"x": x, "r": r}, [expected])


@pytest.mark.parametrize("rows", [1, 10])
def test_a_very_deep_sum_does_not_drift(rows):
    a, b = np.full((rows, 600_000), 0.1, np.float32), np.ones((600_000, 2), np.float32)
    check_on_device(*op_model("MatMul", [a, b]), [np.full((rows, 2), 60_000, np.float32)], tolerance=2e-4)


@pytest.mark.parametrize("rows", [1, 5, 70])
@pytest.mark.parametrize(("bits", "has_zeros"), [(4, False), (4, True), (8, False)])
def test_quantised_weights(rows, bits, has_zeros):
    rng, depth, columns = np.random.default_rng(0), 90, 70
    codes = rng.integers(0, 256, (columns, 3, 4 * bits), np.uint8)
    zeros = Const(rng.integers(0, 256, (columns, 2), np.uint8)) if has_zeros else None
    inputs = [
        random(rows, depth),
        Const(codes),
        Const(random(columns, 3) / 2**bits),
        zeros,
        None,
        Const(random(columns)),
    ]
    check("MatMulNBits", inputs, domain="com.microsoft", K=depth, N=columns, bits=bits, block_size=32)


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ((2, 3, 17, 19), (70, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        ((1, 40, 9, 9), (24, 40, 3, 3), {"pads": [1, 0, 2, 1], "dilations": [1, 2]}),
        ((2, 36, 7, 7), (20, 36, 1, 1), {}),
        ((1, 36, 7, 7), (20, 36, 1, 1), {"strides": [2, 2]}),
        ((1, 24, 6, 6), (48, 8, 3, 3), {"group": 3}),
        ((2, 20, 9, 8), (40, 1, 3, 3), {"group": 20, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
        ((1, 8, 5, 6, 7), (9, 8, 2, 3, 2), {"pads": [1, 1, 0, 0, 1, 1]}),
        ((2, 12, 100), (10, 12, 5), {"strides": [3]}),
    ],
)
def test_convolutions(image, filters, attributes):
    for weight in (random(*filters), Const(random(*filters))):
        check("Conv", [random(*image), weight, Const(random(filters[0]))], **attributes)


@pytest.mark.parametrize("group", [1, 2, 12])
def test_transposed_convolutions(group):
    inputs = [random(2, 12, 9, 8), Const(random(12, 5, 3, 4)), Const(random(5 * group))]
    check("ConvTranspose", inputs, group=group, strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 0])


@pytest.mark.parametrize(("queries", "keys"), [(1, 300), (3, 257), (5, 64), (65, 130)])
@pytest.mark.parametrize(("size", "value_size"), [(20, 64), (64, 70), (8, 300)])
def test_attention(queries, keys, size, value_size):
    inputs = [random(2, 4, queries, size), random(2, 2, keys, size), random(2, 2, keys, value_size, seed=1)]
    check("Attention", [*inputs, random(queries, keys)])


def test_a_value_that_a_tile_of_queries_skips_still_spreads_its_nan():
    q, kt, v = random(1, 1, 200, 8), random(1, 1, 8, 200), random(1, 1, 200, 4, seed=1)
    v[0, 0, 190, 1] = np.inf
    ends = np.arange(1, 201).reshape(200, 1)
    inputs = [q, kt, v, None, None, None, None, np.maximum(ends - 70, 0), ends]
    check("FusedAttention", inputs, domain="tensorgraft", opset=1)


def test_a_factored_bias():
    inputs = [
        random(3, 72, 16),
        random(3, 16, 72),
        random(3, 72, 16, seed=1),
        None,
        random(3, 72, 8),
        random(3, 72, 9),
    ]
    check("FusedAttention", inputs, domain="tensorgraft", opset=1, scale=0.25)


@pytest.mark.parametrize("shape", [(1, 5000), (300, 33), (7, 1), (2, 1100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_lines_along_and_across_memory(shape, axis):
    x = random(*shape)
    check("Softmax", [x], axis=axis)
    check("ReduceMean", [x, Const(np.int64([axis]))])
    check("ArgMax", [x], axis=axis)
    check("TopK", [x, Const(np.int64([min(3, shape[axis])]))], outputs=2, axis=axis)
    check("LayerNormalization", [x, Const(random(*shape[axis:]))], axis=axis)


def test_a_norm_of_a_constant_row_is_exact():
    x = np.float32([[0.1] * 777, [3e38] * 777, [-1e-30] * 777])
    model, feeds = op_model("LayerNormalization", [x, Const(np.ones(777, np.float32))])
    check_on_device(model, feeds, [np.zeros_like(x)], tolerance=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_transposing_copies(dtype):
    x = (random(3, 33, 70) * 50).astype(np.int64).astype(dtype)
    element = {1: "uint8", 2: "float16", 4: "float", 8: "double"}[x.itemsize]
    text = f"""g ({element}[3,33,70] x, {element}[3,70,33] z) => (y) {{
        t = Transpose<perm=[0,2,1]>(x)  y = Concat<axis=0>(z, t) }}"""
    z = np.zeros((3, 70, 33), dtype)
    check_on_device(
        parse_model(text), {"x": x, "z": z}, [np.concatenate([z, x.transpose(0, 2, 1)])], tolerance=0
    )


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.int4])
def test_a_quantised_table_is_decoded_on_the_device(dtype):
    rng, is_packed = np.random.default_rng(0), dtype == np.uint8
    codes = rng.integers(0, 256, (40, 48 if is_packed else 96)).astype(dtype)
    zeros = rng.integers(0, 256, (40, 2 if is_packed else 3)).astype(dtype)
    inputs = [Const(codes), rng.integers(0, 40, (2, 5)), Const(random(40, 3)), Const(zeros)]
    model, feeds = op_model("GatherBlockQuantized", inputs, domain="com.microsoft", block_size=32)
    session = tg.Session(model, device=DEVICE)
    assert_close(list(session.run(feeds).values()), run_onnxruntime(model, feeds))
    assert not {("Unpack", "cpu"), ("DequantizeLinear", "cpu")} & set(work_of(session, feeds))
