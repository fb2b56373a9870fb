"""FusedAttention, from its many spellings."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints, seeded_feeds

from harness import check_model, check_op_error, random
from tensorgraft import _native

LOWEST = np.finfo(f32).min
INPUTS = "float[b,2,s,8] q, float[b,2,t,8] k, float[b,2,t,4] v, float[b,1,1,t] mask, bool[s,t] keep"
CONSTANTS = {"c": f32(0.35), "zero": f32(0), "lowest": LOWEST, "mild": f32(-3), "minus_inf": f32(-np.inf)}
KEYS = "kt = Transpose<perm=[0,1,3,2]>(k)"
PRODUCT = f"{KEYS} p = MatMul(q, kt)"
TAIL = "w = Softmax(a) y = MatMul(w, v)"
ZEROING_TAIL = "w = Softmax(a) n = IsNaN(w) z = Where(n, zero, w) y = MatMul(z, v)"


@pytest.mark.parametrize(
    ("scores", "others"),
    [
        (f"{KEYS} a = MatMul(q, kt)", ""),
        (f"{PRODUCT} a = Mul(c, p)", ""),
        (f"{PRODUCT} d = Div(p, c) a = Add(mask, d)", ""),
        (f"{KEYS} qs = Mul(q, c) a = MatMul(qs, kt)", ""),
        (f"{KEYS} qs = Mul(q, c) ks = Div(kt, c) p = MatMul(qs, ks) a = Add(p, mask)", ""),
        ("ks = Mul(c, k) kt = Transpose<perm=[0,1,3,2]>(ks) a = MatMul(q, kt)", ""),
        (f"{PRODUCT} d = Add(p, mask) a = Mul(d, c)", "Mul"),
        (f"{PRODUCT} a = Sub(p, mask)", "Neg"),
        (f"{PRODUCT} a = Where(keep, p, lowest)", "Where"),
        (f"{PRODUCT} d = Add(p, mask) a = Where(keep, lowest, d)", "Where Not"),
        (f"{PRODUCT} d = Where(keep, p, lowest) a = Add(d, mask)", "Where Add"),
        (f"{PRODUCT} z = Shape(p) e = Expand(mask, z) m = Mul(e, c) a = Add(p, m)", "Mul"),
        (f"{PRODUCT} z = Shape(mask) m = Expand(zero, z) a = Add(p, m)", ""),
        (f"{PRODUCT} d = Mul(p, c) h = Tanh(d) g = Div(h, c) a = Add(g, mask)", ""),
    ],
)
def test_spellings(scores, others):
    model = graph(INPUTS, f"{scores} {TAIL}", **CONSTANTS)
    check_rewrite(model, f"Transpose FusedAttention {others}", feeds=seeded_feeds(model, s=5, t=7))


@pytest.mark.parametrize(
    ("body", "outputs", "others", "reason"),
    [
        (f"a = Mul(p, c) {TAIL}", "y, w", "Mul", "'w' is also an output"),
        (f"a = Mul(p, c) {TAIL} z = Neg(p)", "y, z", "Mul Neg", "'p' is also read by Neg"),
        (f"a = Where(keep, p, mild) {TAIL}", "y", "Where", "does not mask"),
        (f"d = Add(p, mask) a = Tanh(d) {TAIL}", "y", "Add Tanh", "capped after a mask"),
        ("w = Softmax<axis=2>(p) y = MatMul(w, v)", "y", "", "not over the keys"),
    ],
)
def test_near_misses(body, outputs, others, reason):
    model = graph(INPUTS, f"{PRODUCT} {body}", outputs, **CONSTANTS)
    check_rewrite(model, f"Transpose MatMul Softmax MatMul {others}", near_miss=("attention", reason))


@pytest.mark.parametrize(
    ("first", "others"), [(0, ""), (-1, "Shape Gather Add Range Unsqueeze GreaterOrEqual And")]
)
def test_a_mask_of_padding_keeps_one_row(first, others):
    rows = "z = Shape(q) s = Gather(z, one) end = Add(s, first) r = Range(first, end, one)"
    mask = (
        "u = Unsqueeze(r, last) g = GreaterOrEqual(u, none) both = And(g, keep) m = Where(both, zero, lowest)"
    )
    inputs = "float[2,s,8] q, float[2,8,t] kt, float[2,t,4] v, bool[2,1,t] keep"
    integers = {"first": np.int64(first), "one": np.int64(1), "none": np.int64(0), "last": ints(1)}
    model = graph(inputs, f"{rows} {mask} p = MatMul(q, kt) a = Add(p, m) {TAIL}", **integers, **CONSTANTS)
    check_rewrite(model, f"Where FusedAttention {others}")


STACKED = "float[{n},2,5,8] q, float[{n},2,8,7] kt, float[{n},2,7,4] v, float[{mask}] mask"


def fuses(model, **sizes):
    """Checks the numbers, and says whether the Softmax went into a FusedAttention."""
    operators = _native._rewrite(model)["operators"]
    remaining = " ".join(" ".join([name] * count) for name, count in operators.items())
    check_rewrite(model, remaining, feeds=seeded_feeds(model, **sizes))
    return "FusedAttention" in operators and "Softmax" not in operators


@pytest.mark.parametrize(
    ("mask", "bias", "is_fused"),
    [
        ("1,3,1,5,7", (1, 2, 5, 7), True),
        ("2,1,1,1,7", (6, 2, 1, 7), True),
        ("1,3,1,5,7", (6, 1, 5, 7), False),
    ],
)
def test_a_mask_for_each_window(mask, bias, is_fused):
    body = "p = MatMul(q, kt) d = Add(p, bias) r = Reshape(d, split) m = Add(r, mask) a = Reshape(m, merged)"
    shapes = {"split": ints(-1, 3, 2, 5, 7), "merged": ints(-1, 2, 5, 7)}
    model = graph(STACKED.format(n=6, mask=mask), f"{body} {TAIL}", bias=random(*bias), **shapes)
    assert fuses(model) == is_fused


def test_heads_that_are_merged_with_the_batch_for_the_products():
    merge = "".join(
        f"{x}s = Shape<start=2>({x}) {x}t = Concat<axis=0>(any, {x}s) {x}3 = Reshape({x}, {x}t) "
        for x in "qkv"
    )
    body = """kt3 = Transpose<perm=[0,2,1]>(k3) p = MatMul(q3, kt3) ps = Shape<start=1>(p)
        split = Concat<axis=0>(heads, ps) r = Reshape(p, split) a = Add(r, mask) w = Softmax(a)
        merged = Concat<axis=0>(any, ps) w3 = Reshape(w, merged) y = MatMul(w3, v3)"""
    assert fuses(graph(INPUTS, merge + body, any=ints(-1), heads=ints(-1, 2)), s=5, t=7)


def test_scores_whose_matrices_are_reshaped_are_not_fused():
    body = "p = MatMul(q, kt) a = Reshape(p, other) w = Softmax(a) r = Reshape(w, usual) y = MatMul(r, v)"
    model = graph(STACKED.format(n=1, mask=1), body, other=ints(1, 2, 7, 5), usual=ints(1, 2, 5, 7))
    assert not fuses(model)


@pytest.mark.parametrize(("second", "is_fused"), [(9, True), (0, False)])
def test_a_scale_for_each_head(second, is_fused):
    scales = np.array([0.5, second], f32).reshape(2, 1, 1)
    model = graph(INPUTS, f"{PRODUCT} d = Mul(p, scales) a = Add(d, mask) {TAIL}", scales=scales)
    assert fuses(model, s=5, t=7) == is_fused


def test_a_mask_that_enlarges_the_scores_is_not_fused():
    inputs = "float[1,3,8] q, float[1,8,5] kt, float[1,5,4] v, float[2,1,5] mask"
    model = graph(inputs, f"p = MatMul(q, kt) a = Add(p, mask) {TAIL}")
    check_rewrite(model, "MatMul Add Softmax MatMul", near_miss=("attention", "may enlarge the scores"))


@pytest.mark.parametrize(("axis", "left"), [("", "MatMul Softmax MatMul"), ("<axis=2>", "FusedAttention")])
def test_an_old_softmax_covers_every_axis_from_its_own(axis, left):
    body = f"p = MatMul(q, kt) w = Softmax{axis}(p) y = MatMul(w, v)"
    check_rewrite(graph("float[2,3,8] q, float[2,8,5] kt, float[2,5,4] v", body, opset=11), left)


@pytest.mark.parametrize(
    ("body", "opset", "row"),
    [
        (f"{PRODUCT} m = Where(keep, zero, minus_inf) a = Add(p, m) {TAIL}", 18, [np.nan, np.nan]),
        (f"{PRODUCT} m = Where(keep, zero, lowest) a = Add(p, m) {TAIL}", 18, [2, 3]),
        (
            f"{PRODUCT} a = Where(keep, p, minus_inf) {ZEROING_TAIL}",
            18,
            [0, 0],
        ),
        ("y = Attention(q, k, v, keep)", 23, [0, 0]),
    ],
)
def test_a_wholly_masked_row_keeps_its_meaning(body, opset, row):
    inputs = "float[1,1,2,2] q, float[1,1,2,2] k, float[1,1,2,2] v, bool[2,2] keep"
    zeros = np.zeros((1, 1, 2, 2), f32)
    feeds = {"q": zeros, "k": zeros, "v": f32([[[[1, 2], [3, 4]]]]), "keep": np.array([[1, 0], [0, 0]], bool)}
    model = graph(inputs, body, opset=opset, **CONSTANTS)
    left = "Transpose FusedAttention " + ("Where" if "lowest" in body else "")
    check_rewrite(model, left, feeds=feeds, expected=[f32([[[[1, 2], row]]])])


GRID = "float[b,6,8] q, float[b,8,6] kt, float[b,6,4] v, float[b,2,3,2] rows, float[b,2,3,3] columns"
FACTORS = "p = MatMul(q, kt) h = Unsqueeze(rows, last) u = Unsqueeze(columns, inner)"
SHAPES = {"last": ints(4), "inner": ints(3), "flat": ints(-1, 6, 6), "grid": ints(-1, 2, 3, 2, 3)}


@pytest.mark.parametrize(
    "scores",
    [
        "g = Add(h, u) m = Reshape(g, flat) a = Add(p, m)",
        "g = Add(u, h) m = Reshape(g, flat) a = Add(m, p)",
        "g = Reshape(p, grid) i = Add(g, h) j = Add(i, u) a = Reshape(j, flat)",
        "g = Reshape(p, grid) i = Add(u, g) j = Add(h, i) a = Reshape(j, flat)",
    ],
)
def test_a_factored_bias_is_never_summed(scores):
    check_rewrite(graph(GRID, f"{FACTORS} {scores} {TAIL}", **SHAPES), "Reshape Reshape FusedAttention")


@pytest.mark.parametrize(
    "attend",
    [
        "y = FlashAttentionSoftmaxFp32<embedSize=80, tor=0.1118034>(q, k, v, length, length, mask)",
        "y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v, mask)",
        "kt = Transpose<perm=[0,2,1]>(k) qs = Mul(q, root) ks = Mul(kt, root) p = MatMul(qs, ks) "
        f"a = Add(p, m) {TAIL}",
    ],
)
def test_a_factored_bias_with_heads_of_80(attend):
    inputs = "float[b,6,80] q, float[b,6,80] k, float[b,6,80] v, float[b,2,3,2,1] h, float[b,2,3,1,3] u"
    lengths = "size = Shape<start=1, end=2>(q) length = Cast<to=6>(size)"
    body = f"g = Add(h, u) m = Reshape(g, flat) mask = Unsqueeze(m, one) {lengths} {attend}"
    model = graph(inputs, body, opset=23, one=ints(1), root=f32(80**-0.25), **SHAPES)
    feeds = seeded_feeds(model)
    q, k, v, h, u = (x.astype(np.float64) for x in feeds.values())
    weights = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(80) + (h + u).reshape(3, 6, 6))
    result = _native._rewrite(model)["operators"]
    assert result.keys() == {"FusedAttention", "Reshape", "Transpose"}
    check_model(model, feeds, f32(weights @ v / weights.sum(2, keepdims=True)))


REPEAT = " ".join(
    f"{x}u = Unsqueeze(few_{x}, two) {x}e = Expand({x}u, thrice) {x} = Reshape({x}e, six_heads)" for x in "kv"
)
SHARED = "float[2,6,s,8] q, float[2,2,t,8] few_k, float[2,2,t,8] few_v"
HEADS = {"two": ints(2), "thrice": ints(1, 1, 3, 1, 1), "six_heads": ints(2, 6, -1, 8)}


@pytest.mark.parametrize(
    "keys",
    [
        "kt = Transpose<perm=[0,1,3,2]>(k)",
        "ks = Transpose<perm=[0,1,3,2]>(k) kt = Mul(ks, c)",
        # PyTorch's newer exporter merges the batch with the heads to transpose the keys.
        "km = Reshape(k, merged) kx = Transpose<perm=[0,2,1]>(km) ks = Reshape(kx, apart) kt = Mul(ks, c)",
    ],
)
def test_repeated_heads_are_not_copied(keys):
    body = f"{REPEAT} {keys} a = MatMul(q, kt) {TAIL}"
    model = graph(SHARED, body, merged=ints(12, -1, 8), apart=ints(2, 6, 8, -1), **HEADS, **CONSTANTS)
    check_rewrite(model, "Transpose FusedAttention", feeds=seeded_feeds(model, s=1, t=7))


def test_heads_that_repeat_in_turn_are_not_a_group():
    body = f"{REPEAT} kt = Transpose<perm=[0,1,3,2]>(k) a = MatMul(q, kt) {TAIL}"
    model = graph(SHARED, body, **HEADS | {"two": ints(1), "thrice": ints(1, 3, 1, 1, 1)})
    check_rewrite(model, "Unsqueeze Expand Reshape " * 2 + "Transpose FusedAttention")


def test_attention_in_a_loop_body():
    body = """y = Loop(trips, , q) <body = step (int64 i, bool go, float[2,3,8] x) => (bool on, z) {
        on = Identity(go) a = MatMul(x, kt) w = Softmax(a) z = MatMul(w, v) }>"""
    model = graph("float[2,3,8] q, float[2,8,5] kt, float[2,5,8] v", body, trips=np.int64(3))
    check_rewrite(model, "Loop FusedAttention")


def test_a_product_of_factors_is_a_plain_mask():
    model = graph(GRID, f"{FACTORS} g = Mul(h, u) m = Reshape(g, flat) a = Add(p, m) {TAIL}", **SHAPES)
    check_rewrite(model, "Unsqueeze Unsqueeze Mul Reshape FusedAttention")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3, 8), (7, 6), (6, 4)], "differ in head size"),
        ([(3, 8), (8, 6), (5, 4)], "differ in length"),
        ([(3, 8), (8, 6), (6, 4), (2, 3, 6)], "must broadcast"),
        ([(3, 8), (8, 6), (6, 4), None, (3, 2)], "together"),
        ([(3, 8), (8, 6), (6, 4), None, (3, 2), (3, 2)], "do not cover 6 keys"),
    ],
)
def test_fused_attention_refuses_what_does_not_fit(shapes, message):
    inputs = [shape and random(*shape) for shape in shapes]
    check_op_error("FusedAttention", inputs, message, domain="tensorgraft", opset=1)
