"""Small graphs that engines get wrong. Each stands for a kind of fault, and its result is worked out by hand.

Every one runs on both engines, as written and after saving and loading again.
"""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import ENGINES, assert_close, parse_model, random, run

f32, i64 = np.float32, np.int64
INT64_MIN, INT64_MAX = np.iinfo(i64).min, np.iinfo(i64).max


def ar(*shape):
    return np.arange(np.prod(shape), dtype=f32).reshape(shape)


def zeros(*shape):
    return np.zeros(shape, f32)


def graph(text, opset=18, **constants):
    return parse_model(f"g {text}", opset=opset, **constants)


@pytest.fixture
def check(tmp_path):
    def check(model, feeds, *expected):
        tg.load(model).save(tmp_path / "saved.onnx")
        for label, source in [("as written", model), ("saved", tmp_path / "saved.onnx")]:
            for engine in ENGINES:
                assert_close(run(source, feeds, engine), expected, label=f"{label}, {engine} engine")

    return check


def test_a_fold_that_holds_only_for_some_values(check):
    model = graph(
        "(float[1,1,2,2] x) => (y) { p = Pad(x, pads) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(p) }",
        pads=i64([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    check(model, {"x": f32([[[[-1, -2], [-3, -4]]]])}, zeros(1, 1, 2, 2))


def test_lossy_cast_chains(check):
    model = graph("(float[n] x) => (y) { t = Cast<to=6>(x) y = Cast<to=9>(t) }")
    check(model, {"x": f32([-0.2, 0, 0.9, 1.5])}, np.array([False, False, False, True]))
    model = graph("(float[n] x) => (y) { t = Cast<to=10>(x) y = Cast<to=1>(t) }")
    check(model, {"x": f32([1e-12, 123456.7])}, f32([0, np.inf]))


def test_a_constant_with_two_users(check):
    text = """(float[2,6] a, float[4,6] b) => (y, z) {
        fa = Reshape(a, flat)  y = Reshape(fa, s)  fb = Reshape(b, flat)  z = Reshape(fb, s) }"""
    check(graph(text, flat=i64([-1]), s=i64([-1, 4])), {"a": ar(2, 6), "b": ar(4, 6)}, ar(3, 4), ar(6, 4))


@pytest.mark.parametrize(("condition", "expected"), [(True, [1, 2]), (False, [-5, -6])])
def test_a_value_used_only_in_a_branch(check, condition, expected):
    model = graph("""(bool c, float[2] x) => (float[2] y) {
        u = Identity(x)
        y = If(c) <then_branch = a () => (float[2] own) <float[2] own = {1, 2}> {},
                   else_branch = b () => (float[2] r) { r = Neg(u) }>
    }""")
    check(model, {"c": np.array(condition), "x": f32([5, 6])}, f32(expected))


def test_shadowed_names(check):
    text = """(float[1] x) => (float[1] y) {
        z = Loop(n, , x) <body = b (int64 i, bool c, float[1] w) => (bool c, float[1] r) { r = Add(w, w) }>
        y = Add(z, w)
    }"""
    check(graph(text, n=i64(3), w=f32([100])), {"x": f32([1])}, f32([108]))


def test_scan_outputs(check):
    model = graph("""(int64 n, float[2] x) => (y, ss, counters) {
        y, ss, counters = Loop(n, , x) <body = b (int64 i, bool c, s) => (bool c, r, t, j) {
            r = Add(s, s)  t = Identity(s)  j = Identity(i)
        }>
    }""")
    x = f32([1, 2])
    check(model, {"n": i64(3), "x": x}, f32([8, 16]), f32([[1, 2], [2, 4], [4, 8]]), i64([0, 1, 2]))
    check(model, {"n": i64(0), "x": x}, x, zeros(0, 2), i64([]))


@pytest.mark.parametrize(("declared", "width"), [("n", 1), ("n", 3), ("3", 3), ("1", 1)])
def test_an_untaken_branch_that_is_invalid(check, declared, width):
    text = f"""(float[2, {declared}] x) => (y, rank) {{
        s = Shape<start = 1>(x)
        c = Equal(s, one)
        y = If(c) <then_branch = a () => (r) {{ r = Squeeze(x, one) }},
                   else_branch = b () => (r) {{ r = Identity(x) }}>
        shape = Shape(y)
        rank = Size(shape)
    }}"""
    x = ar(2, width)
    check(graph(text, one=i64([1])), {"x": x}, *((x[:, 0], i64(1)) if width == 1 else (x, i64(2))))


@pytest.mark.parametrize(("a", "b", "product"), [((0, 2), (2,), (0,)), ((2, 0), (0, 3), (2, 3))])
def test_empty_products(check, a, b, product):
    inputs = f"float{list(a)} a, float{list(b)} b"
    check(graph(f"({inputs}) => (y) {{ y = MatMul(a, b) }}"), {"a": ar(*a), "b": ar(*b)}, zeros(*product))
    check(graph("(float[m,k] a) => (y) { y = MatMul(a, b) }", b=ar(*b)), {"a": ar(*a)}, zeros(*product))


def test_an_empty_sum(check):
    check(graph("(float[0] x) => (y) { y = ReduceSum(x) }"), {"x": zeros(0)}, f32([0]))


def test_one_name_for_two_sizes(check):
    model = graph("""(float[seq] a, float[seq] b) => (y, n) {
        r = Relu(a) s = ReduceSum(r) t = Mul(b, s) y = Neg(t) n = Shape(t) }""")
    check(model, {"a": f32([1, 2]), "b": f32([1, 2, 3])}, f32([-3, -6, -9]), i64([3]))


def test_ties_lost_to_rounding(check):
    text = """(float[1,1,1,20] x) => (y) { y = Resize<nearest_mode="round_prefer_ceil">(x, , , sizes) }"""
    check(graph(text, sizes=i64([1, 1, 1, 6])), {"x": ar(1, 1, 1, 20)}, f32([[[[1, 5, 8, 11, 15, 18]]]]))


@pytest.mark.parametrize("declared", ["4", "n"])
@pytest.mark.parametrize(("end", "expected"), [(INT64_MIN, [4, 3, 2, 1]), (INT64_MAX, [])])
def test_sentinels(check, declared, end, expected):
    text = f"(float[{declared}] x) => (y, n) {{ y = Slice(x, back, end, axes, back) n = Size(y) }}"
    model = graph(text, back=i64([-1]), end=i64([end]), axes=i64([0]))
    check(model, {"x": f32([1, 2, 3, 4])}, f32(expected), i64(len(expected)))


@pytest.mark.parametrize("gate", ["Identity", "Sigmoid", "Softmax"])
def test_ties_go_to_the_lower_index(check, gate):
    model = graph(f"(float[n,5] x) => (i) {{ s = {gate}(x) v, i = TopK(s, k) }}", k=i64([2]))
    check(model, {"x": f32([[1, 3, 3, 0, 3]])}, i64([[1, 2]]))


def spelled_attention(fill, weights="Identity(s)"):
    return f"""kt = Transpose<perm=[0,1,3,2]>(k)  p = MatMul(q, kt)  m = Where(keep, zero, {fill})
        a = Add(p, m)  s = Softmax(a)  nan = IsNaN(s)  w = {weights}  y = MatMul(w, v)"""


@pytest.mark.parametrize(
    ("body", "opset", "row"),
    [
        ("y = Attention(q, k, v, keep)", 23, [0, 0]),
        (spelled_attention("minus_inf"), 18, [np.nan, np.nan]),
        (spelled_attention("minus_inf", "Where(nan, zero, s)"), 18, [0, 0]),
        (spelled_attention("lowest"), 18, [2, 3]),
    ],
    ids=["operator", "infinity", "cleared", "lowest"],
)
def test_a_wholly_masked_row(check, body, opset, row):
    inputs = "float[1,1,2,2] q, float[1,1,2,2] k, float[1,1,2,2] v, bool[2,2] keep"
    constants = {"zero": f32(0), "minus_inf": f32(-np.inf), "lowest": np.finfo(f32).min}
    model = graph(f"({inputs}) => (y) {{ {body} }}", opset, **constants)
    v = f32([[[[1, 2], [3, 4]]]])
    feeds = {"q": zeros(1, 1, 2, 2), "k": zeros(1, 1, 2, 2), "v": v}
    check(model, feeds | {"keep": np.array([[1, 0], [0, 0]], bool)}, f32([[[[1, 2], row]]]))
    # The keys that are kept need not be the first ones.
    check(model, feeds | {"keep": np.array([[0, 1], [0, 0]], bool)}, f32([[[[3, 4], row]]]))


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_old_opsets_mean_other_things(check, opset, share):
    model = graph("(float[2,3,4] x) => (y) { y = Softmax(x) }", opset)
    check(model, {"x": zeros(2, 3, 4)}, np.full((2, 3, 4), share, f32))


def test_the_hugging_face_cache(check, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    model = graph("(float[3] x) => (y) { y = Add(x, w) }", w=f32([1, 2, 3]))
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    for name, blob in [("model.onnx", "aa"), ("data", "bb")]:
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    check(snapshot / "model.onnx", {"x": ar(3)}, f32([1, 3, 5]))


def test_a_loop_with_no_trip_count_and_a_counter_of_one_element(check):
    text = """(bool go, int64[n] start) => (y) {
        y = Loop("", go, start) <body = b (int64[1] i, bool[1] c, s) => (more, r) {
            r = Concat<axis = 0>(s, i)
            more = Less(i, last)
        }>
    }"""
    model = graph(text, last=i64(3))
    check(model, {"go": np.array(True), "start": i64([9])}, i64([9, 0, 1, 2, 3]))
    check(model, {"go": np.array(False), "start": i64([9])}, i64([9]))


@pytest.mark.parametrize("opset", [11, 12])
def test_empty_scales_beside_sizes(check, opset):
    text = "(float[1,1,1,2] x) => (y) { y = Resize(x, none, none, sizes) }"
    model = graph(text, opset, none=zeros(0), sizes=i64([1, 1, 1, 4]))
    check(model, {"x": ar(1, 1, 1, 2)}, f32([[[[0, 0, 1, 1]]]]))


def test_a_vendors_norm_in_the_default_domain(check):
    text = "(float[n,2] x) => (y) { y = SimplifiedLayerNormalization<epsilon=0.0>(x, scale) }"
    check(graph(text, scale=f32([5, 10])), {"x": f32([[1, 7]])}, f32([[1, 14]]))


def test_one_name_for_two_operators(check):
    """Zero scores make attention a mean, and a quarter turn takes (a, b) to (-b, a)."""
    text = """(float[1,2,2] x) => (mean, their_mean, turned, their_turned) {
        mean = Attention<q_num_heads=1, kv_num_heads=1>(none, none, x)
        their_mean = com.microsoft.Attention<num_heads=1>(x, only_values, bias)
        turned = RotaryEmbedding<num_heads=1>(x, cos, sin, positions)
        their_turned = com.microsoft.RotaryEmbedding<num_heads=1>(x, positions, cos, sin)
    }"""
    constants = {"none": zeros(1, 2, 2), "only_values": np.eye(2, 6, 4, f32), "bias": zeros(6)}
    constants |= {"cos": f32([[1], [0]]), "sin": f32([[0], [1]]), "positions": i64([[0, 1]])}
    mean, turned = f32([[[2, 3], [2, 3]]]), f32([[[1, 2], [-4, 3]]])
    check(graph(text, 23, **constants), {"x": f32([[[1, 2], [3, 4]]])}, mean, mean, turned, turned)


def test_an_ir_version_newer_than_we_know(check):
    model = graph("(float[n] x) => (y) { t = Relu(x) y = Add(t, x) }", 23)
    model.ir_version = 99
    x = random(5)
    check(model, {"x": x}, np.maximum(x, 0) + x)
