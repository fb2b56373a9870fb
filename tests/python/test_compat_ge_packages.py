"""Offline compilation, .air files, shape inference and custom operators in compat.ge."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest
from ge_harness import graph_of, run_ge, run_graph, tensor_of

import tensorgraft as tg
from tensorgraft.compat.ge import custom_op, offline_compile, runtime
from tensorgraft.compat.ge.error import GeError
from tensorgraft.compat.ge.es import GraphBuilder, custom
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.es.graph_builder import attr_scope
from tensorgraft.compat.ge.graph import DataType, DumpFormat, Format, Graph, TensorDesc
from tensorgraft.compat.ge.utils import GeUtils

X = np.float32([[1, -2], [-3, 4]])


def declared(function):
    builder = GraphBuilder()
    return builder.build_and_reset([function(builder.create_input(0, name="x", shape=[1, 2]))])


def test_a_compiled_model_runs(tmp_path):
    offline_compile.build_initialize({"ge.socVersion": "Ascend910B1"})
    model = offline_compile.build_model(declared(es.Relu), {"input_shape": "x:-1,2"})
    offline_compile.save_model(str(tmp_path / "relu"), model)
    offline_compile.build_finalize()
    assert (tmp_path / "relu.om").stat().st_size == model.length
    assert tg.Session(tmp_path / "relu.om").run({"x": X})["output_0"].tolist() == [[1, 0], [0, 4]]
    with pytest.raises(GeError, match="not NAME:SIZES"):
        offline_compile.build_model(declared(es.Relu), {"input_shape": "y:2"})
    with pytest.raises(tg.UnsupportedError, match="output_type"):
        offline_compile.build_model(declared(es.Relu), {"output_type": "FP16"})


def test_a_bundle_runs(tmp_path):
    graphs = [offline_compile.GraphWithOptions(declared(lambda x, n=n: x * n)) for n in (2, 3)]
    offline_compile.bundle_save_model(tmp_path / "both", offline_compile.bundle_build_model(graphs))
    second = tg.load(tmp_path / "both.om").extract(["graph_1/x"], ["graph_1/output_0"])
    assert tg.Session(second).run({"graph_1/x": X[:1]})["graph_1/output_0"].tolist() == [[3, -6]]


def test_air_files(tmp_path):
    def build(a):
        with attr_scope({"sizes": [1, 2], "scale": 0.5, "kind": DataType.DT_INT8, "table": tensor_of(X)}):
            product = es.MatMul(a, [[1.0, 0.0], [0.0, 2.0]])
        return es.If(1, [product], 1, graph_of(es.Neg, 1, "then"), graph_of(es.Abs, 1, "else"))

    saved, loaded, path = graph_of(build, 1, "saved"), Graph(), tmp_path / "graph.air"
    saved.save_to_air(str(path))
    loaded.load_from_air(str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert loaded.dump_to_stream(DumpFormat.kTxt) == saved.dump_to_stream(DumpFormat.kTxt)
    assert run_graph(loaded, X)[0].tolist() == [[-1, 4], [3, -8]]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(RuntimeError, match="cannot load"):
        loaded.load_from_air(str(path))
    path.write_bytes(b"\x0a\x05graph")
    with pytest.raises(tg.UnsupportedError, match="did not write"):
        loaded.load_from_air(str(path))


def test_descriptions():
    desc = TensorDesc([2], Format.FORMAT_NCHW)
    assert (desc.origin_shape, desc.origin_format) == ([2], Format.FORMAT_NCHW)
    desc.set_origin_shape([1, 2]).set_origin_format(Format.FORMAT_NHWC)
    y = es.Relu(GraphBuilder().create_input(0))
    y._get_node_snapshot().update_input_desc(0, desc)
    graph = y.get_owner_builder().build_and_reset([es.Greater(es.Flatten(y), 0)])
    kept = graph.find_node_by_name(y.name).get_input_desc(0)
    assert (kept.shape, kept.get_origin_shape(), kept.get_origin_format()) == (
        [2],
        [1, 2],
        Format.FORMAT_NHWC,
    )
    assert GeUtils.check_node_support_on_aicore(graph.find_node_by_name(y.name)) == (True, "")
    GeUtils.infer_shape(graph, [[-1, 3, 4]])
    result = graph.get_direct_nodes()[-1].get_input_desc(0)
    assert (result.shape, result.data_type) == ([-1, 12], DataType.DT_BOOL)
    with pytest.raises(RuntimeError, match="has 1 inputs"):
        GeUtils.infer_shape(graph, [])
    with pytest.raises(ValueError, match="'mixed' must be"):
        attr_scope({"mixed": [1, "a"]})


def floats(tensor):
    return (ctypes.c_float * tensor.shape_size).from_address(tensor.addr)


def test_a_custom_operator_runs_its_host_kernel():
    @custom_op.register_op(op_type="Affine")
    def infer(
        x: runtime.TensorDesc, shift: runtime.TensorDesc | None, *, scale: float = 2.0
    ) -> runtime.TensorDesc:
        return runtime.TensorDesc(x.shape, x.data_type)

    with pytest.raises(GeError, match="has no kernel"):
        run_ge(custom.Affine, X)

    @custom_op.register_op_impl(op_type="Affine")
    class Affine:
        @custom_op.register_kernel(backend=custom_op.OpBackend.HOST)
        def execute(self, x, shift, *, scale):
            y = custom_op.get_execute_ctx().malloc_output_tensor(0, x.shape, x.format, x.data_type)
            floats(y)[:] = [item * scale + (floats(shift)[0] if shift else 0) for item in floats(x)]

        @custom_op.register_kernel(backend=custom_op.OpBackend.DEVICE)
        def execute(self, x, shift, *, scale):  # noqa: F811
            raise AssertionError

    results = run_ge(lambda a: [es.Neg(custom.Affine(a)), custom.Affine(a, 1.0, scale=3)], X)
    np.testing.assert_array_equal(results, [-2 * X, 3 * X + 1])


PLUGIN = """
from tensorgraft.compat.ge.custom_op import EagerExecuteOp, register_op, register_op_impl
from tensorgraft.compat.ge.runtime import TensorDesc
@register_op(op_type="Launched")
def infer(x: TensorDesc) -> tuple[TensorDesc, TensorDesc]:
    return x, x
@register_op_impl(op_type="Launched")
class Launched(EagerExecuteOp):
    def execute(self, ctx):
        ctx.get_stream()
"""


def test_a_device_kernel_is_found_and_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "launched.py").write_text(PLUGIN)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))
    with pytest.raises(GeError, match="need Ascend hardware"):
        run_ge(lambda a: custom.Launched(a).output1, X)
    assert not hasattr(custom, "Relu")


PASS = """
from ge.es.math import Neg
from ge.es.nn import Relu
from ge.passes import PassStage, PatternFusionPass, pattern, register_fusion_pass
@register_fusion_pass(name="Swap", stage=PassStage.AFTER_INFER_SHAPE)
class Swap(PatternFusionPass):
    @pattern
    def relu(self, inputs):
        return Relu(inputs[0])
    def replacement(self, inputs):
        return Neg(inputs[0])
"""
SCRIPT = """
import ge.es.custom, ge.es.tensor_holder, ge.ge_global.geapi, ge.graph.operator, ge.graph.tensor_desc
from ge.es import GraphBuilder
from ge.es.all import *
from ge.graph.tensor import Tensor
from ge.session.session import Session
builder, session = GraphBuilder(), Session()
session.add_graph(0, builder.build_and_reset([Relu(Const(builder, value=Tensor([3.0], shape=[1])))]))
print(session.run_graph(0, [])[0].data)
"""


def test_a_script_and_its_pass_keep_their_imports(tmp_path):
    (tmp_path / "swap.py").write_text(PASS)
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"ASCEND_GE_PY_PASS_PATH": str(tmp_path / "swap.py")}
    command = [sys.executable, "-m", "tensorgraft.compat", tmp_path / "script.py"]
    assert subprocess.check_output(command, env=environment, text=True) == "[-3.0]\n"
