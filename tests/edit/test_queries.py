"""Handles, and finding parts of a graph."""

import gc

import numpy as np
import pytest
from edit_models import W, branch, dense, loop

import tensorgraft as tg
from harness import parse_model


def test_handles_describe_their_parts():
    graph = dense()
    product = graph.value("product")
    assert (product.name, product.dtype, product.shape, product.constant) == (
        "product",
        np.float32,
        ("n", 3),
        None,
    )
    assert product.producer.inputs == (graph.value("x"), graph.value("w"))
    assert product.users == [graph.node("activate")]
    assert len({product, graph.node("project").output, graph.value("x")}) == 2
    assert product != dense().value("product")
    assert graph.body.outputs == (graph.value("y"),)


def test_a_constant_is_read_only():
    weight = dense().value("w").constant
    np.testing.assert_array_equal(weight, W)
    with pytest.raises(ValueError, match="read-only"):
        weight[0] = 0


def test_constant_nodes_and_attributes():
    graph = tg.load(
        parse_model("""g (float[1, 1, 2, 2] x) => (float[1, 1, 4, 4] y) {
        scales = Constant<value = float[4] {1, 1, 2, 2}>()
        big = Resize<mode = "cubic", cubic_coeff_a = -0.5>(x, "", scales)
        y = Transpose<perm = [0, 1, 3, 2]>(big)
    }""")
    )
    _, resize, transpose = graph.nodes()
    assert resize.inputs[1] is None
    assert resize.inputs[2].constant.tolist() == [1, 1, 2, 2]
    assert resize.output.shape == (1, 1, 4, 4)
    assert resize.attributes == {"mode": "cubic", "cubic_coeff_a": -0.5}
    assert transpose.attributes == {"perm": [0, 1, 3, 2]}


def test_a_body_reads_outer_values_themselves():
    graph = loop()
    square = graph.node("repeat/body/square")
    assert square.inputs[0] == graph.value("x")
    assert set(graph.value("x").users) == {graph.node("start"), square}
    assert square.body == graph.node("repeat").bodies["body"]
    assert square.body.owner.name == "repeat"


def test_a_handle_keeps_its_model_alive():
    value = dense().value("hidden")
    gc.collect()
    assert value.producer.op_type == "Relu"


def test_patterns():
    graph = loop()
    assert [node.output.name for node in graph.nodes("Add")] == ["more_junk", "sum"]
    assert [node.name for node in graph.nodes(name="s*")] == ["start", "square"]
    assert [value.name for value in graph.values("*_junk")] == ["first_junk", "more_junk", "last_junk"]
    assert graph.chains(["Mul", "A??"]) == [(graph.node("square"), graph.node("add"))]
    assert graph.chains(["Add", "Mul"]) == []


def test_unknown_and_ambiguous_names():
    with pytest.raises(tg.InvalidArgumentError, match="no value named 'hiden'; the nearest are 'hidden', "):
        dense().value("hiden")
    with pytest.raises(tg.InvalidArgumentError, match="no node named 'Activ'; the nearest are 'activate', "):
        dense().node("Activ")
    with pytest.raises(tg.InvalidArgumentError, match="2 values are named 's', at choose/then_branch/Sin"):
        branch().value("s")


def test_stale_handles_raise():
    graph = loop()
    node, value = graph.node("square"), graph.value("squared")
    body = node.body
    graph.remove_output("y")
    graph.prune()
    assert not (node.is_alive or value.is_alive or body.is_alive)
    for use in (lambda: node.inputs, lambda: value.shape, lambda: body.nodes, lambda: graph.expose(value)):
        with pytest.raises(tg.InvalidArgumentError, match="stale"):
            use()
    assert repr(node) == "<tensorgraft.Node: removed>"
