"""The passes that run only when they are named. ONNX Runtime gives the numbers of each model as written."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tensorgraft as tg
from harness import assert_close, random, run, run_onnxruntime
from rewrite.rewrite_harness import f32, graph, ints, seeded_feeds

OPSETS = (11, 18)
ONE = {"i0": ints(0), "i1": ints(1), "i2": ints(2), "i3": ints(3), "last": ints(-1)}


def check(model, passes, operators, *, expected=None, feeds=None, **options):
    """Returns the rewritten graph, which a second run of the passes must leave alone."""
    rewritten = tg.load(model)
    report = tg.optimize(rewritten, only=passes.split(), **options)
    assert report.after == Counter(operators.split()), f"{report}\n{rewritten.text()}"
    feeds = feeds or seeded_feeds(model)
    expected = run_onnxruntime(model, feeds) if expected is None else expected
    saved = tg.load(rewritten.to_bytes())
    assert_close(run(saved, feeds, "reference"), expected, 1e-4, 1e-4)
    assert tg.optimize(saved, only=passes.split(), **options).fired == {}
    return rewritten


def check_left_alone(model, name, reason=None):
    report = tg.optimize(tg.load(model), only=[name])
    assert name not in report.fired
    assert reason is None or any(reason in miss.reason for miss in report.near_misses), report


def test_they_are_documented_and_off_by_default():
    root = Path(__file__).parents[2]
    names = re.findall(r'^ +\{"(\w+)",', (root / "src/rewrite/requested/requested.cpp").read_text(), re.M)
    page = (root / "docs/auto-optimizer.md").read_text()
    assert len(names) > 15
    assert [name for name in names if f"| `{name}`" not in page or name in tg.optimize_passes()] == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("split_large_kernels:1", "a whole number from 2, not '1'"),
        ("split_large_kernels:4x", "a whole number from 2, not '4x'"),
        ("merge_slices:4", "has no limit"),
        ("merge_slice", "merge_slices"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        tg.optimize(tg.load(graph("float[2] x", "y = Neg(x)")), only=[name])


@pytest.mark.parametrize("opset", OPSETS)
def test_merge_slices(opset):
    body = "a = Slice(x, i1, i3) b = Slice(a, last, i0, last, last) y = Slice(b, i1, last, {})"
    model = graph("float[n, 5, 6] x", body.format("i1"), opset=opset, **ONE)
    check(model, "merge_slices", "Slice")
    check(graph("float[4, 5, 6] x", body.format("i2"), opset=opset, **ONE), "merge_slices", "Slice Slice")
    shared = graph("float[4, 5] x", "a = Slice(x, i1, i3) y = Slice(a, i1, i3, i1)", "a, y", **ONE)
    check_left_alone(shared, "merge_slices", "also an output")


def test_merge_concats():
    body = "a = Concat<axis = 1>(x, z) b = Concat<axis = -1>(z, a) y = Concat<axis = {}>(b, {})"
    check(graph("float[n, 2] x, float[n, 3] z", body.format(1, "x")), "merge_concats", "Concat")
    check(graph("float[n, 2] x, float[n, 3] z", body.format(0, "b")), "merge_concats", "Concat Concat")


def test_drop_empty_pieces():
    body = "a = Slice(x, i0, {}, i1) y = Concat<axis = 1>(x, a, x)"
    check(graph("float[n, m] x", body.format("i0"), **ONE), "drop_empty_pieces", "Concat")
    check_left_alone(graph("float[n, m] x", body.format("i1"), **ONE), "drop_empty_pieces")


@pytest.mark.parametrize("opset", OPSETS)
def test_gathers_to_split(opset):
    body = "a = Gather<axis = 1>(x, p) b = Gather<axis = -1>(x, q) y = Neg(a) z = Abs(b)"

    def model(p):
        return graph("float[n, 7] x", body, "y, z", opset=opset, p=p, q=ints(1, 2))

    check(model(np.int64(-2)), "gathers_to_split", "Split Squeeze Neg Abs")
    check_left_alone(model(ints(2, 3)), "gathers_to_split", "overlap")
    check_left_alone(model(ints(3, 5)), "gathers_to_split", "not a constant run")


@pytest.mark.parametrize("opset", OPSETS)
def test_spell_out_reflection(opset):
    def model(*pads, mode="reflect"):
        return graph("float[n, 4] x", f'y = Pad<mode = "{mode}">(x, pads)', opset=opset, pads=ints(*pads))

    check(model(0, 3, 0, 3), "spell_out_reflection", "Slice Slice Concat")
    check(model(2, 0, 1, 1), "spell_out_reflection", "Gather Gather Concat Slice Concat")
    check_left_alone(model(0, 4, 0, 0), "spell_out_reflection", "longer than one reflection")
    check_left_alone(model(0, 1, 0, 1, mode="edge"), "spell_out_reflection")


def casts(start, *types):
    steps = (f"c{i + 1} = Cast<to = {code}>(c{i})" for i, code in enumerate(types))
    return graph(f"{start}[8] c0", " ".join(steps), f"c{len(types)}")


def test_merge_casts():
    wide = {"c0": np.int64([0, -1, 200, 2**40 + 5, -(2**35), 70000, 3, 255])}
    check(casts("int64", 6, 3), "merge_casts", "Cast", feeds=wide)
    check(casts("float16", 1, 11, 1), "merge_casts", "Cast")
    twins = graph("float[4] x", "a = Cast<to = 6>(x) b = Cast<to = 6>(x) c = Cast<to = 6>(b) y = Add(a, c)")
    check(twins, "merge_casts", "Cast Add")
    for start, *types in [
        ("float", 6, 1),
        ("float", 10, 1),
        ("int64", 6, 7),
        ("int8", 4, 6),
        ("float", 7, 6),
    ]:
        check_left_alone(casts(start, *types), "merge_casts")


def test_cast_floats_to_int32():
    check(casts("float", 7, 6), "cast_floats_to_int32", "Cast")
    check_left_alone(casts("float", 7, 2), "cast_floats_to_int32")


@pytest.mark.parametrize(("name", "wide", "narrow"), [("int64", "i8", "i4"), ("double", "f8", "f4")])
def test_narrow_types(name, wide, narrow):
    body = "a = Add(x, c) b = Gather(a, i1) less = Less(a, b) y = Where(less, a, x)"
    model = graph(f"{name}[4] x", body, c=np.array([3, 1, -2, 5], wide), **ONE)
    rewritten = check(model, "narrow_types", "Cast Add Gather Less Where Cast")
    assert rewritten.nodes("Add")[0].output.dtype == narrow
    huge = np.array([2**62 if name == "int64" else 1e300], wide)
    check_left_alone(graph(f"{name}[4] x", "y = Add(x, c)", c=huge), "narrow_types", "does not fit")


def test_int32_top_k():
    model = graph("float[6] x", "v, i = TopK(x, i3)", "v, i", **ONE)
    assert check(model, "int32_top_k", "TopK Cast").nodes("TopK")[0].inputs[1].dtype == np.int32


def test_nearest_resize():
    def model(mode):
        return graph("float[1, 1, 3, 3] x", f'y = Resize<mode = "{mode}">(x, , s)', s=f32([1, 1, 2, 3]))

    expected = run_onnxruntime(model("nearest"), seeded_feeds(model("nearest")))
    check(model("cubic"), "nearest_resize", "Resize", expected=expected)
    check_left_alone(model("nearest"), "nearest_resize")


@pytest.mark.parametrize(("mean", "operators"), [(1, "Mul Add"), (1e4, "Sub Mul Add")])
def test_transposed_batch_norm(mean, operators):
    def model(back):
        body = f"""t = Transpose<perm = [0, 2, 3, 1]>(x) n = BatchNormalization(t, s, b, m, v)
                   y = Transpose<perm = {back}>(n)"""
        lists = {"s": random(4), "b": random(4, seed=1), "m": random(4, seed=2) + f32(mean)}
        return graph("float[n, 3, 4, 5] x", body, v=random(4, seed=3) ** 2 + 1, **lists), lists

    undone, lists = model([0, 3, 1, 2])
    x = random(2, 3, 4, 5) + f32(mean)
    s, b, m = (np.float64(lists[name])[:, None] for name in "sbm")
    expected = (x - m) * s / np.sqrt(np.float64(random(4, seed=3))[:, None] ** 2 + 1 + 1e-5) + b
    check(undone, "transposed_batch_norm", operators, feeds={"x": x}, expected=[f32(expected)])
    check_left_alone(model([0, 2, 3, 1])[0], "transposed_batch_norm", "does not undo")


@pytest.mark.parametrize(
    ("shape", "target", "operators"),
    [
        ("a, b, 8", "last, b1, i2", "Reshape"),
        ("a, 2, b, 2", "last, b2, i2", "Reshape Squeeze"),
        ("a, b, 8", "last, i2, b1, i2", "Unsqueeze Reshape"),
    ],
)
def test_constant_reshapes(shape, target, operators):
    body = (
        f"s = Shape(x) b1 = Gather(s, i1) b2 = Gather(s, i2) t = Concat<axis = 0>({target}) y = Reshape(x, t)"
    )
    model = graph(f"float[{shape}] x", body, **ONE)
    check(model, "constant_reshapes", operators, feeds=seeded_feeds(model, a=5, b=7), trust_dimensions=True)
    check_left_alone(graph("float[a, b] x, int64[2] t", "y = Reshape(x, t)"), "constant_reshapes")


@pytest.mark.parametrize("opset", OPSETS)
def test_conv1d_to_2d(opset):
    body = """a = Conv<pads = [2, 1], strides = [2], dilations = [2]>(x, w, b) r = Relu(a) m = Mul(r, c)
              n = BatchNormalization(m, b, b, b, v) d = Conv(n, u) y = Add(d, r) z = Softmax<axis = -1>(r)"""
    weights = {"w": random(4, 3, 3), "b": random(4), "c": random(4, 1), "u": random(4, 4, 1)}
    model = graph("float[n, 3, 9] x", body, "y, z", opset=opset, v=np.ones(4, f32), **weights)
    operators = "Unsqueeze Conv Relu Mul BatchNormalization Conv Add Squeeze Squeeze Softmax"
    assert {len(conv.output.shape) for conv in check(model, "conv1d_to_2d", operators).nodes("Conv")} == {4}
    check_left_alone(graph("float[1, 3, 4, 4] x", "y = Conv(x, w)", w=random(2, 3, 1, 1)), "conv1d_to_2d")


def test_transpose_wide_convs():
    body = """a = Conv<pads = [0, 1, 2, 3], strides = [1, 2]>(x, w) s = Selu(a) m = Mul(s, c)
              b = Conv(x, u) y = Add(m, b)"""
    model = graph("float[n, 2, 3, 20] x", body, w=random(3, 2, 3, 3), u=random(3, 2, 1, 10), c=random(11))
    check(model, "transpose_wide_convs:16", "Transpose Conv Selu Mul Conv Add Transpose")
    check_left_alone(model, "transpose_wide_convs")


@pytest.mark.parametrize("opset", [10, 11, 18])
@pytest.mark.parametrize(
    ("attributes", "operators"),
    [("group = 2", ""), ("group = 2, pads = [9, 0, 1, 2], strides = [2, 3], dilations = [1, 2]", "Pad")],
)
def test_split_large_kernels(opset, attributes, operators):
    weights = {"w": random(4, 1, 7, 5), "b": random(4)}
    model = graph("float[1, 2, h, 12] x", f"y = Conv<{attributes}>(x, w, b)", opset=opset, **weights)
    feeds = seeded_feeds(model, h=2 if operators else 8)
    check(model, "split_large_kernels:3", f"{operators} Sum" + " Slice Conv" * 6, feeds=feeds)
    check_left_alone(model, "split_large_kernels:7")


@pytest.mark.parametrize(
    ("kernel", "windows"),
    [([32, 64], [[8, 16], [4, 4]]), ([22, 31], [[2, 31], [11, 1]]), ([17, 31], [[1, 31], [17, 1]])],
)
def test_split_average_pools(kernel, windows):
    def model(more):
        return graph("float[1, 2, 45, 130] x", f"y = AveragePool<kernel_shape = {kernel}, {more}>(x)")

    pools = check(model(f"strides = {kernel}"), "split_average_pools", "AveragePool " * 2).nodes()
    assert [list(pool.attributes["kernel_shape"]) for pool in pools] == windows
    check_left_alone(model("strides = [8, 8]"), "split_average_pools", "overlap")
    check_left_alone(model(f"strides = {kernel}, ceil_mode = 1"), "split_average_pools", "past the edge")


@pytest.mark.parametrize("opset", OPSETS)
def test_split_qkv(opset):
    body = """p = MatMul(x, w) a = Sub(b, p) r = Reshape(a, s) t = Transpose<perm = [2, 0, 3, 1, 4]>(r)
              v = Gather(t, two) q = Gather(t, zero) k = Gather(t, one)
              kt = Transpose<perm = [0, 1, 3, 2]>(k) scores = MatMul(q, kt) y = MatMul(scores, v)"""

    def model(*shape):
        indices = {"zero": np.int64(0), "one": np.int64(1), "two": np.int64(-1)}
        weights = {"w": random(4, 24), "b": random(24), "s": ints(*shape)}
        return graph("float[n, 6, 4] x", body, opset=opset, **indices, **weights)

    check(model(0, 6, 3, 2, 4), "split_qkv", "MatMul Sub Reshape Transpose " * 3 + "MatMul MatMul")
    check_left_alone(model(0, 12, 3, 2, 2), "split_qkv", "not blocks")


ATTENTION = """rows = Reshape(x, flat) joint = Gemm(rows, w, b) shaped = Reshape(joint, wide)
    q, k, v = Split<axis = 2>(shaped)
    q1 = Reshape(q, heads) q2 = Transpose<perm = [0, 2, 1, 3]>(q1)
    k1 = Reshape(k, heads) k2 = Transpose<perm = [0, 2, 3, 1]>(k1)
    v1 = Reshape(v, heads) v2 = Transpose<perm = [0, 2, 1, 3]>(v1)
    scores = MatMul(q2, k2) scaled = Div(scores, root) masked = Sub(scaled, mask)
    weights = Softmax<axis = 3>(masked) mixed = MatMul(weights, v2)
    c = Transpose<perm = [0, 2, 1, 3]>(mixed) c1 = Reshape(c, flat) o = Gemm<transB = 1>(c1, u, d)
    o1 = Reshape(o, tokens) sum = Add(o1, x) mean = ReduceMean<axes = [-1]>(sum) y = Sub(sum, mean)"""


def test_plain_attention():
    shapes = {"flat": ints(6, 8), "wide": ints(2, 3, 24), "heads": ints(2, 3, 2, 4), "tokens": ints(2, 3, 8)}
    weights = {"w": random(8, 24), "b": random(24), "u": random(8, 8), "d": random(8), "mask": random(3, 3)}
    model = graph("float[2, 3, 8] x", ATTENTION, opset=11, root=f32(2), **shapes, **weights)
    branches = "Reshape " + "MatMul Add Reshape Transpose " * 3 + "Transpose "
    rest = "MatMul Mul Expand Add Softmax MatMul Transpose Reshape MatMul Add Add ReduceMean Sub Reshape"
    rewritten = check(model, "plain_attention flatten_rows", f"{branches}{rest} Reshape")
    assert rewritten.nodes("Expand")[0].output.shape == (2, 1, 3, 3)
    assert rewritten.nodes("ReduceMean")[0].output.shape == (6, 1)
    no_softmax = graph("float[1, 2, 3, 3] x", "s = MatMul(x, x) y = Div(s, root)", root=f32(2))
    check_left_alone(no_softmax, "plain_attention")


def test_flatten_rows():
    body = "n = LayerNormalization(x, b) p = MatMul(n, w) a = Add(p, b) y = Add(a, positions)"
    weights = {"w": random(4, 4), "b": random(4), "positions": random(3, 4)}
    operators = "Reshape LayerNormalization MatMul Add Reshape Add"
    check(graph("float[2, 3, 4] x", body, **weights), "flatten_rows", operators)
    check_left_alone(graph("float[n, 3, 4] x", body, **weights), "flatten_rows")


def test_they_reach_into_bodies():
    branch = "g () => (float[2, 2] {0}) {{ {0}1 = Slice(x, i0, i2) {0} = Slice({0}1, i1, i3, i1) }}"
    body = f"y = If<then_branch = {branch.format('t')}, else_branch = {branch.format('e')}>(c)"
    check(graph("float[4, 4] x, bool c", body, **ONE), "merge_slices", "If Slice Slice")
