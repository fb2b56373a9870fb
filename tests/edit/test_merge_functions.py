"""Functions, and the names that bodies use, through `merge`, `extract` and `rename`."""

import numpy as np
import onnx.parser
import pytest
from edit_models import check_graph, saved

import tensorgraft as tg
from tensorgraft.compat.auto_optimizer import OnnxGraph

X = np.linspace(1, 2, 100, dtype=np.float32)
FEEDS = {"x": X, "flag": np.array(True)}
SCALE = "Scale (a) => (b) { k = Constant<value_float = %s>() b = Mul(a, k) }"


def model(source, result, *functions, call="local.Scale", local=1, opset=18):
    """The function is called in a branch alone, on a value from outside it."""
    imports = f'opset_import: ["" : {opset}, "local" : {local}]'
    return onnx.parser.parse_model(
        f"""<ir_version: 10, {imports}> g (float[100] {source}, bool flag) => (float[100] {result}) {{
            outer = Neg({source})
            {result} = If(flag) <then_branch = t () => (float[100] inner) {{ inner = {call}(outer) }},
                else_branch = e () => (float[100] inner) {{ inner = Abs({source}) }}>
        }}"""
        + "".join(f'<domain: "local", {imports}> {function}' for function in functions)
    )


def table(last):
    """Too long to be printed whole, and told apart by its last number."""
    numbers = ", ".join(["1"] * 99 + [str(last)])
    return f"Scale (a) => (b) {{ k = Constant<value = float[100] {{{numbers}}}>() b = Mul(a, k) }}"


DEFAULT = "Scale <f: float = %s> (a) => (b) { k = Constant<value_float: float = @f>() b = Mul(a, k) }"
CALLER = "Scale (a) => (b) { b = local.Deep(a) }"
PAIRS = {
    "the same": ([SCALE % 2.0], [SCALE % 2.0], 4, 1),
    "constants": ([SCALE % 2.0], [SCALE % 3.0], 6, 2),
    "defaults": ([DEFAULT % 2.0], [DEFAULT % 3.0], 6, 2),
    "long tensors": ([table(2)], [table(3)], np.float32([1] * 99 + [6]), 2),
    "what they call": (*([(SCALE % f).replace("Scale", "Deep"), CALLER] for f in (2.0, 3.0)), 6, 4),
    "the next name is taken": ([SCALE % 2.0, (SCALE % 5.0).replace("Scale", "Scale_1")], [SCALE % 3.0], 6, 3),
}


@pytest.mark.parametrize("case", PAIRS)
def test_functions_of_one_name_become_one_only_if_they_are_the_same(case):
    first, second, factor, count = PAIRS[case]
    merged = tg.merge(model("x", "m", *first), model("z", "y", *second), {"m": "z"})
    assert len(saved(merged).functions) == count
    check_graph(merged, FEEDS, X * factor)


@pytest.mark.parametrize("case", PAIRS)
def test_the_adapter_keeps_functions_apart_too(case):
    first, second, factor, _ = PAIRS[case]
    with pytest.warns(UserWarning, match="default domain"):
        graphs = OnnxGraph.parse(model("x", "inner_1", *first)), OnnxGraph.parse(model("z", "y", *second))
    joined = OnnxGraph.concat_graph(*graphs, [("inner_1", "z")]).model()
    results = tg.Session(joined).run({"pre_x": X, "pre_flag": True, "flag": True})
    np.testing.assert_allclose(results["y"], X * factor, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:opset_imports")
def test_the_adapter_reconnects_what_a_body_reads():
    graph = OnnxGraph.parse(model("x", "y", SCALE % 2.0))
    graph.remove("Neg_outer")
    graph.insert_node("x", graph.add_node("root", "Sqrt"))
    np.testing.assert_allclose(tg.Session(graph.model()).run(FEEDS)["y"], 2 * np.sqrt(X), rtol=1e-6)


def test_overloads_of_one_name_are_kept_apart():
    models = model("x", "m", SCALE % 2.0), model("z", "y", SCALE % 3.0)
    for each in models:
        each.functions[0].overload = each.graph.node[1].attribute[0].g.node[0].overload = "fast"
    check_graph(tg.merge(*models, {"m": "z"}), FEEDS, X * 6)


def test_functions_follow_the_merged_opsets():
    merged = tg.merge(
        model("x", "m", SCALE % 2.0), model("z", "y", SCALE % 3.0, local=2, opset=21), {"m": "z"}
    )
    check_graph(merged, FEEDS, X * 6)


@pytest.mark.parametrize("defines", [0, 1])
def test_a_function_does_not_take_the_place_of_the_other_graphs_operator(defines):
    functions = [[], []]
    functions[defines].append(SCALE % 2.0)
    merged = tg.merge(model("x", "m", *functions[0]), model("z", "y", *functions[1]), {"m": "z"})
    calls = [node.op_type for node in merged.nodes("Scale*")]
    assert (calls[defines], calls[1 - defines]) == ("Scale_1", "Scale")


def test_extract_keeps_the_functions_that_functions_call():
    graph = tg.load(model("x", "y", (SCALE % 2.0).replace("Scale", "Deep"), CALLER))
    check_graph(graph.extract("outer", "y"), {"outer": X} | FEEDS, X * 2)


@pytest.mark.parametrize("renamed", ["x", "outer", "y"])
def test_renaming_to_a_name_of_a_body_keeps_the_meaning(renamed):
    graph = tg.load(model("x", "y", SCALE % 2.0))
    graph.rename(renamed, "inner")
    for flag, expected in ((True, -2 * X), (False, X)):
        check_graph(graph, {graph.inputs[0].name: X, "flag": np.array(flag)}, expected)


def test_a_cut_behind_a_call_has_the_type_that_the_function_gives():
    reshape = "Scale (a) => (b) { to = Constant<value_ints = [1, -1]>() b = Reshape(a, to) }"
    graph = tg.load(model("x", "y", reshape, SCALE.replace("Scale", "Other") % 2.0))
    call = graph.add_node("Scale", ["outer"], domain="local")
    assert (call.output.dtype, call.output.shape) == (np.float32, (1, 100))
    part = graph.extract(call.output, graph.add_node("Other", [call.output], domain="local").output)
    check_graph(part, {part.inputs[0].name: X[None]}, 2 * X[None])


def test_a_function_that_calls_itself_has_unknown_types():
    graph = tg.load(model("x", "y", "Scale (a) => (b) { c = local.Scale(a) b = local.Scale(c) }"))
    assert graph.add_node("Scale", ["x"], domain="local").output.dtype is None


def test_outputs_keep_their_rank_behind_an_unknown_operator():
    merged = tg.merge(model("x", "m", call="local.Unheard"), model("z", "y", SCALE % 2.0), {"m": "z"})
    assert len(merged.outputs[0].shape) == 1
