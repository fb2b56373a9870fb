"""Values on their way in and out of a Session."""

import gc
import sys
import tracemalloc
import types

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import tensorgraft as tg
from harness import assert_close, op_model, parse_model, random

NUMERIC = [code for code in helper.get_all_tensor_dtypes() if code != onnx.TensorProto.STRING]


def identity(like):
    session = tg.Session(op_model("Identity", [like], dynamic=True, opset=onnx.defs.onnx_opset_version())[0])
    return lambda value: session.run({"x0": value})["y0"]


def declared_identity(declaration):
    session = tg.Session(parse_model(f"g ({declaration} x) => ({declaration} y) {{ y = Identity(x) }}"))
    return lambda value: session.run({"x": value})["y"]


class Foreign:
    """An array of some other library, which offers only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LazilyNegated(Foreign):
    """Like PyTorch's view with a negative bit, it hands DLPack its memory without the sign."""

    def resolve_neg(self):
        return Foreign(-self.array)


def test_a_lazy_negation_is_resolved():
    x = random(3, 4)
    np.testing.assert_array_equal(identity(x)(LazilyNegated(x)), -x)


@pytest.mark.parametrize("code", NUMERIC, ids=onnx.TensorProto.DataType.Name)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_element_type_comes_back(code, shape):
    x = (
        np.resize([-2.0, -1.0, 1.0, 0.0, 1.0], shape)
        .astype(np.int8)
        .astype(helper.tensor_dtype_to_np_dtype(code))
    )
    y = identity(x)(x)
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize("dtype", [object, str, np.dtypes.StringDType()])
def test_strings(dtype):
    words = [["", "naïve"], ["日本語", "a\0b"]]
    assert_close(declared_identity("string[2,2]")(np.array(words, dtype)), np.array(words, object))


def test_bytes_that_are_not_utf8_survive():
    run = declared_identity("string[1]")
    assert run(run(np.array([b"a\xff"])))[0].encode(errors="surrogateescape") == b"a\xff"


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        unaligned,
        Foreign,
        lambda x: Foreign(np.asfortranarray(x)),
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(">f4"),
        np.ndarray.tolist,
    ],
)
def test_any_layout_is_read(layout):
    x = random(3, 4)
    assert_close(identity(x)(layout(x)), x, 0, 0)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_numpy_allocates_nothing_for_a_feed_or_a_result(wrap):
    x = random(512, 512)
    x.flags.writeable = False
    run, feed = identity(x), wrap(x)
    tracemalloc.start()
    y = run(feed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert_close(y, x)


def test_a_result_is_the_callers_own():
    x = random(64)
    run = identity(x)
    references = sys.getrefcount(x)
    first, second = run(x), run(x)
    assert sys.getrefcount(x) == references
    del run
    gc.collect()
    first[:] = 0
    assert_close(second, random(64))
    assert_close(x, random(64))


def test_bits_outside_an_element_are_dropped():
    nibbles = np.array([0xF3, 0x1F], np.uint8).view(ml_dtypes.uint4)
    assert identity(nibbles)(nibbles).view(np.uint8).tolist() == [3, 15]
    truths = np.array([0, 2, 255], np.uint8).view(bool)
    assert identity(truths)(truths).view(np.uint8).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("declaration", "value", "expected"),
    [
        ("float", 2, np.float32(2)),
        ("int32[2]", (1, -2), np.array([1, -2], np.int32)),
        ("uint8[0]", [], np.zeros(0, np.uint8)),
        ("bool[1]", [True], np.array([True])),
        ("string", "a\0", np.array("a\0", object)),
        ("seq(float[n])", [np.ones(2, np.float32), [3]], [np.ones(2, np.float32), np.float32([3])]),
        ("seq(int64[n])", [], []),
        ("optional(float[1])", None, None),
        ("optional(seq(int64))", [np.int64(4)], [np.int64(4)]),
    ],
)
def test_python_values_take_the_declared_type(declaration, value, expected):
    assert_close(declared_identity(declaration)(value), expected)


@pytest.mark.parametrize(
    ("declaration", "value", "message"),
    [
        ("int64[1]", [1.5], "must be int64 but is float64"),
        ("float", np.float64(1), "must be float32 but is float64"),
        ("uint8[1]", [300], "input 'x': .*300"),
        ("float[2,2]", [[1, 2], [3]], "input 'x': this list is not a tensor"),
        ("float[1]", np.zeros(1, "datetime64[s]"), "input 'x': ONNX has no element type datetime64"),
        ("float[1]", {"a": 1}, r"input 'x' must be float32\[1\] but is a map"),
        ("string[2]", ["a", 1], "input 'x': .*found a int"),
        ("string[1]", ["\ud800"], "cannot be encoded as UTF-8"),
        ("float[1]", None, "input 'x' must be float32"),
        (
            "seq(float[1])",
            [np.float32([1]), np.int64([1])],
            "input 'x': a sequence of float32 cannot hold int64",
        ),
    ],
)
def test_bad_feeds(declaration, value, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        declared_identity(declaration)(value)


def test_feeds_may_be_any_mapping():
    model, feeds = op_model("Neg", [random(3)])
    assert_close(tg.Session(model).run(types.MappingProxyType(feeds))["y0"], -random(3))
