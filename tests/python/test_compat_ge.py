import copy
import os
import re
import threading

import numpy as np
import onnx
import pytest
from ge_harness import array_of, graph_of, run_graph, tensor_of
from google.protobuf import text_format

from gate_formula import check_gate, gate_inputs
from harness import assert_close
from tensorgraft.compat import ge
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.es.graph_builder import (
    GraphBuilder,
    TensorHolder,
    attr_scope,
    control_dependency_scope,
)
from tensorgraft.compat.ge.es.math import Add
from tensorgraft.compat.ge.ge_global import GeApi
from tensorgraft.compat.ge.graph import DumpFormat, Graph, Shape, Tensor
from tensorgraft.compat.ge.graph.types import DataType, Format, Placement
from tensorgraft.compat.ge.session import Session


def build_gate():
    builder = GraphBuilder("gate")
    hidden, weight, bias = builder.create_inputs(3)
    tokens = es.Cast(es.Reshape(hidden, [-1, 7168]), dst_type=DataType.DT_FLOAT)
    scores = es.Sigmoid(es.MatMul(tokens, es.Transpose(weight, [1, 0]), None))
    biased = scores + es.Unsqueeze(bias, axes=[0])
    strength = es.ReduceSum(es.TopKV2(biased, 2).values, [-1])
    strongest = es.Cast(es.TopKV2(strength, 4, sorted=False).indices, dst_type=DataType.DT_INT64)
    ones = es.Fill(es.Shape(strongest), builder.create_scalar_float(1.0))
    marks = es.ScatterElements(es.ZerosLike(strength), strongest, ones, axis=0)
    mask = es.Identity(es.BroadcastTo(es.Unsqueeze(marks, axes=[-1]), [256, 256]))
    masked = es.MaskedFill(biased, es.LogicalNot(es.Cast(mask, dst_type=DataType.DT_BOOL)), 0.0)
    experts = es.Cast(es.TopKV2(masked, 4, sorted=False).indices, dst_type=DataType.DT_INT64)
    return builder.build_and_reset(
        [experts, es.RealDiv(es.GatherElements(scores, experts, dim=1), 1e-20) + 2.5]
    )


def test_the_gate_builds_dumps_and_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = build_gate()
    graph.dump_to_file(format=DumpFormat.kOnnx, suffix="gate")
    (path,) = tmp_path.iterdir()
    assert re.fullmatch(r"ge_onnx_\d{8}_graph_0_gate\.pbtxt", path.name)
    nodes = text_format.Parse(path.read_text(), onnx.ModelProto()).graph.node
    assert (nodes[4].name, nodes[4].op_type, nodes[4].input) == (
        "Reshape_1",
        "ge:Reshape",
        ["input_0:0", "Const_0:0"],
    )

    assert GeApi().ge_initialize({"ge.exec.deviceId": "0", "ge.graphRunMode": "0"}) == 0
    session = Session()
    assert session.add_graph(1, graph) == 0
    inputs = gate_inputs(32, 8)
    outputs = session.run_graph(1, [tensor_of(array) for array in inputs])
    assert GeApi.ge_finalize() == 0
    assert outputs[1].data_type == DataType.DT_FLOAT
    check_gate(inputs, *map(array_of, outputs))


def test_a_session_follows_shapes_and_edits():
    graph, session = graph_of(lambda a, b: es.Relu(a - b), 2), Session({"ge.exec.deviceId": "3"})
    session.add_graph(7, graph)
    assert session.run_graph(7, [tensor_of(1), tensor_of(3)])[0].data == 0
    assert session.run_graph(7, [tensor_of([[5, 1]]), tensor_of(3)])[0].data == [[2, 0]]
    graph.remove_node(graph.find_node_by_name("Relu_1"))
    with pytest.raises(ge.error.GeError, match="'output_0' of NetOutput_graph is not connected") as caught:
        session.run_graph(7, [tensor_of(1), tensor_of(3)])
    assert (caught.value.api_name, caught.value.context) == ("RunGraph", {"graph_id": 7})
    sub, sink = graph.get_direct_nodes()[-2:]
    graph.add_data_edge(sub, 0, sink, 0)
    assert session.run_graph(7, [tensor_of(1), tensor_of(3)])[0].data == -2
    graph.remove_edge(graph.find_node_by_name("input_0"), 0, sub, 0)
    graph.add_data_edge(sub, 0, sub, 0)
    with pytest.raises(ge.error.GeError, match="Sub_0 depends on its own output"):
        session.run_graph(7, [tensor_of(1), tensor_of(3)])
    with pytest.raises(ge.error.GeError, match="has 2 inputs but is given 1"):
        session.run_graph(7, [tensor_of(1)])
    assert session.remove_graph(7) is None
    with pytest.raises(ge.error.GeError, match="no such graph"):
        session.run_graph(7, [])


def test_a_graph_without_outputs_gives_none():
    builder = GraphBuilder()
    x = builder.create_input(index=0, name="x", data_type=DataType.DT_INT64, shape=[2])
    es.If(x, [x], 1, graph_of(es.Relu, 1, "yes"), graph_of(es.Identity, 1, "no"))
    graph = builder.build_and_reset()
    assert run_graph(graph, [1, 2]) == []
    assert [each.name for each in graph.get_all_subgraphs()] == ["yes", "no"]
    assert len(graph.get_all_nodes()) == len(graph.get_direct_nodes()) + 6
    model = text_format.Parse(graph.dump_to_stream(DumpFormat.kOnnx), onnx.ModelProto())
    assert [each.g.name for each in model.graph.node[1].attribute] == ["yes", "no"]


def test_constants_and_variables():
    builder = GraphBuilder()
    variable = builder.create_variable(0, "state").set_data_type(DataType.DT_INT32).set_shape([2])
    constants = [builder.create_const_float([1, 2], [2, 1]), builder.create_const_int32([5], []), variable]
    builder.set_graph_output(builder.create_vector_int64([3]), 3)
    expected = [np.float32([[1], [2]]), np.int32(5), np.int32([0, 0]), np.int64([3])]
    assert_close(run_graph(builder.build_and_reset(constants)), expected)


def test_a_long_chain():
    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert run_graph(graph_of(chain, 1), 0) == [3000]


def test_scopes_and_node_queries():
    builder = GraphBuilder()
    a, b = builder.create_inputs(2)
    with attr_scope({"_stream_label": "outer", "rank": 1}), control_dependency_scope([a]):
        with attr_scope({"_stream_label": "inner"}), control_dependency_scope([b]):
            total = Add(a, 1)
        thread = threading.Thread(target=es.Relu, args=[a])
        thread.start()
        thread.join()
    builder.set_tensor_attr_bool(total.set_format(Format.FORMAT_NCHW), "checked", True)
    builder.set_graph_attr_string("owner", "me")
    graph = builder.build_and_reset([total])
    first, second, constant, add, relu, sink = graph.get_all_nodes()
    assert (constant.get_attr("_stream_label"), add.get_attr("rank"), relu.has_attr("rank")) == (
        "inner",
        1,
        False,
    )
    assert (add.get_in_control_nodes(), second.get_out_control_nodes()) == ([first, second], [constant, add])
    assert add.get_in_data_nodes_and_port_indexes(1) == (constant, 0)
    assert add.get_out_data_nodes_and_port_indexes(0) == [(sink, 0)]
    assert (add.get_output_desc(0).get_format(), add.get_output_attr("checked", 0)) == (
        Format.FORMAT_NCHW,
        True,
    )
    assert graph.get_attr("owner") == "me"
    assert 'input: "input_1:-1"' in graph.dump_to_stream(DumpFormat.kTxt)


def test_control_edges_descriptions_and_subgraphs():
    builder = GraphBuilder()
    a, b = builder.create_inputs(2)
    total = a + b
    assert total.get_owner_builder() is builder
    builder.add_control_dependency(total, [b])
    graph = builder.build_and_reset([total])
    first, second, add, _ = graph.get_all_nodes()
    graph.add_control_edge(first, add)
    assert (add.get_in_control_nodes(), add.get_inputs_size(), add.get_outputs_size()) == (
        [second, first],
        2,
        1,
    )
    add.set_attr("rank", 2)
    add.update_input_desc(0, ge.graph.TensorDesc([2, -1]))
    assert (add.get_attr("rank"), add.get_input_desc(0).get_shape().is_unknown_shape()) == (2, True)
    inner = Graph("inner")
    graph.add_subgraph(inner)
    assert graph.get_subgraph("inner") is inner
    graph.remove_subgraph("inner")
    assert graph.get_subgraph("inner") is None


def test_the_readable_dump(tmp_path, monkeypatch):
    monkeypatch.setenv("DUMP_GRAPH_PATH", str(tmp_path))
    graph_of(lambda x: es.Split(0, x * list(range(8)), 2, num_split=2)[1], 1, "halves").dump_to_file(
        suffix="s"
    )
    (path,) = tmp_path.glob(f"pid_{os.getpid()}_deviceid_0/ge_readable_*_graph_0_s.txt")
    assert path.read_text().splitlines() == [
        'graph("halves"):',
        "  %input_0 : [#users=1] = Node[type=Data] (attrs = {index: 0})",
        "  %Const_0 : [#users=1] = Node[type=Const] (attrs = {value: [0 1 2 ... 5 6 7]})",
        "  %Mul_1 : [#users=1] = Node[type=Mul] (inputs = (x1=%input_0, x2=%Const_0))",
        "  %Const_2 : [#users=1] = Node[type=Const] (attrs = {value: [0]})",
        "  %Split_3 : [#users=2] = Node[type=Split] "
        "(inputs = (split_dim=%Const_2, x=%Mul_1), attrs = {num_split: 2})",
        "  %ret : [#users=0] = get_element[node=%Split_3](0)",
        "  %ret_1 : [#users=1] = get_element[node=%Split_3](1)",
        "",
        "  return (%ret_1)",
    ]


def test_tensors(tmp_path):
    tensor = Tensor([1.0, 2.9, -3.9, 4], None, DataType.DT_INT64, Format.FORMAT_FRACTAL_NZ, [2, 2])
    lines = [
        "",
        "Tensor format is 29, ",
        "data_type is 9, ",
        "shape is [2, 2], ",
        "data is [[1, 2], [-3, 4]]",
        "",
    ]
    assert str(tensor) == "\n        ".join(lines)
    assert tensor.to_device().placement == Placement.PLACEMENT_DEVICE
    assert tensor.set_data_type(DataType.DT_FLOAT16).get_tensor_desc().get_data_type() == DataType.DT_FLOAT16
    np.float32([0.5]).tofile(tmp_path / "raw")
    assert Tensor(file_path=str(tmp_path / "raw")).get_data() == 0.5
    assert [Shape(sizes).get_shape_size() for sizes in ([], [2, 3], [2, -1])] == [0, 6, -1]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda b, x: GraphBuilder(3), TypeError),
        (lambda b, x: copy.copy(b), RuntimeError),
        (lambda b, x: TensorHolder(), RuntimeError),
        (lambda b, x: b.create_input(0), RuntimeError),
        (lambda b, x: b.create_input(1, shape=(2,)), TypeError),
        (lambda b, x: b.create_inputs(0), TypeError),
        (lambda b, x: b.create_const_float([1, 2], [3]), ValueError),
        (lambda b, x: b.create_const_int64(1.5), TypeError),
        (lambda b, x: b.create_scalar_uint32(-1), ValueError),
        (lambda b, x: b.set_graph_output(x, -1), RuntimeError),
        (lambda b, x: b.create_input(2) and b.build_and_reset(), RuntimeError),
        (lambda b, x: b.build_and_reset([x]) and x + x, RuntimeError),
        (lambda b, x: x + GraphBuilder().create_input(0), ValueError),
        (lambda b, x: x * [[1], [2, 3]], ValueError),
        (lambda b, x: x * (1, 2), TypeError),
        (lambda b, x: x * np.ones(2), TypeError),
        (lambda b, x: np.ones(2) * x, TypeError),
        (lambda b, x: es.Add(1, 2), ValueError),
        (lambda b, x: es.Relu(1.0), TypeError),
        (lambda b, x: es.Cast(x), TypeError),
        (lambda b, x: es.Unsqueeze(x, axes=0), TypeError),
        (lambda b, x: list(es.TopKV2(x, 1)), TypeError),
        (lambda b, x: Tensor((1.0,)), TypeError),
        (lambda b, x: Tensor([[1.0]]), TypeError),
        (lambda b, x: Tensor([1], data_type=DataType.DT_BOOL), TypeError),
        (lambda b, x: Tensor([1.0], data_type=DataType.DT_DOUBLE), RuntimeError),
        (lambda b, x: Tensor([1.0], "file"), RuntimeError),
        (lambda b, x: Tensor([1.0]).to_host(), ValueError),
        (lambda b, x: GeApi.ge_initialize({}), TypeError),
        (lambda b, x: Session().register_external_allocator(0, None), TypeError),
        (lambda b, x: Session().run_graph_with_stream_async(0, None, []), TypeError),
    ],
)
def test_bad_arguments(call, error):
    builder = GraphBuilder()
    with pytest.raises(error):
        call(builder, builder.create_input(0))
