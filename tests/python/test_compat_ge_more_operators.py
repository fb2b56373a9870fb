"""The elementwise, product, reduction and shape operators of compat.ge, against NumPy."""

import math

import numpy as np
import pytest
from ge_harness import run_ge, tensor_of

from tensorgraft.compat.ge.error import GeError
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.graph import Format

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(2, 2, 3, 4)).astype("f")
P, M, V = abs(X) + 0.5, X[0], Y[0, 0]
I, J = np.int32([7, -7, 7, -7, 0]), np.int32([2, 2, -2, -2, 3])  # noqa: E741
x, y, p, m, v = (array.astype("d") for array in (X, Y, P, M, V))


def softmax(a, axes):
    return np.exp(a) / np.exp(a).sum(axes, keepdims=True)


def normalised(a, axes):
    return (a - a.mean(axes, keepdims=True)) / np.sqrt(a.var(axes, keepdims=True) + 1e-7)


CASES = {
    "Abs": ([X], {}, abs(x)),
    "Ceil": ([X], {}, np.ceil(x)),
    "Erf": ([X], {}, np.vectorize(math.erf)(x)),
    "Floor": ([X], {}, np.floor(x)),
    "Gelu": ([X], {}, x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
    "Neg": ([I], {}, -I),
    "OnesLike": ([I], {}, np.ones_like(I)),
    "Reciprocal": ([P], {}, 1 / p),
    "Relu6": ([X * 8], {}, np.clip(x * 8, 0, 6)),
    "Rsqrt": ([P], {}, p**-0.5),
    "Sqrt": ([P], {}, p**0.5),
    "Square": ([X], {}, x * x),
    "Tanh": ([X], {}, np.tanh(x)),
    "TensorMove": ([X], {}, x),
    "Exp": ([X], {"base": 2, "scale": 3, "shift": 1}, 2 ** (1 + 3 * x)),
    "Log": ([P], {"base": 10, "scale": 3, "shift": 1}, np.log10(1 + 3 * p)),
    "Log natural": ([P], {}, np.log(p)),
    "Swish": ([X], {"scale": 2}, x / (1 + np.exp(-2 * x))),
    "LeakyRelu": ([X], {"negative_slope": 0.25}, np.maximum(x, x / 4)),
    "Adds": ([I], {"value": 2}, I + 2),
    "Muls": ([X], {"value": 0.5}, x / 2),
    "Muls of integers": ([I], {"value": 0.5}, np.int32([3, -3, 3, -3, 0])),
    "Equal": ([I, abs(I)], {}, I >= 0),
    "NotEqual": ([I, abs(I)], {}, I < 0),
    "Greater": ([I, abs(I)], {}, np.zeros(5, bool)),
    "GreaterEqual": ([I, abs(I)], {}, I >= 0),
    "Less": ([I, abs(I)], {}, I < 0),
    "LessEqual": ([I, J], {}, I <= J),
    "LogicalAnd": ([I > 0, J > 0], {}, (I > 0) & (J > 0)),
    "LogicalOr": ([I > 0, J > 0], {}, (I > 0) | (J > 0)),
    "FloorDiv": ([I, J], {}, I // J),
    "FloorMod": ([I, J], {}, I % J),
    "FloorDiv of floats": ([X, Y], {}, x // y),
    "FloorMod of floats": ([X, Y], {}, x % y),
    "Maximum": ([X, V], {}, np.maximum(x, v)),
    "Minimum": ([X, V], {}, np.minimum(x, v)),
    "Pow": ([P, Y], {}, p**y),
    "BiasAdd": ([X, V], {}, x + v),
    "BiasAdd NCHW": ([X, V[:3]], {"data_format": "NCHW"}, x + v[:3, None]),
    "ClipByValue": ([X, -P, P / 4], {}, np.clip(x, -p, p / 4)),
    "Select": ([np.array([True, False]), X, Y], {}, np.stack([x[0], y[1]])),
    "SelectV2": ([V > 0, X, Y], {}, np.where(v > 0, x, y)),
    "MatMulV2": ([M, M, V], {"transpose_x1": True}, m.T @ m + v),
    "BatchMatMulV2": ([X, Y, V[:3]], {"adj_x2": True}, x @ y.swapaxes(1, 2) + v[:3]),
    "GEMM": ([M, M, V, np.float32(2), np.float32([3])], {"transpose_a": True}, 2 * m.T @ m + 3 * v),
    "ReduceSumD": ([X], {"axes": [0, -1], "keep_dims": True}, x.sum((0, 2), keepdims=True)),
    "ReduceMean": ([X, [1]], {}, x.mean(1)),
    "ReduceMax": ([X, [0, 2]], {}, x.max((0, 2))),
    "ReduceMin": ([X, -1], {}, x.min(-1)),
    "ReduceProd": ([X, 0], {}, x.prod(0)),
    "ArgMaxV2": ([X, 1], {}, x.argmax(1)),
    "Cumsum": ([I, 0], {"exclusive": True, "reverse": True}, np.int32([-7, 0, -7, 0, 0])),
    "SoftmaxV2": ([X], {}, softmax(x, -1)),
    "SoftmaxV2 of two axes": ([X], {"axes": [0, 2]}, softmax(x, (0, 2))),
    "LogSoftmaxV2": ([X], {"axes": [1]}, np.log(softmax(x, 1))),
    "Squeeze": ([X[:1, :1]], {}, x[0, 0]),
    "Squeeze one": ([X[:1, :1]], {"axis": [1]}, x[:1, 0]),
    "ExpandDims": ([X, -1], {}, x[..., None]),
    "Flatten": ([X], {}, x.reshape(2, 12)),
    "TransposeD": ([X], {"perm": [-1, 0, 1]}, x.transpose(2, 0, 1)),
    "Tile": ([M, [2, 3]], {}, np.tile(m, (2, 3))),
    "Slice": ([X, [1, 1, 0], [1, -1, 2]], {}, x[1:, 1:, :2]),
    "StridedSlice": (
        [X, [1, 0, 9], [2, 0, 0], [1, 1, -2]],
        {"shrink_axis_mask": 1, "ellipsis_mask": 2},
        x[1, :, :0:-2],
    ),
    "StridedSlice masks": (
        [M, [0, 2, 1], [0, 2, 2], [1] * 3],
        {"new_axis_mask": 1, "begin_mask": 2, "end_mask": 4},
        m[None, :2, 1:],
    ),
    "GatherNd": ([X, [[1, 2], [0, 1]]], {}, x[[1, 0], [2, 1]]),
    "OneHot": ([np.int32([1, -1, 5]), 2, 4.0, 1.0], {"axis": 0}, np.array([[1.0, 1, 1], [4, 1, 1]])),
    "Pad": ([M, [[1, 0], [2, 3]]], {}, np.pad(m, [(1, 0), (2, 3)])),
    "PadV3": ([M, [1, 0, 2, 3], 9.0], {}, np.pad(m, [(1, 0), (2, 3)], constant_values=9)),
    "PadV3 apart": (
        [M, [1, 0, 2, 3]],
        {"mode": "reflect", "paddings_contiguous": False},
        np.pad(m, [(1, 2), (0, 3)], "reflect"),
    ),
    "Range": ([np.int64(7), 0, -3], {}, np.arange(7, 0, -3)),
}


def check(result, expected):
    assert result.shape == expected.shape
    assert result.dtype == (np.float32 if expected.dtype == float else expected.dtype)
    np.testing.assert_allclose(result.astype("d"), expected, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    """The NumPy operands are fed, and those after them are literals."""
    operands, attributes, expected = CASES[name]
    fed = [operand for operand in operands if isinstance(operand, np.ndarray | np.generic)]
    operator = getattr(es, name.split()[0])
    check(run_ge(lambda *inputs: operator(*inputs, *operands[len(fed) :], **attributes), *fed)[0], expected)


def test_lists_and_several_outputs():
    def build(a, b):
        gamma = es.Const(a.get_owner_builder(), value=tensor_of(V))
        layer = es.LayerNorm(a, gamma, 1.0, begin_norm_axis=1, begin_params_axis=-1)
        joined = [es.Concat(1, [a, b], N=2), es.ConcatV2D([a, b], concat_dim=-1), es.Pack([a, b], axis=-1)]
        normed = [layer.y, layer.variance, es.RmsNorm(a, gamma).y]
        return [*joined, es.AddN([a, b, a], N=3), *es.Unpack(a, 2, num=2), *normed]

    expected = [np.concatenate([x, y], 1), np.concatenate([x, y], 2), np.stack([x, y], -1), 2 * x + y, *x]
    expected += [normalised(x, (1, 2)) * v + 1, x.var((1, 2), keepdims=True)]
    expected += [x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * v]
    for result, wanted in zip(run_ge(build, X, Y), expected, strict=True):
        check(result, wanted)


def windows(image, pads, size, fill=0.0):
    padded = np.pad(image.astype("d"), [(0, 0), (0, 0), pads[:2], pads[2:]], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, (2, 3))


@pytest.mark.parametrize(
    ("layout", "filter_layout", "is_labelled"),
    [("NCHW", "NCHW", False), ("NHWC", "HWCN", False), ("NCHW", "HWCN", True), ("NHWC", "NCHW", True)],
)
def test_conv2d(layout, filter_layout, is_labelled):
    image, weights = (
        np.random.default_rng(1).normal(size=s).astype("f") for s in [(1, 2, 6, 7), (4, 2, 3, 2)]
    )
    expected = np.einsum("nchwij,ocij->nohw", windows(image, [1, 0, 2, 3], (3, 2))[:, :, ::2], weights)

    def arranged(array, order):
        return array.transpose(["NCHW".index(axis) for axis in order])

    def build(a, w, bias):
        if is_labelled:
            a.set_format(Format[f"FORMAT_{layout}"]), w.set_format(Format[f"FORMAT_{filter_layout}"])
        strides = [2 if axis == "H" else 1 for axis in layout]
        named = {} if is_labelled else {"data_format": layout}
        return es.Conv2D(a, w, bias, strides=strides, pads=[1, 0, 2, 3], **named)

    (result,) = run_ge(build, arranged(image, layout), arranged(weights, filter_layout), V)
    check(result, arranged(expected + v[:, None, None], layout))


@pytest.mark.parametrize(("name", "reduce"), [("MaxPool", np.nanmax), ("AvgPool", np.nanmean)])
def test_pools(name, reduce):
    def build(a, strides=(1, 2, 2, 1)):
        return getattr(es, name)(a, ksize=[1, 2, 2, 1], strides=list(strides), padding="SAME")

    expected = reduce(windows(X[None], [0, 1, 0, 0], (2, 2), np.nan)[:, :, ::2, ::2], (4, 5))
    check(run_ge(build, X[None].transpose(0, 2, 3, 1))[0], expected.transpose(0, 2, 3, 1))
    with pytest.raises(GeError, match="strides must have four sizes"):
        run_ge(lambda a: build(a, [2, 2]), X[None])
