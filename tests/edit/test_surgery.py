"""Edits in place."""

import time

import numpy as np
import pytest
from edit_models import (
    HIDDEN,
    LOOP_FEEDS,
    W,
    X,
    branch,
    check_graph,
    check_refused,
    dense,
    loop,
    saved,
    types_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorgraft as tg
from harness import parse_model, random


def test_insert_after_a_value():
    graph = dense()
    doubled = graph.add_node("Mul", ["product", np.float32(2)]).output
    graph.insert_after("product", graph.add_node("Add", [doubled, "product"]).output)
    check_graph(graph, {"x": X}, -3 * HIDDEN)


def test_an_output_keeps_its_name_and_gets_its_new_type():
    graph = dense()
    narrow = graph.add_node("Cast", ["y"], {"to": np.float16}).output
    graph.insert_after("y", graph.add_node("Transpose", [narrow]).output)
    (output,) = graph.outputs
    assert (output.name, output.dtype, output.shape) == ("y", np.float16, (3, "n"))
    assert graph.value("y").producer.op_type == "Transpose"
    check_graph(graph, {"x": X}, -HIDDEN.T.astype(np.float16))


def test_insert_inside_a_loop_and_on_a_captured_value():
    graph = loop()
    graph.insert_after("squared", graph.add_node("Add", ["squared", "seed"]).output)
    graph.insert_after("x", graph.add_node("Relu", ["x"]).output)
    check_graph(graph, LOOP_FEEDS, 3 * (np.maximum(X, 0) ** 2 + 1))


def test_reading_a_later_value_reorders_the_nodes():
    graph = tg.load(parse_model("g (float[2, 4] x) => (float[2, 4] y) { a = Neg(x) y = Relu(a) b = Sin(x) }"))
    graph.set_input(graph.value("a").producer, 0, "b")
    assert types_of(graph) == ["Sin", "Neg", "Relu"]
    check_graph(graph, {"x": X}, np.maximum(-np.sin(X), 0))


def test_bypass_remove_and_rename():
    graph = dense()
    graph.bypass("negate")
    graph.remove(graph.add_node("Exp", ["x"]))
    graph.rename("x", "features")
    graph.rename("y", "scores")
    graph.rename(graph.node("project"), "linear")
    assert [node.name for node in saved(graph).graph.node] == ["linear", "activate"]
    assert [output.name for output in graph.outputs] == ["scores"]
    check_graph(graph, {"features": X}, HIDDEN)


def test_attributes_change_types():
    graph = dense()
    node = graph.add_node("ArgMax", ["y"], {"axis": 1})
    graph.expose(node.output, "best")
    graph.set_attribute(node, "keepdims", 0)
    assert graph.outputs[1].shape == ("n",)
    graph.set_attribute(node, "axis", None)
    check_graph(graph, {"x": X}, (-HIDDEN, np.argmax(-HIDDEN, 0)))


def test_a_new_weight_leaves_no_stale_declaration():
    graph = dense()
    wide = random(4, 7)
    graph.replace_weight("w", wide)
    expected = -np.maximum(X @ wide, 0)
    wide[:] = 0
    assert graph.value("hidden").shape == graph.outputs[0].shape == ("n", 7)
    check_graph(graph, {"x": X}, expected)


def test_types_may_clash_between_edits():
    graph = dense()
    graph.replace_weight("w", W[:2])
    with pytest.raises(tg.Error, match="project: cannot multiply"):
        graph.check()
    graph.declare("x", "float32", ["rows", 2])
    graph.check()
    assert graph.outputs[0].shape == ("rows", 3)
    check_graph(graph, {"x": X[:, :2]}, -np.maximum(X[:, :2] @ W[:2], 0))


def test_declarations_in_a_body_follow_an_input():
    graph = loop()
    graph.declare("x", np.float32, [5])
    assert graph.value("total").shape == (5,)
    check_graph(graph, LOOP_FEEDS | {"x": random(5)}, 3 * random(5) ** 2)


def test_an_operator_of_another_domain_can_be_declared():
    graph = dense()
    result = graph.add_node("Mystery", ["y"], {"level": 2}, domain="vendor").output
    graph.insert_after("y", result)
    assert graph.outputs[0].shape is None
    graph.declare(result, "int64", ["n"])
    assert (result.dtype, result.shape) == (np.int64, ("n",))
    assert "vendor" in [opset.domain for opset in saved(graph).opset_import]


def test_pin():
    graph = loop()
    graph.pin("squared", 2)
    graph.pin("x", X)
    check_graph(graph, {"seed": LOOP_FEEDS["seed"]}, np.full((2, 4), 6, np.float32))


def test_expose_from_a_loop():
    graph = loop()
    for name in ("zero", "sum", "i"):
        graph.expose(name)
    assert [output.name for output in graph.outputs] == ["y", "zero", "sum", "i"]
    sums = np.stack([trip * X**2 for trip in (1, 2, 3)])
    check_graph(graph, LOOP_FEEDS, (sums[-1], 0 * X, sums, np.arange(3)))


def test_expose_from_a_branch():
    graph = branch()
    graph.expose("inner")
    check_graph(graph, {"x": X, "flag": np.True_}, (-abs(X), abs(X)))
    check_graph(graph, {"x": X, "flag": np.False_}, (np.maximum(X, 0), np.zeros((0, 0), np.float32)))


def test_expose_from_a_scan():
    graph = tg.load(
        parse_model("""g (float[2, 4] x) => (float[4, 2] y) {
        y = Scan<num_scan_inputs = 1, scan_output_axes = [1], body = row (float[4] r) => (float[4] s) {
            t = Abs(r) s = Neg(t)
        }>(x)
    }""")
    )
    graph.expose("t")
    check_graph(graph, {"x": X}, (-abs(X).T, abs(X)))


def test_prune_drops_dead_states_and_scan_outputs():
    graph = loop()
    assert graph.prune(inputs=True) == 4
    assert types_of(graph) == ["Sub", "Loop", "Identity", "Mul", "Add"]
    assert graph.node("repeat").outputs == (graph.value("y"),)
    check_graph(graph, {"x": X}, 3 * X**2)


def test_prune_keeps_a_state_that_only_a_scan_output_needs():
    graph = loop()
    graph.expose("trace")
    graph.remove_output("y")
    graph.prune(inputs=True)
    check_graph(
        graph, {"seed": np.ones(1, np.float32)}, np.sin(np.float32([[2], [4], [8]]) * np.exp(np.float32(1)))
    )


def scan():
    return tg.load(
        parse_model("""g (float[2, 4] x, float[4] a, float[4] b, float[4] c)
            => (float[4] product, float[4] total, float[4] fed, float[2, 4] negated, float[4, 2] sums) {
        product, total, fed, negated, sums = Scan<
            num_scan_inputs = 1, scan_output_axes = [0, 1], scan_output_directions = [1, 0],
            body = row (float[4] p, float[4] t, float[4] f, float[4] r)
                => (float[4] p2, float[4] t2, float[4] f2, float[4] n, float[4] s) {
            p2 = Mul(p, r) t2 = Add(t, r) f2 = Sub(f, t) n = Neg(r) s = Abs(t2)
        }>(a, b, c, x)
    }""")
    )


@pytest.mark.parametrize(
    ("kept", "inputs", "types", "expected"),
    [
        ("product", "a", ["Mul"], X[0] * X[1]),
        ("fed", "bc", ["Add", "Sub"], -1 - X[0]),
        ("negated", "", ["Neg"], -X[::-1]),
        ("sums", "b", ["Add", "Abs"], abs(1 + X.cumsum(0)).T),
    ],
)
def test_prune_drops_dead_states_and_outputs_of_a_scan(kept, inputs, types, expected):
    graph = scan()
    for name in {info.name for info in graph.outputs} - {kept}:
        graph.remove_output(name)
    graph.prune(inputs=True)
    assert types_of(graph) == ["Scan", *types]
    assert [info.name for info in graph.inputs] == ["x", *inputs]
    check_graph(graph, {"x": X} | {name: np.ones(4, np.float32) for name in inputs}, expected)


def test_prune_drops_dead_states_and_outputs_of_a_batched_scan():
    text = """g (float[2, 3, 4] x, float[2, 4] a, float[2, 4] b, int64[2] lengths) => (float[2, 4] total) {
        product, total, negated = Scan<
            num_scan_inputs = 1,
            body = row (float[4] p, float[4] t, float[4] r) => (float[4] p2, float[4] t2, float[4] n) {
            p2 = Mul(p, r) t2 = Add(t, r) n = Neg(r)
        }>(lengths, a, b, x)
    }"""
    graph = tg.load(parse_model(text, opset=8))
    assert graph.prune(inputs=True) == 2
    assert [info.name for info in graph.inputs] == ["x", "b", "lengths"]
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    check_graph(graph, {"x": x, "b": X, "lengths": np.array([3, 1])}, X + np.stack([x[0].sum(0), x[1, 0]]))


def cast(graph, name, to=6):
    graph.insert_after(name, graph.add_node("Cast", [name], {"to": to}).output)


@pytest.mark.parametrize(
    ("make", "edit", "message"),
    [
        (loop, lambda g: cast(g, "sum"), r"repeat: carried value 1 .* float32\[2,4\] into int32"),
        (loop, lambda g: cast(g, "zero"), "repeat/body/add: .*int32"),
        (loop, lambda g: g.set_input("repeat", 3, W), "repeat/body/add: cannot broadcast"),
        (loop, lambda g: cast(g, "again"), "repeat: the body's condition must be one bool"),
        (loop, lambda g: g.set_input("repeat", 0, np.float32(3)), "the trip count must be one integer"),
        (loop, lambda g: g.set_input("repeat", 1, X > 0), r"the condition must be one bool but is bool\[2,4"),
        (scan, lambda g: cast(g, "p2"), "carried value 0 must keep its type"),
        (branch, lambda g: cast(g, "inner"), "choose: the branches must agree on output 1"),
        (branch, lambda g: g.set_input("choose", 0, "x"), "choose: the condition must be one bool"),
    ],
)
def test_check_finds_ill_typed_control_flow(make, edit, message):
    graph = make()
    graph.check()
    edit(graph)
    with pytest.raises(tg.Error, match=message):
        graph.check()


def test_set_input_takes_an_array():
    graph = dense()
    graph.set_input("project", 1, -W)
    graph.expose("product")
    graph.remove_output("y")
    check_graph(graph, {"x": X}, X @ -W)


def test_prune_drops_dead_branch_outputs():
    graph = branch()
    graph.prune()
    assert types_of(graph) == ["If", "Abs", "Neg", "Relu"]
    check_graph(graph, {"x": X, "flag": np.True_}, -abs(X))


REFUSALS = {
    "cannot have an input 5": lambda g: g.set_input("square", 5, X),
    r"Neg.* but is bool\[\]": lambda g: g.add_node("Neg", [np.True_]),
    "would make a cycle": lambda g: g.replace("zero", "y"),
    "comes from repeat, which would then depend on itself": lambda g: g.set_input("square", 0, "y"),
    "new Add|cycle": lambda g: g.add_node("Add", ["squared", "unused"]),
    "exists only inside a body of repeat": lambda g: g.replace("zero", "squared"),
    "'zero' is still read by repeat": lambda g: g.remove("start"),
    "'sum' is still an output": lambda g: g.remove("add"),
    "'y' is still an output": lambda g: g.bypass("repeat"),
    "already has a value named 'x'": lambda g: g.rename("squared", "x"),
    "already has a node named 'start'": lambda g: g.add_node("Neg", ["x"], name="start"),
    "no operator named 'Rellu'; the nearest are 'Relu'": lambda g: g.add_node("Rellu", ["x"]),
    "no attribute 'axes'; the nearest is 'axis'": lambda g: g.add_node("Softmax", ["x"], {"axes": 1}),
    "cannot broadcast": lambda g: g.add_node("Add", ["squared", random(5)]),
    "input 1 of Mul cannot be left out": lambda g: g.set_input("square", 1, None),
    "cannot have an input 2": lambda g: g.set_input("square", 2, "x"),
    "is not computed from": lambda g: g.insert_after("zero", "first_junk"),
    r"cannot pin 'zero', which is float32\[2,4\], to float32\[3\]": lambda g: g.pin("zero", random(3)),
    "'three' is int64 but its replacement is float64": lambda g: g.replace_weight("three", np.ones(())),
    "'zero' is not a weight": lambda g: g.replace_weight("zero", X),
    "cannot declare 'zero'": lambda g: g.declare("zero", "int64", None),
    "a size cannot be -1": lambda g: g.add_input("z", "float32", [-1]),
    "'flot' is not an element type": lambda g: g.add_input("z", "flot", []),
    "belongs to another graph": lambda g: g.replace("zero", dense().value("x")),
    "no output named 'z'; the nearest is 'y'": lambda g: g.remove_output("z"),
    "already has a value named 'y'": lambda g: g.expose("sum", "y"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_edit_changes_nothing(message):
    graph = loop()
    check_refused(graph, message, REFUSALS[message], graph)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([loop, branch]), st.lists(st.tuples(*[st.integers(0, 60)] * 3), max_size=12))
def test_any_edits_leave_a_sound_graph_with_current_types(make, choices):
    graph = make()
    edits = [
        graph.replace,
        lambda a, b: graph.insert_after(a, graph.add_node("Transpose", [a]).output),
        lambda a, b: graph.add_node("Add", [a, b]),
        lambda a, b: graph.bypass(a.producer or "none"),
        lambda a, b: graph.set_input(a.producer or "none", 0, b),
        lambda a, b: graph.pin(a, 1),
        lambda a, b: graph.expose(a),
        lambda a, b: graph.prune(),
    ]
    for edit, first, second in choices:
        values = graph.values()
        try:
            edits[edit % len(edits)](values[first % len(values)], values[second % len(values)])
        except tg.Error as error:
            assert "stale" not in str(error)
    reloaded = tg.load(graph.to_bytes())
    for output, fresh in zip(graph.body.outputs, reloaded.body.outputs, strict=True):
        assert (output.dtype, output.shape) == (fresh.dtype, fresh.shape)


def test_an_edit_does_not_take_time_in_proportion_to_the_graph():
    graph = dense()
    started = time.process_time()
    values = [graph.value("y")]
    for _ in range(20_000):
        values.append(graph.add_node("Neg", [values[-1]]).output)
    for value in values[1:]:
        graph.insert_after(value, graph.add_node("Abs", [value]).output)
    assert len(graph.nodes()) == 40_003
    assert time.process_time() - started < 3
