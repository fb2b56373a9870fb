import numpy as np
import pytest
from edit_models import HIDDEN, W, X, check_graph, check_refused, dense, loop, types_of

import tensorgraft as tg
from harness import parse_model, random
from programs import command, command_error, command_json


def names(infos):
    return [info.name for info in infos]


def test_extract_between_values():
    graph = dense()
    part = graph.extract("product", "hidden")
    assert (types_of(part), part.inputs[0].shape, len(graph.nodes())) == (["Relu"], ("n", 3), 3)
    check_graph(part, {"product": X @ W}, HIDDEN)


def test_extract_keeps_the_other_inputs_that_are_needed():
    part = loop().extract(["zero"])
    assert names(part.inputs) == ["zero", "x"]
    check_graph(part, {"zero": X, "x": X}, X + 3 * X**2)


def test_extract_one_step_of_a_loop():
    part = loop().extract(outputs=["sum"])
    assert names(part.inputs) == ["x", "total"]
    check_graph(part, {"x": X, "total": X}, X + X**2)


def test_extract_cuts_one_result_of_a_node():
    text = "g (float[2, 4] x) => (float[1, 4] y) { a, b = Split<num_outputs = 2>(x) y = Sub(a, b) }"
    check_graph(tg.load(parse_model(text)).extract("a"), {"a": random(1, 4), "x": X}, random(1, 4) - X[1:])


def test_extract_refuses_an_input_inside_a_body():
    graph = loop()
    check_refused(graph, "the outputs must be in that body too", graph.extract, "squared", "y")


def test_merge_undoes_extract():
    graph = dense()
    merged = tg.merge(graph.extract(outputs="hidden"), graph.extract("hidden"), {"hidden": "hidden"})
    assert (names(merged.inputs), names(merged.outputs)) == (["x"], ["y"])
    check_graph(merged, {"x": X}, -HIDDEN)


def test_merge_shares_inputs_and_separates_other_names():
    text = (
        "g (float[m, 3] h, float[m, 4] x) => (float[m, 3] y) { product = MatMul(x, w) y = Add(product, h) }"
    )
    merged = tg.merge(dense(), parse_model(text, w=2 * W), [("y", "h")])
    assert merged.outputs[0].shape == ("n", 3)
    assert merged.value("product").producer.name == "project"
    check_graph(merged, {"x": X}, 2 * X @ W - HIDDEN)


@pytest.mark.parametrize(
    ("connections", "message"),
    [
        ({"y": "x"}, r"'y' is float32\[n,3\] and cannot feed input 'x', which is float32\[n,4\]"),
        ({"yy": "x"}, "first graph has no output named 'yy'; the nearest is 'y'"),
        ({}, "two inputs or outputs named 'y'"),
    ],
)
def test_merge_refusals(connections, message):
    graph = dense()
    check_refused(graph, message, tg.merge, graph, graph, connections)


def test_a_copy_is_edited_apart():
    graph = dense()
    graph.copy().replace_weight("w", np.zeros_like(W))
    check_graph(graph, {"x": X}, -HIDDEN)


def test_extract_command(tmp_path):
    source, part = tmp_path / "model.onnx", tmp_path / "part.onnx"
    dense().save(source)
    assert "Saved 2 of 3 nodes" in command("extract", source, "-o", part, "--to", "hidden")
    report = command_json("extract", source, "-o", part, "--from", "product")
    assert report["inputs"] == [{"name": "product", "type": "float32[n,3]"}]
    assert "the nearest are 'hidden'" in command_error("extract", source, "-o", part, "--to", "hiden")
    assert "no output depends on 'y'" in command_error(
        "extract", source, "-o", part, "--from", "y", "--to", "hidden"
    )
    assert "give it with -o" in command_error("extract", source, "--to", "hidden")
    check_graph(tg.load(part), {"product": X @ W}, -HIDDEN)
