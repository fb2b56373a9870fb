"""Flags given as text, and misspelt keys."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tensorgraft as tg
from harness import parse_model
from tensorgraft import backend
from tensorgraft.compat import onnxruntime
from tensorgraft.compat.auto_optimizer import OnnxGraph
from tensorgraft.compat.ge.es import GraphBuilder
from tensorgraft.compat.ge.es.all import MatMul
from tensorgraft.compat.ge.graph import DataType, Tensor
from tensorgraft.compat.ge.session import Session

MODEL = parse_model("g (float[2] x) => (float[2] y) { [negate] y = Neg(x) }")
X = np.float32([1, 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: graph.prune(inputs="false"),
        lambda graph: graph.save("unwritten.onnx", external_data="false"),
        lambda graph: tg.optimize(graph, fuse="false"),
        lambda graph: tg.optimize(graph, trust_dimensions="false"),
        lambda graph: tg.ops.reduce_sum(graph.value("x"), keepdims="false"),
        lambda graph: graph.add_node("ReduceSum", ["x"], {"keepdims": "false"}),
        lambda graph: tg.draw(graph, unfold="never"),
    ],
)
def test_text_is_refused_where_it_is_not_read(call):
    with pytest.raises((TypeError, tg.Error)):
        call(tg.load(MODEL))


@pytest.mark.parametrize(("text", "sign"), [("false", 1), ("False", 1), ("0", 1), ("true", -1)])
def test_a_flag_of_a_users_operator(text, sign):
    @tg.operator("MaybeNegated", replace="true", pure="false")
    def maybe_negated(x, *, negate=False):
        return -x if negate else x

    np.testing.assert_array_equal(maybe_negated(X, negate=text), sign * X)
    with pytest.raises(tg.Error, match="MaybeNegated"):
        tg.operator("MaybeNegated", replace="false")(lambda x: x)


@pytest.mark.filterwarnings("ignore:opset_imports")
def test_false_in_the_adapters(tmp_path):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = "false"
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "false")
    stop = onnxruntime.RunOptions()
    stop.terminate = "false"
    session = onnxruntime.InferenceSession(MODEL.SerializeToString(), options)
    np.testing.assert_array_equal(session.run(None, {"x": X}, stop)[0], -X)

    graph = OnnxGraph.parse(MODEL, add_name_suffix="false")
    assert OnnxGraph.add_prefix_graph(graph, "p_", inplace="false") is not graph
    assert graph.nodes[0].name == "negate"


def test_false_for_an_attribute_of_graph_engine():
    builder = GraphBuilder()
    product = MatMul(builder.create_const_float([1, 2, 3, 4], [2, 2]), builder.create_input(0))
    graph = builder.build_and_reset([product])
    graph.find_node_by_name(product.name).set_attr("transpose_x1", "false")
    session = Session()
    session.add_graph(0, graph)
    (result,) = session.run_graph(0, [Tensor([1, 0, 0, 1], None, DataType.DT_FLOAT, shape=[2, 2])])
    np.testing.assert_array_equal(result.data, [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (lambda: backend.prepare(MODEL, thread=1), "threads"),
        (lambda: OnnxGraph("g", opset_import=13), "opset_imports"),
        (
            lambda: onnxruntime.SessionOptions().add_session_config_entry("session.compile_olny", "1"),
            "session.compile_only",
        ),
        (lambda: tg.compare(MODEL, feeds={"X": X}), "x"),
    ],
)
def test_a_misspelt_key_gets_the_nearest(call, nearest):
    with pytest.raises(tg.InvalidArgumentError, match=f"the nearest is '{nearest}'"):
        call()


def test_a_misspelt_simd_limit_gets_the_nearest(tmp_path):
    tg.load(MODEL).save(tmp_path / "m.onnx")
    environment = os.environ | {"TENSORGRAFT_SIMD": "avx-2", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "tensorgraft", "run", tmp_path / "m.onnx"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "TENSORGRAFT_SIMD cannot be 'avx-2'; the nearest are 'avx2'" in done.stderr
