"""What the driver does for every rule."""

import time
from pathlib import Path

import numpy as np
from onnx import helper
from rewrite_harness import check_rewrite, f32, graph, ints

import tensorgraft as tg
from harness import check_error, make_model, random
from tensorgraft import _native

SILU = "s = Sigmoid(x) y = Mul(x, s)"


def test_an_inner_value_that_is_an_output_blocks_a_rule():
    model = graph("float[4] x", SILU, "y, s")
    check_rewrite(model, "Sigmoid Mul", near_miss=("silu", "'s' is also an output"))


def test_an_inner_value_that_a_branch_reads_blocks_a_rule():
    branches = "then_branch = a () => (t) { t = Neg(s) }, else_branch = b () => (e) { e = Abs(x) }"
    model = graph("float[4] x, bool c", f"{SILU} z = If <{branches}> (c)", "y, z")
    check_rewrite(model, "Sigmoid Mul If Neg Abs", near_miss=("silu", r"'s' is also read by If\(z\)"))


def test_rules_fire_in_a_loop_body_on_captured_constants():
    body = """b (int64 i, bool go, float[2,4] h) => (bool on, float[2,4] r) {
        on = Identity(go) p = MatMul(h, w) q = Add(bias, p) s = Sigmoid(q) r = Mul(s, q) }"""
    model = graph(
        "float[2,4] x",
        f"y = Loop <body = {body}> (n, yes, x)",
        n=np.int64(3),
        yes=np.True_,
        w=random(4, 4),
        bias=random(4),
    )
    check_rewrite(model, "Loop Dense")


def test_a_shared_weight_keeps_its_values_for_its_other_user():
    body = "a = Conv(x, w) y = Mul(a, two) z = Conv(u, w)"
    model = graph("float[1,2,5] x, float[1,2,4] u", body, "y, z", w=random(3, 2, 2), two=f32(2))
    check_rewrite(model, "FusedConv FusedConv")


def test_a_refused_rewrite_leaves_the_graph_as_it_was():
    model = graph("float[2,4] x", "p = MatMul(x, w) y = Add(p, b)", "y, p", w=random(4, 3), b=random(3))
    result = check_rewrite(model, "Dense Add", near_miss=("dense", "'p' is also an output"))
    again = _native._rewrite(result["graph"])
    assert again["fired"] == {}
    assert again["graph"].text() == result["graph"].text()


def test_outputs_may_become_inputs_constants_or_each_other():
    body = "y = Identity(x) z = Neg(w) u = Abs(x) v = Abs(x)"
    check_rewrite(graph("float[3] x", body, "y, z, u, v", w=random(2)), "Abs")


def test_a_node_that_cannot_be_inferred_keeps_its_error():
    model = graph("float[2,3] x", "y = MatMul(x, w)", w=random(4, 5))
    assert _native._rewrite(model)["operators"] == {"MatMul": 1}
    check_error(model, {"x": random(2, 3)}, "inner sizes 3 and 4 differ")


def test_a_pass_is_reported():
    model = graph("float[4] x", SILU)
    assert _native._rewrite(model)["fired"] == {"silu": 1}


def test_every_pass_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "rewrites.md").read_text()
    assert [name for name in _native._pass_names() if f"| `{name}`" not in page] == []


def test_a_long_chain_settles():
    kinds = [("Identity", []), ("Reshape", ["s"]), ("Mul", ["one"])]
    nodes = [
        helper.make_node(kinds[i % 3][0], [f"v{i}", *kinds[i % 3][1]], [f"v{i + 1}"]) for i in range(30_000)
    ]
    model = make_model(nodes, {"v0": random(2, 3)}, ["v30000"], {"s": ints(3, 2), "one": f32(1)})
    assert _native._rewrite(model)["operators"] == {"Reshape": 1}


def test_time_grows_linearly_though_all_nodes_share_a_constant():
    def seconds(count):
        nodes = [helper.make_node("Mul", [f"v{i}", "one"], [f"v{i + 1}"]) for i in range(count)]
        loaded = tg.load(make_model(nodes, {"v0": random(2)}, [f"v{count}"], {"one": f32(1)}))
        start = time.thread_time()
        assert tg.optimize(loaded).fired == {"no_ops": count}
        return time.thread_time() - start

    # Quadratic time would give 100. Caches that overflow make it somewhat over 10.
    assert seconds(100_000) < 40 * seconds(10_000)


def test_a_profile_names_the_nodes_behind_a_fused_one():
    body = "[product] p = MatMul(x, w) [shift] s = Add(p, b) [activate] y = Relu(s)"
    session = tg.Session(graph("float[2,4] x", body, w=random(4, 3), b=random(3)))
    (dense,) = [step for step in session.profile({"x": random(2, 4)}).steps if step.type == "Dense"]
    assert dense.nodes == ["product", "shift", "activate"]
