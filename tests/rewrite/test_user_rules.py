import numpy as np
import pytest
from onnx import helper
from rewrite_harness import f32, graph

import tensorgraft as tg
from harness import assert_close, random, run, run_onnxruntime
from tensorgraft import ops, pattern

x = pattern.any()
SQUARE = tg.Rule("square", pattern.op("Pow", x, 2), lambda match, builder: match[x] * match[x])
NUMBERS = {"two": f32(2), "three": f32(3)}


def optimized(model, *rules, **options):
    loaded = tg.load(model)
    return loaded, tg.optimize(loaded, rules=rules, **options)


def test_a_rule_rewrites_at_any_depth_and_keeps_names():
    body = """k = Constant<value = float {2}>() p = Pow(x, k) y = If(c) <
        then_branch = a () => (float[n] t) { t = Pow(p, two) },
        else_branch = b () => (float[n] e) { e = Pow(p, three) }>"""
    model = graph("float[n] x, bool c", body, **NUMBERS)
    loaded, report = optimized(model, SQUARE, only=["square"])
    assert (report.after, report.fired["square"]) == ({"If": 1, "Mul": 2, "Pow": 1}, 2)
    assert report.near_misses == [("square", "If(y)/else_branch/Pow(e)", "a constant is 3 where 2 is needed")]
    assert loaded.value("p").producer.op_type == "Mul"
    feeds = {"x": random(5), "c": np.array(True)}
    assert_close(run_onnxruntime(loaded.to_bytes(), feeds), [feeds["x"] ** 4])
    assert optimized(model, SQUARE, skip=["square"])[1].after == {"If": 1, "Pow": 3}


def test_the_driver_minds_operand_order_and_other_users():
    z = pattern.any()
    negated = pattern.op("Neg", z)

    def subtract(inner):
        return tg.Rule("subtract", x + inner, lambda match, builder: match[x] - match[z])

    body = "n = Neg(b) y = Add(n, a)"
    assert optimized(graph("float[3] a, float[3] b", body), subtract(negated))[1].after == {"Sub": 1}
    model = graph("float[3] a, float[3] b", body, "y, n")
    assert optimized(model, subtract(negated))[1].near_misses == [
        ("subtract", "Add(y)", "'n' is also an output")
    ]
    assert optimized(model, subtract(negated.shared()))[1].after == {"Neg": 1, "Sub": 1}


def test_an_unknown_operator_can_be_replaced_and_the_result_folded():
    def spell_out(match, builder):
        factor = ops.sqrt(builder.constant(f32(match.root.attributes["square"])))
        return [match[x] * factor, -match[x]]

    model = graph("float[3] x", "y, z = acme.Scale<square = 9.0>(x)", "y, z")
    model.opset_import.append(helper.make_opsetid("acme", 1))
    loaded, report = optimized(model, tg.Rule("scale", pattern.op("Scale", x, domain="acme"), spell_out))
    assert report.after == {"Mul": 1, "Neg": 1}
    assert_close(run(loaded, {"x": f32([1, 2, 3])}), [f32([3, 6, 9]), f32([-1, -2, -3])])


@pytest.mark.parametrize(
    ("replace", "reason"),
    [
        (lambda match, builder: (ops.neg(match[x]), None)[1], None),
        (lambda match, builder: (ops.neg(match[x]), match.refuse("not today"))[1], "not today"),
        (lambda match, builder: ops.gelu(ops.neg(match[x])), "opset 20"),
        (lambda match, builder: ops.reduce_sum(match[x]), "the result would be float32[1]"),
        (lambda match, builder: ops.neg(builder.graph.value("y")), "'y', which is not made before"),
        (lambda match, builder: ops.neg(builder.graph.value("r")), "'r', which is not made before"),
        (lambda match, builder: match[pattern.any()], "not a part of this match"),
    ],
)
def test_a_refused_rewrite_changes_nothing(replace, reason):
    model = graph("float[3] x", "r = Relu(x) y = Abs(r)")
    loaded, report = optimized(model, tg.Rule("mine", pattern.op("Relu", x), replace))
    assert loaded.to_bytes() == optimized(model)[0].to_bytes()
    assert [reason in miss.reason for miss in report.near_misses] == ([True] if reason else [])


@pytest.mark.parametrize(
    ("replace", "error", "message"),
    [
        (lambda match, builder: (ops.neg(match[x]), 1 / 0), ZeroDivisionError, "division"),
        (lambda match, builder: "Neg", TypeError, "'mine' must return a Value"),
        (lambda match, builder: ops.relu(match[x]), tg.Error, "'mine' keeps rewriting"),
        (lambda match, builder: builder.graph.replace("r", ops.abs(match[x])), tg.Error, "edited the graph"),
    ],
)
def test_a_broken_rule_raises_and_leaves_a_sound_graph(replace, error, message):
    loaded = tg.load(graph("float[n] x", "r = Relu(x) y = Neg(r)"))
    with pytest.raises(error, match=message):
        tg.optimize(loaded, rules=[tg.Rule("mine", pattern.op("Relu", x), replace)])
    assert_close(run_onnxruntime(loaded.to_bytes(), {"x": f32([1, 2])}), [f32([-1, -2])])
    assert loaded.value("y").shape == ("n",)


def test_compare_names_the_value_and_the_rule_that_broke_it():
    wrong = tg.Rule("drop_relu", pattern.op("Relu", x), lambda match, builder: match[x])
    body = "a = Pow(x, two) b = Relu(a) c = Sub(b, three) d = Relu(c) e = Sin(d) y = Pow(e, two)"
    model = graph("float[n,40] x", body, **NUMBERS)
    loaded, report = optimized(model, SQUARE, wrong)
    found = tg.compare(model, loaded, optimization=report)
    assert not found
    assert (found.first_difference.name, found.culprit_pass, found.culprit_node) == (
        "e",
        "drop_relu",
        "Relu(d)",
    )
    assert "Caused by the pass 'drop_relu' at Relu(d)" in str(found)
    assert tg.compare(model, loaded).culprit_pass is None
