"""What is loaded and saved again comes back the same, by the onnx package's reading."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import tensorgraft as tg
from harness import make_model, parse_model

CODES = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING})
# Field 999 of any message, holding "future".
UNKNOWN_FIELD = b"\xba\x3e\x06future"


def round_trip(model):
    return onnx.load_from_string(tg.load(model).to_bytes())


def run(model, **feeds):
    return list(tg.Session(model, engine="reference").run(feeds).values())


def constant_model(tensor):
    model = make_model([], {}, [tensor.name])
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("code", CODES, ids=TensorProto.DataType.Name)
def test_every_element_type_is_read_and_written(code, raw):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    values = np.array(
        [1, 0, -1, 1, -2, 1, 0] if "int" in dtype.name and "uint" not in dtype.name else [1, 2, 1, 1, 2, 2, 1]
    )
    array = (values * (1 + 2j) if dtype.kind == "c" else values).astype(dtype)
    tensor = numpy_helper.from_array(array, "w") if raw else helper.make_tensor("w", code, [7], array)
    assert tensor.HasField("raw_data") == raw
    model = constant_model(tensor)

    [result] = run(model)
    assert result.dtype == dtype
    assert result.tolist() == array.tolist()
    assert round_trip(model).graph.initializer[0] == numpy_helper.from_array(array, "w")


@pytest.mark.parametrize(
    "array",
    [np.array([["a", ""], ["\u00e9", "x\0y"]], object), np.zeros((2, 0), np.float32), np.array(-(2**63))],
    ids=["strings", "empty", "scalar"],
)
def test_unusual_tensors(array):
    model = constant_model(numpy_helper.from_array(array, "w"))
    np.testing.assert_array_equal(run(model)[0], array)
    assert round_trip(model).graph.initializer == model.graph.initializer


def test_a_stored_bool_other_than_one_is_true():
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\x00\x02\xff")
    assert run(constant_model(tensor))[0].view(np.uint8).tolist() == [0, 1, 1]


def test_what_is_not_understood_survives():
    weight = numpy_helper.from_array(np.arange(300, dtype=np.float32), "w")
    mapping = helper.make_map_type_proto(
        TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    node = helper.make_node(
        "Mystery", ["x", "", "w"], ["t", "", "y"], "node", "about the node", "vendor", "overload",
        f=1.5, i=-3, s="text", t=weight, floats=[1.0, 2.0], ints=[1, -2], strings=["a", ""],
        tensors=[weight], graphs=[helper.make_graph([], "g", [], [])], tp=mapping,
    )  # fmt: skip
    node.attribute.append(helper.make_attribute("none", [], attr_type=onnx.AttributeProto.INTS))
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", None, -1], "about x", ["BATCH", "", ""])
    y = helper.make_value_info("y", helper.make_sequence_type_proto(mapping))
    t = helper.make_tensor_value_info("t", 77, [0, "n"])
    graph = helper.make_graph([node], "graph", [x], [y], [weight], "about the graph", [t])
    model = helper.make_model(
        graph, ir_version=99, opset_imports=[helper.make_opsetid("", 77), helper.make_opsetid("vendor", 3)],
        producer_name="p", producer_version="1", domain="d", model_version=-5, doc_string="about the model",
    )  # fmt: skip
    helper.set_model_props(model, {"key": "value", "empty": ""})
    model.training_info.add().algorithm.name = "training"
    graph, node = model.graph, model.graph.node[0]
    for message in (model, graph, node, *node.attribute, *graph.input, *graph.output, *graph.initializer):
        message.MergeFromString(UNKNOWN_FIELD)

    assert round_trip(model).SerializeToString() == model.SerializeToString()


def test_functions_and_their_attribute_references_survive():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[2] x) => (float[2] y) { y = local.Leak<slope = 0.5>(x) }
        <domain: "local", opset_import: ["" : 18], doc_string: "about">
        Leak <slope, unused: int = 3> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
    """)
    saved = round_trip(model)
    onnx.checker.check_model(saved, full_check=True)
    assert onnx.printer.to_text(saved) == onnx.printer.to_text(model)
    assert saved.functions[0].node[0].attribute == model.functions[0].node[0].attribute
    assert run(saved, x=np.float32([-2, 2]))[0].tolist() == [-1, 2]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "coordinates"])
def test_sparse_tensors_run_and_stay_sparse(indices):
    values = numpy_helper.from_array(np.float32([3, 4]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    nodes = [
        helper.make_node("Constant", [], ["c"], sparse_value=sparse),
        helper.make_node("Add", ["c", "w"], ["y"]),
    ]
    model = make_model(nodes, {}, ["y"])
    model.graph.sparse_initializer.append(sparse)
    assert run(model)[0].tolist() == [[0, 6, 0], [0, 0, 8]]
    assert round_trip(model).graph == model.graph


@pytest.mark.parametrize("ir_version", [3, 8])
def test_an_initializer_that_is_an_input_is_its_default(ir_version):
    model = parse_model(
        "g (float[1] x, float[1] w) => (float[1] y) { y = Add(x, w) }", opset=8, w=np.float32([5])
    )
    model.ir_version = ir_version
    saved = round_trip(model)
    onnx.checker.check_model(saved)
    assert saved.ir_version == ir_version
    assert [info.has_default for info in tg.load(saved).inputs] == [False, True]
    assert run(saved, x=np.float32([1]))[0].tolist() == [6]


def test_nodes_are_sorted_also_by_what_their_bodies_read():
    model = parse_model("""g (bool c, float[1] x) => (float[1] y) {
        y = If(c) <then_branch = a () => (float[1] r) { r = Neg(s) s = Abs(t) },
                   else_branch = b () => (float[1] q) { q = Identity(x) }>
        t = Add(x, x)
    }""")
    saved = round_trip(model)
    onnx.checker.check_model(saved)
    assert [node.op_type for node in saved.graph.node] == ["Add", "If"]
    assert run(model, c=np.array(True), x=np.float32([3]))[0].tolist() == [-6]


def test_the_default_domain_may_be_spelled_out():
    model = parse_model("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    assert run(model, x=np.float32([3]))[0].tolist() == [-3]


def test_shadowed_names_and_captured_outputs_are_saved_as_other_runtimes_need():
    model = parse_model(
        """g (float[1] x) => (float[1] y, float[n, 1] z) {
            s, z = Loop(trips, "", x)
                <body = b (int64 i, bool c, float[1] w) => (bool c, float[1] v, float[1] x) {
                    v = Add(w, w)
                }>
            y = Add(s, w)
        }""",
        opset=18,
        trips=np.int64(3),
        w=np.float32([100]),
    )
    for node in model.graph.node:
        node.name = "same"
    saved = round_trip(model)
    onnx.checker.check_model(saved, full_check=True)
    y, z = onnxruntime.InferenceSession(saved.SerializeToString()).run(None, {"x": np.float32([1])})
    assert (y.tolist(), z.tolist()) == ([108], [[1], [1], [1]])


def test_outputs_may_be_inputs_constants_or_repeated():
    model = parse_model(
        "g (float[1] x) => (float[1] x, float[1] w, float[1] y, float[1] y) { y = Neg(x) }", w=np.float32([2])
    )
    assert onnx.printer.to_text(round_trip(model)) == onnx.printer.to_text(model)
