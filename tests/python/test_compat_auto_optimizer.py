"""The editor of Ascend's auto_optimizer, with only the import changed."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tensorgraft as tg
from harness import check_model, parse_model, random
from tensorgraft.compat.auto_optimizer import (
    OnnxGraph,
    OnnxInitializer,
    OnnxNode,
    OnnxPlaceHolder,
)
from tensorgraft.compat.auto_optimizer.graph_refactor.interface.base_node import (
    BaseNode,
    Initializer,
    Node,
    PlaceHolder,
)

X = random(2, 4)
W = random(4, 4)
PRODUCT = X @ W
Y = np.maximum(PRODUCT, 0) * 2 + PRODUCT
TEXT = """g (float[n, 4] x) => (float[n, 4] y) {
    two = Constant<value = float {2}>()
    [project] p = MatMul(x, w)
    [relu] r = Relu(p)
    s = Mul(r, two)
    [add] y = Add(s, p)
}"""


def model_of(text, **constants):
    model = parse_model(text, opset=14, **constants)
    del model.opset_import[1:]
    return model


@pytest.fixture
def g():
    return OnnxGraph.parse(model_of(TEXT, w=W))


def names(elements):
    return [element.name for element in elements]


def check(graph, expected, **feeds):
    check_model(graph.model(), feeds or {"x": X}, expected)


def test_operators():
    inputs = ["a", "b", "a"]
    node = OnnxNode("n", "Op", inputs, ["c"], {"mode": "edge", "perm": np.array([1, 0])})
    inputs.append("d")
    assert (node.get_input_id("d"), node.get_input_ids("a"), node.get_output_id("c")) == (3, [0, 2], 0)
    with pytest.warns(UserWarning, match="had no attribute 'axis'"):
        node["axis"] = 1
    assert OnnxNode.parse(node.proto()).attrs == {"mode": b"edge", "perm": [1, 0], "axis": 1}
    other = OnnxNode("n", "Op")
    assert hash(other) == hash(node)
    assert other != node
    with pytest.raises(KeyError):
        node["absent"]
    with pytest.raises(RuntimeError):
        node.get_input_id("c")
    with pytest.raises(AttributeError):
        node.op_type = "Other"


def test_initializers_and_placeholders():
    weight = OnnxInitializer("w", W)
    assert OnnxInitializer.parse(weight.proto()) == weight != OnnxInitializer("w")
    port = OnnxPlaceHolder("x")
    assert not port.proto().type.tensor_type.HasField("shape")
    with pytest.warns(UserWarning, match="-1"):
        port.shape = [-1, "n", 3]
    parsed = OnnxPlaceHolder.parse(port.proto())
    assert (parsed.op_type, parsed.dtype, parsed.shape) == ("PlaceHolder", np.int64, ["-1", "n", 3])
    assert isinstance(parsed, BaseNode)


def test_parse(g, tmp_path):
    assert list(g.node_map) == ["x", "y", "project", "relu", "Mul_s", "add", "w", "two"]
    g["w"].value *= 2
    g.save(tmp_path / "m.onnx")
    again = OnnxGraph.parse(str(tmp_path / "m.onnx"), add_name_suffix=True)
    assert (again.nodes[0].name, again.opset_imports[0].version) == ("project_op", 14)
    check(again, 2 * Y)
    assert OnnxGraph.parse(g.proto()).model().opset_import[0].version == 11
    with pytest.warns(UserWarning, match="default domain"):
        assert len(OnnxGraph.parse(parse_model(TEXT, w=W)).opset_imports) == 1
    with pytest.raises(tg.FileError, match="absent"):
        OnnxGraph.parse(tmp_path / "absent.onnx")


def test_one_namespace(g):
    with pytest.raises(ValueError, match="node name 'relu' already exists"):
        g.add_initializer("relu", W)
    g.initializers.append(OnnxInitializer("x", X))
    g.update_map()
    assert g.inputs == []
    g["relu"].name = "w"
    with pytest.raises(RuntimeError, match="two elements of the graph are named 'w'"):
        g.update_map()


def test_maps_are_caches(g):
    g["relu"].inputs[0] = "x"
    assert names(g.get_next_nodes("x")) == ["project"]
    g.add_node("late", "Neg", ["x"], ["r"])
    assert names(g.get_next_nodes("x")) == ["project", "relu"]
    g.update_map()
    assert (names(g.next_map["x"]), g.prev_map["r"].name) == (["project", "relu", "late"], "relu")


def test_queries(g):
    assert (g.get_node("w", Initializer), g.get_node("w", Node)) == (g["w"], None)
    assert names(g.get_nodes("PlaceHolder") + g.get_nodes("Relu")) == ["x", "y", "relu"]
    assert (g.get_prev_node("p"), g.get_prev_node("w"), g.get_next_nodes("y")) == (g["project"], None, [])
    with pytest.raises(KeyError):
        g["p"]
    assert g.get_value_info("p") is None
    g.infershape()
    assert (g.get_value_info("p").shape, g.get_node("p", PlaceHolder).dtype) == (["n", 4], np.float32)
    assert g.get_node("p", OnnxPlaceHolder) is None


@pytest.mark.parametrize(
    ("place", "wiring", "expected"),
    [
        (("project",), ["project/neg", "p"], np.maximum(-PRODUCT, 0) * 2 - PRODUCT),
        (("add", -1, "before"), ["p", "neg/add"], Y - 2 * PRODUCT),
        (("x",), ["x", "neg/project"], np.maximum(-PRODUCT, 0) * 2 - PRODUCT),
        (("two",), ["two", "neg/Mul_s"], 2 * PRODUCT - Y),
        (("y", 0, "before"), ["add/neg", "y"], -Y),
    ],
)
def test_insert_node(g, place, wiring, expected):
    node = g.add_node("neg", "Neg", ["x", ""])
    g.insert_node(place[0], node, *place[1:])
    assert node.inputs + node.outputs == wiring
    assert g.get_prev_node(wiring[1]) is node
    check(g, expected)


def test_illegal_edits(g):
    node = g.add_node("neg", "Neg")
    for edit in (
        lambda: g.insert_node("x", node, mode="before"),
        lambda: g.insert_node("y", node),
        lambda: g.connect_node(node, ["y"], ["add"]),
        lambda: g.connect_node(node, ["relu"], ["x"]),
        lambda: g.__setitem__("x", node),
    ):
        with pytest.raises(RuntimeError):
            edit()
    with pytest.raises(KeyError):
        g.remove("absent")


def test_connect_node(g):
    g.connect_node(g.add_node("sub", "Sub"), ["project:0", "x"], ["relu;add:1"])
    assert g["add"].inputs == ["s", "sub_out_0"]
    g.connect_node(g.add_node("scale", "Mul"), ["two", "add"], ["y"])
    assert g["scale"].inputs == ["two", "scale_in_1"]
    check(g, 2 * (np.maximum(PRODUCT - X, 0) * 2 + PRODUCT - X))


def test_remove(g):
    assert g.remove("relu")
    check(g, 3 * PRODUCT)
    g.remove("add", {1: 0})
    assert (g["project"].outputs, g["Mul_s"].inputs) == (["y"], ["y", "two"])
    g.add_input("spare", "int64", [1])
    g.remove_unused_nodes()
    assert list(g.node_map) == ["x", "y", "project", "w"]
    check(g, PRODUCT)


def test_replace_by_assignment(g):
    g["relu"] = g.add_node("abs", "Abs")
    g["two"] = g.add_input("factor", "float32", [1])
    g["project"] = g.add_input("z", "float32", [2, 4])
    g.inputs.reverse()
    assert names(g.model().graph.input) == ["z", "factor", "x"]
    check(g, 3 * abs(X) + X, x=X, z=X, factor=np.float32([3]))


def test_a_broken_graph_is_refused_only_at_save(g, tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(b"earlier")
    g.remove("relu", {})
    g.infer_shape()
    with pytest.raises(tg.InvalidModelError, match="Mul_s reads 'r'"):
        g.save(path)
    assert path.read_bytes() == b"earlier"
    g.add_node("abs", "Abs", ["y"], ["r"])
    with pytest.raises(RuntimeError, match="cycle"):
        g.toposort()
    g["abs"].inputs = ["p"]
    g.save(path)
    assert names(onnx.load(path).graph.node) == ["project", "abs", "Mul_s", "add"]


def test_what_a_body_reads_is_in_use():
    graph = OnnxGraph.parse(
        model_of("""g (float[2, 4] x, bool c) => (float[2, 4] y) {
        n = Neg(x)
        y = If(c) <then_branch = a () => (float[2, 4] t) { t = Abs(n) },
                   else_branch = b () => (float[2, 4] e) { e = Relu(n) }>
    }""")
    )
    graph.nodes.reverse()
    graph.remove_unused_nodes()
    check(OnnxGraph.add_prefix_graph(graph, "p_"), abs(X), p_x=X, p_c=np.True_)


def test_large_weights_and_external_data(g, tmp_path):
    g["w"].value = random(4, 5000)
    g.outputs[0].shape = ["n", 5000]
    path, data = tmp_path / "m.onnx", tmp_path / "m.onnx.data"
    for is_external in (True, True, False):
        g.save(path, save_as_external_data=is_external)
        assert data.exists() == is_external
        again = OnnxGraph.parse(path)
        assert (again["w"], names(again.inputs)) == (g["w"], ["x"])

    g.save(path, save_as_external_data=True)
    (tmp_path / "backup.onnx").write_bytes(path.read_bytes())
    g.save(path)
    assert OnnxGraph.parse(tmp_path / "backup.onnx")["w"] == g["w"]


def test_inference_is_strict(g):
    g["w"].value = W[:3]
    with pytest.raises(tg.Error, match="project: cannot multiply") as caught:
        g.infer_shape()
    assert isinstance(caught.value, onnx.shape_inference.InferenceError)


def test_inference_passes_what_onnx_passes(g):
    lists = [g.add_initializer(name, np.ones(5, "f")).name for name in "abcd"]
    g.opset_imports = 11
    norm = g.add_node("norm", "BatchNormalization")
    g.insert_node("relu", norm)
    norm.inputs += lists
    g.infer_shape()
    assert g.get_value_info("r").shape == ["n", 4]


def test_loose_ends_that_no_output_needs_are_saved_with_a_warning(g, tmp_path):
    g.add_output("later", "float32", [1])
    g.add_node("loose", "Neg", ["absent"], ["unused"])
    with pytest.warns(UserWarning, match=r"nothing makes \['absent', 'later'\]"):
        g.save(tmp_path / "new" / "m.onnx")
    again = OnnxGraph.parse(tmp_path / "new" / "m.onnx")
    assert (again.get_node("loose").inputs, names(again.outputs)) == (["absent"], ["y", "later"])


def test_a_file_for_each_tensor(g, tmp_path):
    g.add_initializer("spare", random(32, 32))
    g.add_initializer("other", random(32, 32, seed=1))
    for _ in range(2):
        g.save(tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    sizes = {file.name: file.stat().st_size for file in tmp_path.iterdir() if file.name != "m.onnx"}
    assert sizes == {"spare": 4096, "other": 4096}
    assert OnnxGraph.parse(tmp_path / "m.onnx")["other"] == g["other"]


def test_the_maps_and_opsets_are_as_scripts_expect(g):
    g.insert_node(g.add_output("r", "float32", None).name, g.add_node("neg", "Neg"), mode="before")
    assert names(g.get_next_nodes("relu/neg")) == ["neg", "Mul_s"]
    g.remove("w")
    assert "w" not in g.next_map
    g.opset_imports = 13
    assert g.opset_imports == [onnx.OperatorSetIdProto(version=13)]
    g.opset_imports = None
    assert (g.opset_imports, g.model().opset_import[0].version) == (None, 13)


def test_extract_subgraph(g, tmp_path):
    part = g.extract_subgraph(["relu"], ["Mul_s"], tmp_path / "m.onnx", True, "p:2,4", "p:fp32")
    assert (part["p"].shape, part["s"].shape, part["relu"] is g["relu"]) == ([2, 4], ["n", 4], True)
    check(OnnxGraph.parse(tmp_path / "m.onnx"), 2 * np.maximum(X, 0), p=X)
    assert names(part.value_infos) == ["r"]
    check(g.extract_subgraph(), Y)
    for start, end in (("add", "relu"), ("absent", "add")):
        with pytest.raises(ValueError, match="no operator"):
            g.extract_subgraph([start], [end])


def test_extract(g, tmp_path):
    check(g.extract(tmp_path / "m.onnx", ["p"], ["r"]), np.maximum(X, 0), p=X)


def test_simplify_gives_a_new_graph(g):
    g.insert_node("relu", g.add_node("same", "Identity"))
    simple = g.simplify()
    assert (len(g.nodes), len(simple.nodes)) == (5, 4)
    check(simple, Y)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"skip_shape_inference": True, "check_n": 2, "test_input_shapes": {None: [3, 4]}}, set()),
        ({"perform_optimization": False}, {"Identity"}),
        ({"skipped_optimizers": ["eliminate_identity"]}, {"Identity"}),
        ({"skip_constant_folding": True}, {"Neg"}),
        ({"skip_constant_folding": True, "perform_optimization": False}, {"Identity", "Neg"}),
    ],
)
def test_simplify_takes_onnxsims_options(g, options, kept):
    g.insert_node("relu", g.add_node("same", "Identity"))
    g.insert_node("two", g.add_node("minus", "Neg"))
    simple = g.simplify(**options)
    assert {node.op_type for node in simple.nodes} & {"Identity", "Neg"} == kept
    check(simple, np.maximum(PRODUCT, 0) * -2 + PRODUCT)


def test_simplify_fixes_shapes_and_drops_outputs(g):
    g.add_output("r", "float32", ["n", 4])
    simple = g.simplify(overwrite_input_shapes={"x": [2, 4]}, unused_output=["y"])
    assert (simple["x"].shape, names(simple.nodes)) == ([2, 4], ["project", "relu"])
    check(simple, np.maximum(PRODUCT, 0))
    with pytest.raises(tg.InvalidArgumentError, match="given for 'z'"):
        g.simplify(input_shapes={"z": [1]})
    with pytest.raises(tg.UnsupportedError, match="not 'fuse_all'"):
        g.simplify(skipped_optimizers=["fuse_all"])


def test_simplify_can_keep_a_batch_norm():
    text = """g (float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y) {
        c = Conv(x, w) y = BatchNormalization(c, s, s, s, s) }"""
    g = OnnxGraph.parse(model_of(text, w=random(2, 2, 1, 1), s=np.float32([1, 2])))
    assert [len(g.simplify(skip_fuse_bn=skip).get_nodes("BatchNormalization")) for skip in (0, 1)] == [0, 1]


def test_an_initializer_that_replaces_another_is_not_connected(g):
    g["two"] = three = g.add_initializer("three", np.float32(3))
    with pytest.raises(tg.InvalidModelError, match="reads 'two'"):
        g.simplify()
    three.name = "two"
    check(g, np.maximum(PRODUCT, 0) * 3 + PRODUCT)
    with pytest.raises(RuntimeError, match="cannot be replaced"):
        g["x"] = three


def test_consumers_that_remove_reconnects_come_last_until_the_maps_are_rebuilt(g):
    g.remove("relu")
    assert names(g.get_next_nodes("p")) == ["add", "Mul_s"]
    g.update_map()
    assert names(g.get_next_nodes("p")) == ["Mul_s", "add"]


def test_concat_graph(g):
    assert ("initializer", ["two", "w"]) in OnnxGraph.check_overlapping_names(g, g, [("y", "x")])
    twice = OnnxGraph.concat_graph(g, g, [("y", "x")])
    assert (twice.name, names(twice.inputs), names(twice.outputs)) == ("g_g", ["pre_x"], ["y"])
    check(twice, np.maximum(Y @ W, 0) * 2 + Y @ W, pre_x=X)
    with pytest.raises(ValueError, match="no output named 'x'"):
        OnnxGraph.concat_graph(g, g, [("x", "x")])


def test_a_graph_from_nothing():
    graph = OnnxGraph("g")
    graph.add_input("x", "float32", [-1, 4])
    graph.add_output("y", "float32", [-1, 4])
    graph.add_node("add", "Add", ["x", "c"], ["y"])
    graph.add_node("constant", "Constant", outputs=["c"], attrs={"value": W[0]})
    model = graph.model()
    assert (model.ir_version, model.producer_name, model.opset_import[0]) == (
        4,
        "AutoOptimizer",
        helper.make_opsetid("", 11),
    )
    graph.opset_imports = 13
    assert graph.model().opset_import[0].version == 13
    check(graph, X + W[0])
