"""A model of a newer opset than we know is edited and saved, but run or optimised only on request."""

import pickle

import numpy as np
import onnx
import onnx.parser
import pytest

import tensorgraft as tg
from harness import ENGINES, op_model, run
from programs import command, command_error, write_model
from tensorgraft.compat import onnxruntime

X = np.float32([[-1, 2]])
IN_FUNCTION = """<ir_version: 10, opset_import: ["" : 18, "local" : 7]>
    g (float[1,2] x0) => (float[1,2] y) { y = local.F(x0) }
    <domain: "local", opset_import: ["" : 99]> F (a) => (b) { b = Relu(a) }"""
NEWER = {
    "opset 99 of ai.onnx,": (op_model("Relu", [X], opset=99)[0], [[0, 2]]),
    "opset 6 of ai.onnx.ml": (op_model("Binarizer", [X], domain="ai.onnx.ml", opset=6)[0], [[0, 1]]),
    "opset 2 of com.microsoft": (
        op_model("Gelu", [0 * X], domain="com.microsoft", opset=2)[0],
        [[-0.16, 1.95]],
    ),
    "opset 99 of ai.onnx, and": (onnx.parser.parse_model(IN_FUNCTION), [[0, 2]]),
}


@pytest.mark.parametrize("message", NEWER)
def test_it_is_refused_unless_allowed(message, tmp_path):
    model, expected = NEWER[message]
    path = write_model(tmp_path, model)
    graph = tg.load(path)
    for use, source in [(tg.Session, path), (tg.Session, graph), (tg.optimize, graph)]:
        with pytest.raises(tg.UnsupportedError, match=message + ".*allow_newer_opset"):
            use(source)
    with pytest.raises(tg.UnsupportedError, match=message):
        tg.Session(graph, engine="reference")
    with pytest.raises(tg.UnsupportedError, match=message):
        onnxruntime.InferenceSession(path)
    assert onnx.load_from_string(graph.to_bytes()).opset_import == model.opset_import

    allowed = tg.load(path, allow_newer_opset=True)
    tg.optimize(allowed)
    for engine in ENGINES:
        [result] = run(pickle.loads(pickle.dumps(allowed)), {"x0": X}, engine)
        np.testing.assert_allclose(result.astype(float).round(2), expected)


def test_the_commands(tmp_path):
    path = write_model(tmp_path, op_model("Relu", [X], opset=99)[0])
    assert "only with --allow-newer-opset" in command("inspect", path)
    for arguments in (["run"], ["profile"], ["compare"], ["optimize", "-o", tmp_path / "out.onnx"]):
        assert "--allow-newer-opset" in command_error(*arguments, path)
        command(*arguments, path, "--allow-newer-opset")


def test_the_newest_versions_are_those_of_the_onnx_package():
    for domain, (_, newest) in onnx.defs.C.schema_version_map().items():
        if domain == "ai.onnx.training":  # It has no operators.
            continue
        model = op_model("Relu", [X])[0]
        del model.opset_import[1:]
        model.opset_import.add(domain=domain, version=newest)
        tg.Session(model)
