"""Files that ONNX Runtime's optimiser has written, against the models that it was given."""

import platform
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import GraphOptimizationLevel as Level

from harness import check_model, check_op_error, parse_model, random, run_onnxruntime
from tensorgraft import _native

RESIDUAL = """g (float[n,3,SIDES] x) => (float[n,5] y) {
    a = Conv<pads=[1,1,1,1]>(x, first, bias)  b = Relu(a)  c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
    d = Conv<pads=[1,1,1,1], group=32>(c, depthwise)  e = Clip(d, zero, six)
    f = Conv<pads=[1,1,1,1], group=2>(e, grouped, bias)  g = Add(f, c)  h = LeakyRelu<alpha=0.2>(g)
    i = Sigmoid(h)  j = Mul(h, i)  k = Concat<axis=1>(j, c)  l = Conv(k, narrowing)
    m = GlobalAveragePool(l)  o = Flatten(m)  p = Gemm(o, matrix)  y = Tanh(p) }"""
PYRAMID = """g (float[n,SIDES,20] x) => (float[n,?,?,20] y, float[n,32,1,1] z) {
    a = Transpose<perm=[0,3,1,2]>(x)  b = Conv(a, widening)
    c = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(b)
    d = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(c, , twice)
    e = Resize<mode="linear">(c, , twice)
    f = Resize<mode="linear", coordinate_transformation_mode="align_corners">(c, , twice)
    g = Concat<axis=1>(d, e)  z = GlobalMaxPool(f)  h = Add(f, z)  i = Concat<axis=1>(h, f)  j = Add(g, i)
    k = Conv(j, narrowing)  y = Transpose<perm=[0,2,3,1]>(k) }"""
SHAPES = {"first": (32, 3, 3, 3), "bias": (32,), "depthwise": (32, 1, 3, 3), "grouped": (32, 16, 3, 3)}
SHAPES |= {"narrowing": (20, 64, 1, 1), "matrix": (20, 5), "widening": (32, 20, 1, 1)}
WEIGHTS = {name: random(*shape) / 8 for name, shape in SHAPES.items()}
WEIGHTS |= {"zero": np.float32(0), "six": np.float32(6), "twice": np.float32([1, 1, 2, 2])}


@pytest.fixture(autouse=True)
def block_of_this_processor(monkeypatch):
    has_short_blocks = platform.machine() == "x86_64" and "avx512f" not in Path("/proc/cpuinfo").read_text()
    monkeypatch.setenv("TENSORGRAFT_NCHWC_BLOCK", "8" if has_short_blocks else "16")


def optimised(model, level, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(folder / "optimised.onnx")


@pytest.mark.parametrize("level", [Level.ORT_ENABLE_EXTENDED, Level.ORT_ENABLE_ALL], ids=lambda x: x.name)
@pytest.mark.parametrize("sides", ["8,6", "height,width"])
@pytest.mark.parametrize(("text", "shape"), [(RESIDUAL, (2, 3, 8, 6)), (PYRAMID, (2, 8, 6, 20))], ids="ab")
def test_an_optimised_file_gives_what_the_original_does(level, sides, text, shape, tmp_path):
    model = parse_model(text.replace("SIDES", sides), opset=17, **WEIGHTS)
    feeds = {"x": random(*shape)}
    check_model(optimised(model, level, tmp_path), feeds, tuple(run_onnxruntime(model, feeds)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does ONNX Runtime use blocks")
@pytest.mark.parametrize("sides", ["8,6", "height,width"])
def test_blocks_of_channels_leave_nothing_to_run(sides, tmp_path):
    model = parse_model(RESIDUAL.replace("SIDES", sides), opset=17, **WEIGHTS)
    blocked = optimised(model, Level.ORT_ENABLE_ALL, tmp_path)
    assert sum(node.domain == "com.microsoft.nchwc" for node in blocked.graph.node) >= 6
    result = _native._rewrite(blocked)
    assert result["fired"]["unblocking"] >= 6
    assert "Transpose" not in result["operators"]


def test_blocks_of_another_size_are_refused():
    blocked = {"domain": "com.microsoft.nchwc", "opset": 1}
    check_op_error("ReorderOutput", [random(1, 12, 2, 2)], "do not fit blocks", channels=12, **blocked)


def test_the_size_of_a_block_is_never_guessed(monkeypatch):
    monkeypatch.delenv("TENSORGRAFT_NCHWC_BLOCK")
    blocked = {"domain": "com.microsoft.nchwc", "opset": 1}
    check_op_error("ReorderOutput", [random(1, 16, 2, 2)], "ORT_ENABLE_EXTENDED", channels=16, **blocked)
