"""Checks a built graph: as ONNX, on both engines and in ONNX Runtime."""

import numpy as np
import onnx

import tensorgraft as tg
from harness import ENGINES, assert_close, run, run_onnxruntime


def check_built(function, arrays, expected, *, opset=None, dynamic=True):
    """`function` takes a Value for each array. `expected` is an array or a tuple of them."""
    b = tg.Builder(opset=opset)
    feeds = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    values = [
        b.input(name, array.dtype, [f"{name}_{i}" for i in range(array.ndim)] if dynamic else array.shape)
        for name, array in feeds.items()
    ]
    results = function(*values)
    if not isinstance(expected, tuple):
        results, expected = [results], [expected]
    expected = [np.asarray(array) for array in expected]
    for i, (result, array) in enumerate(zip(results, expected, strict=True)):
        assert (result.dtype, len(result.shape)) == (array.dtype, array.ndim)
        b.output(f"y{i}", result)
    model = onnx.load_from_string(b.graph.to_bytes())
    onnx.checker.check_model(model, full_check=True)
    for engine in ENGINES:
        assert_close(run(b.graph, feeds, engine), expected)
    assert_close(run_onnxruntime(model, feeds), expected)
    return b.graph
