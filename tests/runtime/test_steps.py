"""The tuned steps against NumPy in float64 or ONNX Runtime, around their tiles' edges and in odd layouts."""

import numpy as np
import pytest
from onnx import helper

from harness import Const, assert_close, check_model, check_op, make_model, parse_model, random, run, run_op

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def wide(x):
    return x.astype(np.float64)


def softmax(x, axis=-1):
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (5, 33)),
        ((5,), (2, 5, 3)),
        ((2, 7, 5), (5,)),
        ((2, 1, 7, 5), (3, 5, 17)),
        ((13, 2100), (2100, 70)),
        ((700, 40), (40, 3)),
        ((5, 801), (801, 707)),
        ((2, 0), (0, 3)),
        ((0, 2), (2, 3)),
    ],
)
def test_matmul(a, b, constant):
    x, w = random(*a), random(*b, seed=1) / np.float32(max(a[-1], 1) ** 0.5)
    check_op("MatMul", [x, Const(w) if constant else w], np.float32(wide(x) @ wide(w)), **CLOSE)


@pytest.mark.parametrize("addend", [None, (), (19,), (1, 19), (7, 1), (7, 19)])
@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(addend, transposed):
    a, b = random(7, 10), random(10, 19)
    c = None if addend is None else random(*addend, seed=2)
    expected = 0.5 * wide(a) @ wide(b) + (0 if c is None else c)
    inputs = [np.ascontiguousarray(m.T) if flag else m for m, flag in zip((a, b), transposed)]
    check_op(
        "Gemm", [*inputs, c], np.float32(expected), alpha=0.5, transA=transposed[0], transB=transposed[1]
    )


def random_convolution(seed, transposed):
    rng = np.random.default_rng(seed)
    axes = int(rng.choice([1, 2, 2, 3]))
    groups, inputs, outputs = [(1, 3, 18), (1, 17, 35), (19, 1, 1), (3, 4, 5), (4, 1, 2), (1, 1, 1)][seed % 6]
    kernel = rng.integers(1, 5, axes)
    attributes = {
        "group": groups,
        "strides": rng.integers(1, 4, axes).tolist(),
        "dilations": rng.choice([1, 1, 2], axes).tolist(),
        "pads": rng.integers(0, 3, 2 * axes).tolist(),
    }
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    x = random(int(rng.integers(1, 3)), groups * inputs, *rng.integers(7, 12, axes).tolist())
    bias = Const(random(groups * outputs)) if rng.random() < 0.7 else None
    return [x, Const(random(*channels, *kernel.tolist()) / 4), bias], attributes


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(36))
def test_convolutions(op, seed):
    inputs, attributes = random_convolution(seed, op == "ConvTranspose")
    check_op(op, inputs, **attributes, **CLOSE)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(36, 48))
def test_convolutions_whose_filters_are_an_input(op, seed):
    (x, w, bias), attributes = random_convolution(seed, op == "ConvTranspose")
    check_op(op, [x, w.value, bias], **attributes, **CLOSE)


@pytest.mark.parametrize(
    ("size", "channels"), [((9, 14), (32, 40)), ((30, 31), (64, 64)), ((4, 4), (130, 33))]
)
@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 0, 0, 0], [2, 0, 1, 3]])
def test_a_wide_3x3_convolution(size, channels, pads):
    w = random(channels[1], channels[0], 3, 3) / np.float32(3 * channels[0] ** 0.5)
    check_op(
        "Conv", [random(2, channels[0], *size), Const(w), Const(random(channels[1]))], pads=pads, **CLOSE
    )


@pytest.mark.parametrize("kernel", [(3, 3), (2, 5), (7, 7), (3,)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("width", [7, 8, 19])
def test_depthwise_runs(kernel, stride, width):
    axes = len(kernel)
    inputs = [random(2, 21, *[9, width][-axes:]), Const(random(21, 1, *kernel)), Const(random(21))]
    check_op("Conv", inputs, group=21, strides=[stride] * axes, pads=[1] * axes + [2] * axes, **CLOSE)


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_a_wide_3x3_convolution_with_a_residual(activation):
    text = f"""g (float[1, 37, 15, 18] x) => (y) {{
        c = Conv <pads = [1, 1, 1, 1]> (x, w, b) s = Add(c, x) y = {activation}(s) }}"""
    check_model(
        parse_model(text, w=random(37, 37, 3, 3) / 18, b=random(37)), {"x": random(1, 37, 15, 18)}, **CLOSE
    )


@pytest.mark.parametrize(
    "tail",
    [
        "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1> (c)",
        "y = AveragePool <kernel_shape = [3, 2], pads = [1, 0, 1, 1]> (c)",
        "y = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (c)",
        "y = MaxPool <kernel_shape = [7, 5], pads = [3, 2, 3, 1]> (c)",
        "y = AveragePool <kernel_shape = [5, 7], strides = [1, 2], pads = [2, 3, 2, 3], ceil_mode = 1> (c)",
        "y = AveragePool <kernel_shape = [5, 5], pads = [2, 1, 0, 2], count_include_pad = 1> (c)",
        "y = GlobalAveragePool(c)",
        "y = GlobalMaxPool(c)",
        "y = ReduceMax(c, axes)",
        "y = ReduceMean <keepdims = 0> (c, axes)",
        "y = InstanceNormalization(c, b, b)",
        "y = Softmax <axis = 1> (c)",
        "y = Softmax <axis = 2> (c)",
        "y = Flatten(c)",
        "y = Concat <axis = 1> (c, x, c)",
        "r = Relu(c) d = Concat <axis = 1> (c, r) y = Concat <axis = 1> (r, d, c)",
        "y = Concat <axis = 3> (x, c)",
        "l, r = Split <axis = 1, num_outputs = 2> (c) t = Tanh(l) s = Sigmoid(r) y = Mul(t, s)",
        "g = GlobalAveragePool(c) s = Sigmoid(g) m = Mul(c, s) y = Add(m, x)",
        "d = Conv <pads = [1, 1, 1, 1]> (c, w) a = Add(d, x) y = Relu(a)",
        "t = Transpose <perm = [0, 2, 3, 1]> (c) y = LayerNormalization(t, b, b)",
        'y = Resize <mode = "nearest"> (c, , scales)',
        'y = Resize <mode = "linear"> (c, , scales)',
        "y = Pad(c, pads)",
    ],
)
def test_readers_of_a_channels_last_image(tail):
    constants = {
        "w": random(22, 22, 3, 3) / 14,
        "b": random(22),
        "axes": np.int64([2, 3]),
        "scales": np.float32([1, 1, 2, 1.5]),
        "pads": np.int64([0, 0, 1, 2, 0, 0, 3, 0]),
    }
    text = f"g (float[n, 22, 9, 10] x) => (y) {{ c = Conv <pads = [1, 1, 1, 1]> (x, w, b) {tail} }}"
    check_model(parse_model(text, **constants), {"x": random(2, 22, 9, 10)}, **CLOSE)


SPECIAL = np.float32(
    [0, -0.0, 1e-30, -1e-6, 0.5, -0.75, 2.5, 30, -30, 88.5, 89, -100, 1e6, -3e38, np.inf, np.nan]
)


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Exp", np.exp),
        ("Log", np.log),
        ("Tanh", np.tanh),
        ("Sqrt", np.sqrt),
        ("Round", np.rint),
        ("Floor", np.floor),
        ("Ceil", np.ceil),
        ("Relu", lambda x: np.maximum(x, 0)),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    ],
)
def test_functions_keep_their_relative_accuracy(op, function):
    x = np.concatenate([SPECIAL, [-np.inf], random(1001) * 5], dtype=np.float32)
    with np.errstate(all="ignore"):
        expected = np.float32(function(wide(x)))
    assert_close(run_op(op, [x])[0], expected, rtol=3e-6, atol=1e-37)


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_of_views_and_arithmetic(seed):
    """Values are read again later, so a buffer that is reused or overwritten too early shows."""
    rng = np.random.default_rng(seed)
    x = random(4, 6, 30)
    values, nodes, constants = [wide(x)], [], {}

    def add(op, inputs, result, *lists, **attributes):
        names = [f"v{i}" for i in inputs]
        for numbers in lists:
            names.append(f"c{len(constants)}")
            constants[names[-1]] = np.int64(numbers)
        nodes.append(helper.make_node(op, names, [f"v{len(values)}"], **attributes))
        values.append(result)

    for _ in range(25):
        i = int(rng.integers(max(0, len(values) - 4), len(values)))
        v = values[i]
        axis = int(rng.integers(3))
        partners = [
            j for j, w in enumerate(values) if all(a == b or 1 in (a, b) for a, b in zip(v.shape, w.shape))
        ]
        j = int(rng.choice(partners))
        match rng.integers(8):
            case 0:
                order = rng.permutation(3).tolist()
                add("Transpose", [i], v.transpose(order), perm=order)
            case 1:
                shape = rng.permutation([v.shape[0] * v.shape[1], v.shape[2], 1]).tolist()
                shape = shape if rng.random() < 0.3 else rng.permutation(v.shape).tolist()
                add("Reshape", [i], v.reshape(shape), shape)
            case 2:
                add("Slice", [i], np.flip(v, axis), [-1], [-(2**62)], [axis], [-1])
            case 3:
                add("Slice", [i], np.take(v, range(0, v.shape[axis], 2), axis), [0], [2**62], [axis], [2])
            case 4:
                add("Tanh", [i], np.tanh(v))
            case 5:
                add("Softmax", [i], softmax(v, axis), axis=axis)
            case 6 if np.broadcast(v, values[j]).size < 20000:
                add("Sub", [i, j], v - values[j])
            case 7 if v.size < 5000:
                add("Concat", [i, i], np.concatenate([v, v], axis), axis=axis)
    chosen = sorted({len(values) - 1, *rng.integers(1, len(values), 3).tolist()})
    for dynamic in (False, True):
        model = make_model(nodes, {"v0": x}, [f"v{i}" for i in chosen], constants, dynamic=dynamic)
        check_model(model, {"v0": x}, tuple(np.float32(values[i]) for i in chosen))


def attend(*inputs, **attributes):
    return run_op("FusedAttention", list(inputs), domain="tensorgraft", opset=1, **attributes)[0]


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 300), (3, 17), (4, 16), (7, 257), (101, 530)])
@pytest.mark.parametrize("mask", [None, "keys", "queries", "both"])
def test_attention(queries, keys, mask):
    q, kt, v = random(2, 3, queries, 20), random(2, 1, 20, keys), random(1, 3, keys, 27)
    shape = {None: None, "keys": (2, 1, 1, keys), "queries": (queries, 1), "both": (3, queries, keys)}[mask]
    bias = None if shape is None else 3 * random(*shape, seed=3)
    expected = softmax(0.3 * wide(q) @ wide(kt) + (0 if bias is None else bias)) @ v
    assert_close(attend(q, kt, v, bias, scale=0.3), np.float32(expected))


@pytest.mark.parametrize("queries", [2, 9])
def test_attention_with_a_factored_bias(queries):
    q, kt, v = random(3, queries, 8), random(3, 8, 21 * 19), random(3, 21 * 19, 8)
    rows, columns = random(3, queries, 21), random(3, queries, 19)
    bias = (wide(rows)[..., None] + columns[..., None, :]).reshape(3, queries, -1)
    assert_close(attend(q, kt, v, None, rows, columns), np.float32(softmax(wide(q) @ kt + bias) @ v))


@pytest.mark.parametrize("queries", [3, 8])
@pytest.mark.parametrize("zero", [0, 1])
def test_attention_with_masked_rows_and_blocks(queries, zero):
    q, kt, v = random(queries, 8), random(8, 600), random(600, 8)
    mask = np.zeros((queries, 600), np.float32)
    mask[0] = -np.inf
    mask[1, :550] = -np.inf
    mask[2] = np.finfo(np.float32).min
    weights = softmax(wide(q) @ kt + mask)
    expected = (np.nan_to_num(weights) if zero else weights) @ v
    assert_close(attend(q, kt, v, mask, zero_masked_rows=zero), np.float32(expected))


def test_layer_norm_of_rows_with_a_large_mean():
    x, scale = random(5, 1003) + np.float32(1000), random(1003)
    expected = (x - wide(x).mean(-1, keepdims=True)) / np.sqrt(wide(x).var(-1, keepdims=True) + 1e-5) * scale
    check_op("LayerNormalization", [x, scale], np.float32(expected), rtol=1e-3, atol=1e-3)


def test_a_lookup_in_a_constant_table():
    table = random(100, 50)
    model = parse_model("g (int32[n, m] i) => (y) { y = Gather(table, i) }", table=table)
    indices = np.int32([[0, -1, 99], [-100, 5, 5]])
    np.testing.assert_array_equal(run(model, {"i": indices})[0], table[indices])
    with pytest.raises(Exception, match="index 100 is out of range"):
        run(model, {"i": indices + 1})
