"""Loading GraphDefs: options, and bad files. These are written by hand, so TensorFlow is not needed."""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from graph_defs import BOOL, FLOAT, INT32, RESOURCE, STRING, constant, field, ints, node, placeholder
from harness import check_error, check_model, parse_model
from programs import command, command_error

X = placeholder("x")
ADD = X + placeholder("y") + node("add", "AddV2", "x", "y:0")
CHAIN = ADD + node("odd", "Zeta", "add") + node("end", "Neg", "odd")


def interface(values):
    return [(value.name, value.dtype, value.shape) for value in values]


def test_placeholders_are_inputs_and_unread_nodes_are_outputs():
    extras = placeholder("unused") + node("group", "NoOp", "^x") + node("neg", "Neg", "x", "^group")
    graph = tg.load(ADD + extras + node("parts", "Unpack", "x", num=field(3, 3)))
    assert [value.name for value in graph.inputs] == ["x", "y"]
    results = tg.Session(graph).run({"x": np.float32([1, 2, 3]), "y": np.float32([4, 5, 6])})
    assert {name: value.tolist() for name, value in results.items()} == {
        "add": [5, 7, 9],
        "neg": [-1, -2, -3],
        "parts": 1,
        "parts:1": 2,
        "parts:2": 3,
    }


def test_a_large_graph_does_not_depend_on_its_file(tmp_path):
    weight = np.arange(300_000, dtype=np.float32).reshape(-1, 3)
    path = tmp_path / "graph.pb"
    content = field(4, weight.tobytes())
    path.write_bytes(X + constant("w", FLOAT, weight.shape, content) + node("y", "Mul", "x", "w"))
    graph, session = tg.load(path), tg.Session(path)
    path.write_bytes(bytes(path.stat().st_size))
    for each in (session, tg.Session(graph)):
        np.testing.assert_array_equal(each.run({"x": np.float32([2, 2, 2])})["y"], 2 * weight)


@pytest.mark.parametrize("waits", [("^group",), ()], ids=["waited for", "on its own"])
def test_an_assert_runs(waits):
    graph = X + placeholder("ok", (1,), BOOL) + constant("text", STRING, (), field(8, "it must be so"))
    graph += node("check", "Assert", "ok", "text", "x") + node("group", "NoOp", "^check")
    graph += node("y", "Shape", "x", *waits)
    feeds = {"x": np.float32([1, 2, 3]), "ok": np.array([True])}
    optimized = tg.load(graph)
    tg.optimize(optimized)
    for model in (graph, optimized.to_bytes()):
        check_model(model, feeds, np.int32([3]))
        check_error(model, feeds | {"ok": np.array([False])}, r"check failed \(it must be so\)")
    assert len(tg.load(graph, outputs=["y"]).inputs) == 1 + len(waits)


def test_types_and_shapes_can_be_replaced():
    graph = tg.load(ADD, input_types={"x": "int32", "y:0": np.int32}, input_shapes={"x": ["n", None, 3]})
    assert interface(graph.outputs) == [("add", np.int32, ("n", None, 3))]
    onnx.checker.check_model(graph.to_bytes(), full_check=True)
    result = tg.Session(graph).run({"x": np.int32([[[2**30, 2, 3]]]), "y": np.int32([1, 1, 1])})
    np.testing.assert_array_equal(result["add"], np.int32([[[2**30 + 1, 3, 4]]]), strict=True)


def test_cutting_leaves_out_what_is_not_supported():
    assert [value.name for value in tg.load(CHAIN, outputs=["add:0", "x"]).outputs] == ["add", "x"]
    tail = tg.load(CHAIN, input_types={"odd": "float64"}, input_shapes={"odd": [2]})
    assert interface(tail.inputs + tail.outputs) == [("odd", np.float64, (2,)), ("end", np.float64, (2,))]


def test_an_empty_shape_is_a_scalar_only_in_newer_files():
    graph = placeholder("x", ()) + node("y", "Neg", "x")
    assert tg.load(graph).inputs[0].shape is None
    assert tg.load(graph + field(4, field(1, 22))).inputs[0].shape == ()


@pytest.mark.parametrize(
    ("dtype", "values", "wanted"),
    [
        (INT32, field(7, 5) + field(7, -2), [5, -2, -2]),
        (FLOAT, b"", [0, 0, 0]),
        (BOOL, field(4, b"\0\2\1"), [False, True, True]),
        (STRING, field(8, "a") + field(8, "bc"), ["a", "bc", "bc"]),
    ],
)
def test_a_short_list_of_values_repeats_its_last(dtype, values, wanted):
    graph = tg.load(constant("c", dtype, [3], values), outputs="c")
    assert tg.Session(graph).run({})["c"].tolist() == wanted


def test_a_long_chain():
    chain = b"".join(node(f"n{i + 1}", "Identity", f"n{i}") for i in range(50_000))
    assert tg.load(placeholder("n0") + chain).outputs[0].name == "n50000"


def test_unsupported_operators_are_listed_at_once():
    graph = CHAIN + node("a", "Zeta", "x") + node("b", "Betainc", "a")
    with pytest.raises(tg.UnsupportedError, match=r"Betainc \(at 'b'\), Zeta \(at 'odd' and 1 more\)$"):
        tg.load(graph)


def negated(first):
    return first + node("y", "Neg", "x")


def pool(**attributes):
    return placeholder("x", [1, 4, 4, 2]) + node(
        "y", "MaxPool", "x", **{"padding": field(2, "SAME"), **attributes}
    )


BAD_FILES = {
    r"truncated or damaged TensorFlow graph \(9 bytes\)": ADD[:9],
    "two nodes are named 'x'": X + ADD,
    "node 'y' reads 'ghost', which the graph lacks": node("y", "Neg", "ghost"),
    "depends on itself": node("a", "Neg", "b") + node("b", "Neg", "a") + node("y", "Neg", "a"),
    "no node looks like an output": X,
    r"node 'y' \(Neg\): 'x:1' is not a result": X + node("y", "Neg", "x:1"),
    r"node 'y' \(Reshape\): it has 1 inputs": X + node("y", "Reshape", "x"),
    r"node 'add' \(AddV2\): cannot broadcast": X + placeholder("y", [4]) + node("add", "AddV2", "x", "y"),
    "lacks the attribute 'dtype'": negated(node("x", "Placeholder")),
    "attribute 'dtype' must be a type": negated(node("x", "Placeholder", dtype=field(2, "float"))),
    "resource: the graph still has variables": negated(placeholder("x", dtype=RESOURCE)),
    "element type number 11": negated(placeholder("x", dtype=11)),
    "has the size -5": negated(placeholder("x", [-5])),
    "over 64 axes": negated(placeholder("x", [1] * 300)),
    "has a negative size": negated(constant("x", FLOAT, [-1])),
    "too many elements": negated(constant("x", FLOAT, [2**40, 2**40])),
    "unpack to over 64 MiB": negated(constant("x", FLOAT, [2**40])),
    "needs 12 bytes but has 5": negated(constant("x", FLOAT, [3], field(4, b"12345"))),
    "cannot hold 2 values": negated(constant("x", INT32, [1], field(7, 1) * 2)),
    "num must be from 1 to 65536": X + node("y", "Unpack", "x", num=field(3, 2**40)),
    "must be integers that are known": X + placeholder("p", [1], INT32) + node("y", "Transpose", "x", "p"),
    "give the shapes of the graph's inputs": placeholder("x", None) + node("y", "Select", "x", "x", "x"),
    "ksize must be 4 numbers": pool(ksize=ints(1, 2)),
    "strides must be 4 numbers": pool(strides=ints(1, 0, 1, 1)),
    "acts on the batch or the channels": pool(ksize=ints(1, 1, 1, 2)),
    "must be SAME, VALID or EXPLICIT": pool(padding=field(2, "FULL")),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files(message):
    with pytest.raises((tg.InvalidModelError, tg.UnsupportedError), match=message):
        tg.load(BAD_FILES[message])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_types": {"z": "int32"}}, "no node 'z' to take as an input; its Placeholders are 'x', 'y'"),
        ({"input_types": {"x": "int32"}}, r"node 'add' \(AddV2\): .*int32.*float32"),
        ({"input_types": ["int32"]}, "input_types must be a dict"),
        ({"input_shapes": {"x": [-2]}}, "has the size -2"),
        ({"input_shapes": {"add": [3]}}, "needs an element type"),
        ({"outputs": ["z"]}, "no node 'z' to take as an output"),
        ({"outputs": ["add:1"]}, "'add:1' is not a result"),
        ({"outputs": ["add", "add:0"]}, "given twice"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tg.Error, match=message):
        tg.load(ADD, **options)


def test_an_onnx_model_takes_no_options():
    with pytest.raises(tg.Error, match="is an ONNX model"):
        tg.load(parse_model("g (float[1] x) => (float[1] y) { y = Neg(x) }"), outputs=["y"])


def test_the_command(tmp_path):
    path = tmp_path / "graph.pb"
    path.write_bytes(CHAIN)
    options = ["--tf-input", "x=int32[batch,?,3]", "--tf-input", "y=int32", "--tf-output", "add"]
    assert "int32[batch,?,3]" in command("inspect", path, *options)
    assert "int32[2,5,3]" in command("run", path, *options, "--shape", "x=2,5,3")
    command("optimize", path, *options, "-o", tmp_path / "add.onnx", "--check")
    assert [saved.op_type for saved in onnx.load(tmp_path / "add.onnx").graph.node] == ["Add"]
    assert "Zeta" in command_error("inspect", path)
    for bad in ["x", "x=", "x=real", "x=[1,", "x=[1,]", "x=[2x3]"]:
        assert "must give a type, a shape or both" in command_error("inspect", path, "--tf-input", bad)
    (tmp_path / "saved_model.pb").touch()
    assert "convert_variables_to_constants_v2" in command_error("inspect", tmp_path)
