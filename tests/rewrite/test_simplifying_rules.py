"""No-ops, shapes, constants, branches and common subexpressions."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints, seeded_feeds

from harness import check_error, random
from tensorgraft import _native

CONSTANTS = {
    "one": f32(1),
    "ones": np.ones((2, 1, 1), f32),
    "zero": f32(0),
    "i0": ints(0),
    "i1": ints(1),
    "back": ints(-1),
    "most": ints(2**63 - 1),
    "least": ints(-(2**63)),
    "no_pads": ints(0, 0, 0, 0),
    "shift": ints(0, 1, 0, -1),
    "same": ints(0, 4),
    "yes": np.True_,
}


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("y = Identity(x)", ""),
        ("y = Dropout(x)", ""),
        ("y = Cast<to=1>(x)", ""),
        ("y = Cast<to=11>(x)", "Cast"),
        ("y = CastLike(x, one)", ""),
        ("y = Mul(one, x)", ""),
        ("y = Div(x, one)", ""),
        ("y = Div(one, x)", "Div"),
        ("y = Mul(x, ones)", "Mul"),
        ("y = Add(x, zero)", "Add"),
        ("y = Reshape(x, same)", ""),
        ("y = Expand(x, i1)", ""),
        ("y = Concat<axis=0>(x)", ""),
        ("y = Slice(x, i0, most, i1)", ""),
        ("y = Slice(x, back, least, i1, back)", "Slice"),
        ("y = Pad(x, no_pads)", ""),
        ("y = Pad(x, shift)", "Pad"),
        ("y = Where(yes, x, zero)", ""),
        ("y = Where(yes, zero, x)", "Where"),
        ("y = Transpose<perm=[0,1]>(x)", ""),
        ("t = Transpose(x) y = Transpose<perm=[1,0]>(t)", ""),
        ("t = Unsqueeze(x, i0) y = Squeeze(t, i0)", ""),
        ("t = Unsqueeze(x, i0) u = Unsqueeze(t, i0) y = Flatten<axis=3>(u)", ""),
    ],
)
def test_no_ops(body, left):
    check_rewrite(graph("float[n,4] x", body, **CONSTANTS), left)


def test_transposes_merge():
    body = "t = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(t)"
    check_rewrite(graph("float[2,3,4] x", body), "Transpose")


@pytest.mark.parametrize(
    ("target", "left"),
    [((2, 12), "Transpose Split Add"), ((4, 6), "Transpose Reshape Split Reshape Reshape Add")],
)
def test_a_split_moves_ahead_of_a_reshape_that_would_copy(target, left):
    split = "t = Transpose<perm=[1,0,2]>(x) r = Reshape(t, target) a, b = Split<num_outputs=2, axis=-2>(r)"
    body = f"{split} c = Reshape(a, back) d = Reshape(b, back) y = Add(c, d)"
    check_rewrite(graph("float[3,2,4] x", body, target=ints(*target), back=ints(1, 3, 4)), left)


@pytest.mark.parametrize(
    ("rows", "width", "attributes", "left"),
    [
        ([3, -4], 3, "", "Flatten ScatterND"),
        ([1], 3, '<reduction="add">', "Flatten Expand ScatterND"),
        ([3, 0], 2, "", "Expand ScatterElements"),
        ([2, 0], 3, "<axis=1>", "Expand ScatterElements"),
    ],
)
def test_a_scatter_of_whole_rows(rows, width, attributes, left):
    inputs = f"float[4,3,1] x, int64[{len(rows)},1,1] rows, float[2,{width},1] u"
    body = f"s = Shape(u) i = Expand(rows, s) y = ScatterElements{attributes}(x, i, u)"
    feeds = {"x": random(4, 3, 1), "rows": ints(*rows).reshape(-1, 1, 1), "u": random(2, width, 1)}
    check_rewrite(graph(inputs, body), left, feeds=feeds)


SIZES = "r = Relu(x) s = Shape(r) b = Gather(s, i0) t = Gather(s, i1)"


@pytest.mark.parametrize("batch", [0, 1, 3])
@pytest.mark.parametrize(
    ("target", "shape", "left"),
    [
        ("c = Concat<axis=0>(b, t, heads)", lambda b: (b, 5, 2, 4), "Relu Reshape"),
        ("m = Mul(b, t) c = Concat<axis=0>(m, heads)", lambda b: (b * 5, 2, 4), "Relu Reshape"),
        # A -1 beside the copied batch size would fail for an empty batch.
        (
            "m = Mul(t, eight) c = Concat<axis=0>(b, m)",
            lambda b: (b, 40),
            "Relu Shape Gather Gather Mul Concat Reshape",
        ),
    ],
)
def test_reshape_targets_become_constants(batch, target, shape, left):
    body = f"{SIZES} {target} y = Reshape(r, c)"
    model = graph("float[b,t,8] x", body, heads=ints(2, 4), eight=ints(8), **CONSTANTS)
    feeds = seeded_feeds(model, b=batch, t=5)
    check_rewrite(model, left, feeds=feeds, expected=[np.maximum(feeds["x"], 0).reshape(shape(batch))])


def test_a_fed_reshape_target_is_still_checked():
    model = graph("float[n,4] x, int64[1] k", "c = Concat<axis=0>(k, two) y = Reshape(x, c)", two=ints(2))
    check_error(model, {"x": random(3, 4), "k": ints(5)}, "5")


def test_sizes_are_read_from_the_inputs():
    model = graph("float[b,t,8] x", f"{SIZES} y = Concat<axis=0>(b, t)", **CONSTANTS)
    check_rewrite(model, "Shape", feeds=seeded_feeds(model, t=5))


def test_constants_fold():
    body = "c = Constant<value_floats=[1.0, 4.0]>() r = Sqrt(c) a, b = Split<num_outputs=2>(r) y = Mul(x, b)"
    check_rewrite(graph("float[3] x", body), "Mul")


def test_a_small_constant_is_not_blown_up():
    model = graph("float[1] x", "e = Expand(w, s) y = Add(x, e)", w=random(2), s=ints(600_000, 2))
    check_rewrite(model, "Expand Add", near_miss=("fold_constants", "4.8 MB"))


def test_a_quantised_weight_folds_but_a_quantised_table_does_not():
    constants = {"q": (random(1100, 1000) * 20).astype(np.int8), "s": f32(0.001)}
    model = graph("float[1,1100] x", "w = DequantizeLinear(q, s) y = MatMul(x, w)", **constants)
    check_rewrite(model, "Dense")
    model = graph("int64[2] x", "w = DequantizeLinear(q, s) y = Gather(w, x)", **constants)
    check_rewrite(model, "DequantizeLinear Gather")


def test_random_operators_are_neither_folded_nor_merged():
    model = graph("", "a = RandomUniform<shape=[4]>() b = RandomUniform<shape=[4]>() y = Sub(a, b)")
    assert _native._rewrite(model)["operators"] == {"RandomUniform": 2, "Sub": 1}


def test_a_fold_that_fails_is_left_to_fail_when_it_runs():
    branches = "then_branch = a () => (t) { t = Gather(w, far) }, else_branch = b () => (e) { e = Neg(x) }"
    model = graph("float[1] x, bool c", f"y = If <{branches}> (c)", w=random(3), far=ints(7))
    check_rewrite(model, "If Gather Neg", feeds={"x": f32([1]), "c": np.array(False)}, expected=[f32([-1])])
    check_error(model, {"x": f32([1]), "c": np.array(True)}, "7")


@pytest.mark.parametrize(
    ("declared", "width", "left"),
    [("1", 1, "Squeeze"), ("3", 3, ""), ("n", 3, "Shape Gather Equal If Squeeze")],
)
def test_a_branch_that_is_invalid_unless_taken(declared, width, left):
    branches = (
        "then_branch = a () => (t) { t = Squeeze(x, i1) }, else_branch = b () => (e) { e = Identity(x) }"
    )
    body = f"s = Shape(x) n = Gather(s, i1) c = Equal(n, i1) y = If <{branches}> (c)"
    x = random(2, width)
    model = graph(f"float[2,{declared}] x", body, i1=ints(1))
    check_rewrite(model, left, feeds={"x": x}, expected=[x[:, 0] if width == 1 else x])


@pytest.mark.parametrize(("condition", "left", "result"), [(True, "", [1, 2]), (False, "Neg", [-5, -6])])
def test_a_taken_branch_brings_its_constants_and_captures(condition, left, result):
    own = "then_branch = a () => (k) <float[2] k = {1, 2}> {}"
    body = f"u = Identity(x) y = If <{own}, else_branch = b () => (e) {{ e = Neg(u) }}> (c)"
    model = graph("float[2] x", body, c=np.bool_(condition))
    check_rewrite(model, left, feeds={"x": f32([5, 6])}, expected=[f32(result)])


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Add(x, p) b = Add(same, x)", "Add"),
        ("a = Sub(x, p) b = Sub(p, x)", "Sub Sub"),
        ("a = Mul(x, zero) b = Mul(x, minus_zero)", "Mul Mul"),
        ("a = Elu<alpha=0.5>(x) b = Elu<alpha=0.5>(x)", "Elu"),
        ("a = Elu<alpha=0.5>(x) b = Elu<alpha=0.25>(x)", "Elu Elu"),
    ],
)
def test_common_subexpressions(body, left):
    constants = {"p": random(4), "same": random(4), "zero": f32(0), "minus_zero": f32(-0.0)}
    check_rewrite(graph("float[4] x", f"{body} dead = Exp(a)", "a, b", **constants), left)


def test_an_operator_without_a_step_is_expanded_and_then_fused():
    model = graph(
        "float[2,4] x", "p = MatMul(x, w) y = com.microsoft.BiasGelu(p, b)", w=random(4, 3), b=random(3)
    )
    check_rewrite(model, "Dense")
