"""compat.acl: streams around a Graph Engine session, and compiled files in memory that it has given."""

import json
from functools import partial

import numpy as np
import onnx
import pytest
from ge_harness import graph_of, tensor_of

from tensorgraft.compat import acl
from tensorgraft.compat.ge import offline_compile, onnx_plugin
from tensorgraft.compat.ge.allocator import Allocator, MemBlock
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.session import Session

X = np.float32([[1, -2, 3], [4, 5, -6]])
SHAPES = {"input_shape": "input_0:2,3;input_1:3"}
TO_DEVICE, TO_HOST = 1, 2


def given(result):
    value, code = result
    assert code == 0, acl.get_recent_err_msg()
    return value


def dataset_of(sizes):
    dataset = acl.mdl.create_dataset()
    for size in sizes:
        given(
            acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(given(acl.rt.malloc(size, 0)), size))
        )
    return dataset


def address_in(dataset, index):
    return acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(dataset, index))


def execute(model, *arrays):
    desc = acl.mdl.create_desc()
    assert acl.mdl.get_desc(desc, model) == 0
    assert (acl.mdl.get_num_inputs(desc), acl.mdl.get_num_outputs(desc)) == (len(arrays), 1)
    size = acl.mdl.get_output_size_by_index(desc, 0)
    inputs = dataset_of(acl.mdl.get_input_size_by_index(desc, i) for i in range(len(arrays)))
    outputs = dataset_of([size])
    for index, data in enumerate(array.tobytes() for array in arrays):
        source = acl.util.bytes_to_ptr(data)
        assert acl.rt.memcpy(address_in(inputs, index), len(data), source, len(data), TO_DEVICE) == 0
    assert acl.mdl.execute(model, inputs, outputs) == 0
    host = given(acl.rt.malloc_host(size))
    assert acl.rt.memcpy(host, size, address_in(outputs, 0), size, TO_HOST) == 0
    result = np.frombuffer(acl.util.ptr_to_bytes(host, size), np.float32)
    dims = given(acl.mdl.get_output_dims(desc, 0))["dims"]
    for dataset in (inputs, outputs):
        for index in range(acl.mdl.get_dataset_num_buffers(dataset)):
            assert acl.rt.free(address_in(dataset, index)) == 0
            assert acl.destroy_data_buffer(acl.mdl.get_dataset_buffer(dataset, index)) == 0
        assert acl.mdl.destroy_dataset(dataset) == 0
    assert acl.rt.free_host(host) == acl.mdl.destroy_desc(desc) == 0
    return result.reshape(dims)


def compiled(folder, options):
    offline_compile.save_model(folder / "sub", offline_compile.build_model(graph_of(es.Sub, 2), options))
    return str(folder / "sub.om")


def test_a_graph_on_a_stream():
    class Pool(Allocator):
        def malloc(self, size):
            return MemBlock(given(acl.rt.malloc(size, 0)), size)

        def free(self, block):
            acl.rt.free(block.addr)

    assert acl.init() == acl.rt.set_device(0) == 0
    session, stream = Session(), given(acl.rt.create_stream())
    session.register_external_allocator(stream, Pool())
    session.add_graph(0, graph_of(es.Elu, 1))
    (result,) = session.run_graph_with_stream_async(0, stream, [tensor_of(X).to_device()])
    assert acl.rt.synchronize_stream(stream) == 0
    np.testing.assert_allclose(result.to_host().data, np.where(X > 0, X, np.expm1(X)), rtol=1e-6)
    session.unregister_external_allocator(stream)
    assert acl.rt.destroy_stream(stream) == acl.rt.reset_device(0) == acl.finalize() == 0
    assert acl.rt.synchronize_stream(stream) != 0


def test_a_compiled_file(tmp_path):
    model = given(acl.mdl.load_from_file(compiled(tmp_path, SHAPES)))
    np.testing.assert_array_equal(execute(model, X, X[0]), X - X[0])
    assert acl.mdl.execute(model, dataset_of([24, 8]), dataset_of([24])) != 0
    assert "'input_1' has 12 bytes but its buffer 8" in acl.get_recent_err_msg()
    assert acl.mdl.unload(model) == 0
    assert acl.mdl.unload(model) != 0


def test_a_bundle(tmp_path):
    graphs = [graph_of(es.Mul, 2), graph_of(lambda _, b: es.Neg(b), 2)]
    bundle = offline_compile.bundle_build_model([offline_compile.GraphWithOptions(g, SHAPES) for g in graphs])
    offline_compile.bundle_save_model(tmp_path / "two", bundle)
    loaded = given(acl.mdl.bundle_load_from_file(str(tmp_path / "two.om")))
    assert given(acl.mdl.bundle_get_model_num(loaded)) == 2
    for index, expected in enumerate([X * X[1], -X[1]]):
        np.testing.assert_array_equal(
            execute(given(acl.mdl.bundle_get_model_id(loaded, index)), X, X[1]), expected
        )
    assert acl.mdl.bundle_unload(loaded) == 0


def test_plugins_define_the_custom_operators_of_an_onnx_file(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_plugin, "_plugins", {})
    plugin = partial(onnx_plugin.onnx_plugin, domain="shop")
    gate = plugin(source="Gate", opsets=[2], target="PartitionedCall")
    gate.parse_node(lambda node, target: target.set_attr("level", node.attrs["level"]))
    gate.decompose(lambda op: graph_of(lambda x: x * es.Threshold(x, threshold=op.get_attr("level")), 1))
    plugin(source="Leak", opsets=[1], target="Relu")

    @plugin(source="Leak", opsets=[2, 3], target="LeakyRelu").parse_operator
    def parse(source, target):
        (slope,) = json.loads(source.get_attr("attribute"))["attribute"]
        target.set_attr("negative_slope", slope["f"])

    def load(body):
        header = '<ir_version: 8, opset_import: ["": 18, "shop": 2]> g (float[2, 3] x) => (float[2, 3] y)'
        onnx.save(onnx.parser.parse_model(f"{header} {{ {body} }}"), tmp_path / "model.onnx")
        return acl.mdl.load_from_file(str(tmp_path / "model.onnx"))

    model = given(load("a = shop.Gate<level = 3.0>(x) b = shop.Leak<slope = 0.5>(x) y = Add(a, b)"))
    np.testing.assert_array_equal(execute(model, X), np.where(X > 3, X, 0) + np.where(X > 0, X, X / 2))
    plugin(source="Other", opsets=[2], target="Absent")
    assert load("y = shop.Other(x)")[1] != 0
    assert "the operator Absent" in acl.get_recent_err_msg()


def test_files_that_cannot_run_give_a_code_and_the_cause(tmp_path):
    (tmp_path / "chip.om").write_bytes(b"IMOD" + bytes(252))
    dynamic = compiled(tmp_path, {"input_shape": "input_0:-1;input_1:1"})
    for path, cause in [
        ("chip.om", "Ascend hardware"),
        ("absent.om", "absent.om"),
        (dynamic, "fixed shapes"),
    ]:
        assert acl.mdl.load_from_file(str(tmp_path / path))[1] != 0
        assert cause in acl.get_recent_err_msg()


def test_copies_stay_inside_what_was_allocated():
    block, source = given(acl.rt.malloc(8, 0)), acl.util.numpy_to_ptr(X)
    assert acl.rt.memcpy(block + 4, 4, source, 4, TO_DEVICE) == 0
    assert acl.util.ptr_to_bytes(block, 8) == bytes(4) + X[0, 0].tobytes()
    assert acl.rt.memcpy(block + 4, 8, source, 8, TO_DEVICE) != 0
    assert acl.rt.memcpy(block, 4, source, 8, TO_DEVICE) != 0
    assert acl.rt.free(block) == 0
    assert acl.rt.memcpy(block, 8, source, 8, TO_DEVICE) != 0
    assert acl.rt.free(block) != 0


def test_the_rest_needs_the_hardware():
    with pytest.raises(AttributeError, match=r"acl\.media.*Ascend hardware"):
        acl.media.dvpp_create_channel_desc()
