import numpy as np
import pytest
from onnx import helper

import tensorgraft as tg
from harness import assert_close, parse_model, random
from tensorgraft import backend

MODEL = parse_model("g (float[2] x, float[1] w = {2}) => (float[2] y) { y = Mul(x, w) }")
X = random(2)


@pytest.mark.parametrize("inputs", [X, [X], (X, np.float32([2])), {"x": X}])
def test_inputs_by_position_or_name(inputs):
    outputs = backend.run_model(MODEL, inputs)
    assert_close([outputs[0], outputs["y"]], [2 * X, 2 * X])


@pytest.mark.parametrize(("options", "share"), [({}, 1 / 4), ({"opset_version": 11}, 1 / 12)])
def test_run_node_takes_the_opset(options, share):
    node = helper.make_node("Softmax", ["x"], ["y"])
    (y,) = backend.run_node(node, [np.zeros((2, 3, 4), np.float32)], **options)
    assert_close(y, np.full((2, 3, 4), share, np.float32))


def test_refusals():
    assert backend.supports_device("CPU")
    assert not backend.is_compatible(MODEL, "CUDA:0")
    with pytest.raises(tg.UnsupportedError, match="'CUDA'"):
        backend.prepare(MODEL, "CUDA")
    with pytest.raises(tg.InvalidArgumentError, match="needs 1 inputs but got 3"):
        backend.run_model(MODEL, [X, X, X])
