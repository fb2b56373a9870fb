"""`optimize` with a target writes ONNX's Attention or CANN's FlashAttentionSoftmaxFp32."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from rewrite_harness import f32, graph, ints, seeded_feeds

import tensorgraft as tg
from harness import assert_close, check_model, random, run, run_onnxruntime
from tensorgraft import _native

OPERATORS = {"onnx23": "Attention", "ascend": "FlashAttentionSoftmaxFp32"}
each_target = pytest.mark.parametrize("target", OPERATORS)
NUMBERS = {"c": f32(80**-0.5), "zero": f32(0), "lowest": np.finfo(f32).min, "minus_inf": f32(-np.inf)}
TAIL = "w = Softmax<axis=-1>(a) y = MatMul(w, v)"
ZEROING_TAIL = "w = Softmax(a) n = IsNaN(w) z = Where(n, zero, w) y = MatMul(z, v)"


def run_onnx_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def written(model, target, feeds, expected=None, peer=run_onnxruntime, **options):
    """Checks the saved result here and, where its operators are standard, in ONNX's own tools."""
    expected = run_onnxruntime(model, feeds) if expected is None else expected
    optimized = tg.load(model)
    report = tg.optimize(optimized, target=target, trust_dimensions=True, **options)
    saved = onnx.load_from_string(optimized.to_bytes())
    check_model(saved, feeds, tuple(expected))
    if target == "onnx23":
        assert saved.opset_import[0].version == 23
        for output, array in zip(saved.graph.output, expected):
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * array.ndim))
        onnx.checker.check_model(saved, full_check=True)
        assert_close(peer(saved, feeds), expected, label="peer")
    else:
        assert saved.opset_import[0] == model.opset_import[0]
    return report, saved


@each_target
@pytest.mark.parametrize("opset", [12, 17])
@pytest.mark.parametrize(
    ("leading", "mask"),
    [("", "t"), ("b,", "b,1,t"), ("b,", "s,t"), ("b,2,", "b,1,1,t"), ("b,2,", "2,s,t"), ("b,2,", "s,1")],
)
def test_ranks_and_masks(target, opset, leading, mask):
    inputs = f"float[{leading}s,8] q, float[{leading}8,t] kt, float[{leading}t,8] v, float[{mask}] m"
    model = graph(inputs, f"p = MatMul(q, kt) d = Mul(p, c) a = Add(d, m) {TAIL}", opset=opset, **NUMBERS)
    report, _ = written(model, target, seeded_feeds(model, s=5, t=7))
    assert report.after[OPERATORS[target]] == 1
    assert not {"MatMul", "Softmax"} & report.after.keys()


@each_target
@pytest.mark.parametrize("batch", ["b", "2"])
def test_the_sam_rewrite_with_heads_of_80(target, batch):
    inputs = "float[B,6,80] q, float[B,6,80] k, float[B,6,80] v, float[B,2,3,2,1] h, float[B,2,3,1,3] u"
    body = f"""qs = Mul(q, c) kt = Transpose<perm=[0,2,1]>(k) p = MatMul(qs, kt)
        g = Reshape(p, grid) i = Add(g, h) j = Add(i, u) a = Reshape(j, flat) {TAIL}"""
    shapes = {"flat": ints(-1, 6, 6), "grid": ints(-1, 2, 3, 2, 3)}
    model = graph(inputs.replace("B", batch), body, opset=14, **shapes, **NUMBERS)
    report, saved = written(model, target, seeded_feeds(model))
    assert not {"MatMul", "Softmax", "Mul", "Expand", "Where"} & report.after.keys()
    assert "Add" not in _native._rewrite(saved)["operators"], "the bias is factored again when it runs"
    if target == "ascend":
        (node,) = tg.load(saved).nodes(OPERATORS[target])
        assert dict(node.attributes) == {"embedSize": 80, "tor": NUMBERS["c"]}
        assert [value.name for value in node.inputs[:3]] == ["q", "k", "v"]
        assert [(value.dtype, value.shape) for value in node.inputs[3:5]] == [(np.int32, (1,))] * 2
        assert node.inputs[5].shape[1:] == (1, 6, 6)


@each_target
@pytest.mark.parametrize(
    ("body", "row"),
    [
        (f"a = Where(keep, p, minus_inf) {TAIL}", [np.nan, np.nan]),
        (f"a = Where(keep, p, lowest) {TAIL}", [2, 3]),
        (
            f"a = Where(keep, p, minus_inf) {ZEROING_TAIL}",
            [0, 0],
        ),
        ("y = Attention(q, q, v, keep)", [0, 0]),
    ],
)
def test_a_wholly_masked_row_keeps_its_meaning(target, body, row):
    inputs = "float[1,1,2,2] q, float[1,1,2,2] v, bool[2,2] keep"
    model = graph(inputs, f"p = MatMul(q, q) {body}", opset=23, **NUMBERS)
    keep = np.array([[1, 0], [0, 0]], bool)
    feeds = {"q": np.zeros((1, 1, 2, 2), f32), "v": f32([[[[1, 2], [3, 4]]]]), "keep": keep}
    # Against the specification, ONNX Runtime's Attention takes a row of the lowest float as wholly masked.
    peer = run_onnx_reference if "lowest" in body else run_onnxruntime
    report, _ = written(model, target, feeds, [f32([[[[1, 2], row]]])], peer)
    assert report.after[OPERATORS[target]] == 1


def test_no_keys_give_zeros():
    inputs = "float[1,2,3,4] q, float[1,2,4,t] kt, float[1,2,t,4] v, float[1,1,3,t] mask"
    model = tg.load(graph(inputs, f"p = MatMul(q, kt) a = Add(p, mask) {TAIL}"))
    report = tg.optimize(model, target="onnx23", trust_dimensions=True)
    assert report.after["Attention"] == 1
    feeds = {
        "q": random(1, 2, 3, 4),
        "kt": random(1, 2, 4, 0),
        "v": random(1, 2, 0, 4),
        "mask": random(1, 1, 3, 0),
    }
    for engine in ["reference", "tuned"]:
        assert_close(run(model, feeds, engine), [np.zeros((1, 2, 3, 4), f32)])


def test_one_operator_becomes_the_other():
    inputs = "float[b,4,s,8] q, float[b,2,s,8] k, float[b,2,s,8] v"
    model = graph(inputs, "y = Attention<is_causal=1>(q, k, v)", opset=23)
    feeds = seeded_feeds(model, s=5)
    report, ascend = written(model, "ascend", feeds)
    assert "Attention" not in report.after
    report, _ = written(ascend, "onnx23", feeds, run_onnxruntime(model, feeds))
    assert "FlashAttentionSoftmaxFp32" not in report.after


@pytest.mark.parametrize(
    ("target", "values", "scores", "reason"),
    [
        ("onnx23", "1,7,8", "a = MatMul(q, kt)", "may be broadcast"),
        ("ascend", "2,7,4", "a = MatMul(q, kt)", "one fixed head size"),
        ("ascend", "2,7,8", "p = MatMul(q, kt) a = Tanh(p)", "capped"),
    ],
)
def test_what_the_operator_cannot_say_stays_plain(target, values, scores, reason):
    model = graph(f"float[2,5,8] q, float[2,8,7] kt, float[{values}] v", f"{scores} {TAIL}")
    report, _ = written(model, target, seeded_feeds(model))
    assert report.after["Softmax"] == 1
    assert any(name == "write_attention" and reason in text for name, _, text in report.near_misses)
    report, _ = written(model, target, seeded_feeds(model), fuse=True)
    assert report.after == {"tensorgraft.FusedAttention": 1}


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = Softmax(x)"),
        (12, "y = LogSoftmax<axis=3>(x)"),
        (11, "u = Unsqueeze<axes=[0]>(x) r = ReduceSum<axes=[2]>(u) y = Squeeze<axes=[2]>(r)"),
        (17, "r = ReduceMean<axes=[1]>(x) s = ReduceMax(x) y = Add(r, s)"),
        (11, "a, b = Split<axis=2, split=[1,3]>(x) c, d = Split<axis=3>(b) y = Sub(c, d)"),
        (11, "y = Dropout<ratio=0.25>(x)"),
        (11, "y = Resize(x, empty, empty, sizes)"),
        (11, "y = RoiAlign<output_height=2, output_width=2>(x, boxes, first)"),
        (16, 'y = GridSample<mode="bicubic">(x, grid)'),
        (17, "y = DFT(x)"),
    ],
)
def test_older_nodes_keep_their_meaning_under_opset_23(opset, body):
    constants = {"empty": f32([]), "sizes": ints(1, 3, 8, 4), "boxes": f32([[0, 0, 1, 3]]), "first": ints(0)}
    model = graph("float[1,3,4,2] x", body, opset=opset, grid=random(1, 2, 2, 2), **constants)
    # ONNX Runtime has no RoiAlign for opsets from 22 on.
    written(
        model, "onnx23", seeded_feeds(model), peer=run_onnx_reference if "Roi" in body else run_onnxruntime
    )


def test_a_model_too_old_to_raise_is_left_as_it_was():
    model = tg.load(graph("float[2] x", "y = Clip<min=0.0>(x)", opset=6))
    with pytest.raises(tg.Error, match="cannot raise this Clip from opset 6 to 23"):
        tg.optimize(model, target="onnx23")
    assert_close(run(model, {"x": f32([-1, 1])}), [f32([0, 1])])
