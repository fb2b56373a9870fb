"""What `optimize` writes must pass ONNX's checker and give the same results in ONNX Runtime."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from rewrite_harness import f32, graph, ints, seeded_feeds

import tensorgraft as tg
from harness import assert_close, random, run, run_onnxruntime

GELU = "a = Div(p, root) b = Erf(a) c = Add(b, one) d = Mul(p, c) y = Mul(d, half)"
NUMBERS = {"root": f32(2**0.5), "one": f32(1), "half": f32(0.5)}


def check_saved(model, operators, feeds=None, **options):
    """`operators` lists what the file must hold, in any order."""
    feeds = seeded_feeds(model) if feeds is None else feeds
    optimized = tg.load(model)
    report = tg.optimize(optimized, **options)
    saved = onnx.load_from_string(optimized.to_bytes())
    assert report.after == dict(Counter(operators.split())), optimized.text()
    assert list(saved.graph.input) == list(model.graph.input)
    assert [output.name for output in saved.graph.output] == [output.name for output in model.graph.output]
    assert saved.opset_import[0] == model.opset_import[0]
    expected = run_onnxruntime(model, feeds)
    for output, array in zip(saved.graph.output, expected):
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * array.ndim))
    onnx.checker.check_model(saved, full_check=True)
    assert_close(run_onnxruntime(saved, feeds), expected, label="ONNX Runtime")
    for engine in ("reference", "tuned"):
        assert_close(run(saved, feeds, engine), expected, label=engine)
    return report, saved


def test_an_operator_is_written_only_where_the_opset_has_it():
    check_saved(graph("float[n] p", GELU, opset=20, **NUMBERS), "Gelu")
    report, _ = check_saved(graph("float[n] p", GELU, opset=17, **NUMBERS), "Div Erf Add Mul Mul")
    assert report.near_misses == [
        ("gelu", "Mul(y)", "Gelu needs opset 20, and the model's is 17; raise-opset lifts it")
    ]
    assert "gelu at Mul(y): Gelu needs opset 20" in str(report)


@pytest.mark.parametrize(
    ("opset", "left"), [(17, "LayerNormalization"), (13, "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul")]
)
def test_a_layer_norm_needs_no_rms_norm(opset, left):
    body = """m = ReduceMean<axes=[-1]>(x) c = Sub(x, m) s = Mul(c, c) v = ReduceMean<axes=[-1]>(s)
        e = Add(v, epsilon) r = Sqrt(e) u = Div(c, r) y = Mul(u, scale)"""
    check_saved(graph("float[n,6] x", body, opset=opset, epsilon=f32(1e-5), scale=random(6)), left)


@pytest.mark.parametrize(("opset", "left"), [(9, "Shape Gather Concat"), (15, "Shape Concat")])
def test_a_part_of_a_shape_is_read_as_the_opset_allows(opset, left):
    body = "t = MatMul(x, w) y = Shape(t)"
    check_saved(graph("float[n,m,4] x", body, opset=opset, w=random(4, 5)), left)


def test_equal_dimension_names_are_trusted_only_on_request():
    model = graph("float[seq] a, float[seq] b", "y = Shape(b) z = Shape(a)", "y, z")
    check_saved(model, "Shape Shape", {"a": random(2), "b": random(3)})
    check_saved(model, "Shape Identity", trust_dimensions=True)


def test_an_initializer_that_can_be_fed_is_not_folded():
    model = graph("float[2] x, float[2] w, float[1] unused", "v = Neg(w) y = Add(x, v)", w=random(2))
    _, saved = check_saved(model, "Neg Add")
    assert [weight.name for weight in saved.graph.initializer] == ["w"]


def test_outputs_that_become_inputs_or_constants_keep_their_names():
    model = graph("float[2] x", "y = Identity(x) z = Neg(w) u = Abs(x) v = Abs(x)", "y, z, u, v", w=random(2))
    check_saved(model, "Identity Abs Identity")


def test_bodies_are_optimised():
    body = """y = Loop(trips, "", x) <body = step (int64 i, bool go, float[2] s) => (bool on, float[2] next) {
        on = Identity(go) k = Neg(w) t = Mul(s, one) next = Add(t, k) }>"""
    model = graph("float[2] x", body, opset=11, trips=np.int64(3), w=random(2), one=f32(1))
    check_saved(model, "Loop Identity Add")


def test_a_model_of_ir_3_can_take_new_constants():
    model = graph("float[2] x", "k = Constant<value = float[2] {1, 2}>() y = Add(x, k)", opset=8)
    model.ir_version = 3
    assert check_saved(model, "Add")[1].ir_version == 4


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("v = DequantizeLinear(quantised, half) y = MatMul(x, v)", "DequantizeLinear MatMul"),
        ("v = Cast<to = 1>(narrow) y = MatMul(x, v)", "Cast MatMul"),
        ("v = Expand(half, wide) y = MatMul(x, v)", "Expand MatMul"),
        ("v = Transpose(tied) t = MatMul(x, tied) y = MatMul(t, v)", "Transpose MatMul MatMul"),
        ("u = Neg(tied) v = Neg(u) y = MatMul(x, v)", "MatMul"),
    ],
)
def test_folding_does_not_enlarge_the_file(body, left):
    constants = {
        "quantised": np.ones((4, 512), np.int8),
        "narrow": random(4, 512, dtype=np.float16),
        "tied": random(4, 70_000) / 300,
    }
    check_saved(graph("float[1,4] x", body, half=f32(0.5), wide=ints(4, 70_000), **constants), left)


def test_a_linear_layer_becomes_a_gemm_where_that_saves_a_node():
    constants = {"w": random(4, 6), "v": random(4, 6, seed=1), "b": random(6), "heads": ints(1, 5, 2, 3)}
    layer = "p = MatMul(x, w) y = Add(b, p)"
    check_saved(graph("float[n,4] x", layer, opset=9, **constants), "Gemm")
    check_saved(graph("float[n,5,4] x", layer, **constants), "MatMul Add")
    split = f"{layer} q = Reshape(y, heads) t = MatMul(x, v) u = Add(t, b) k = Reshape(u, heads)"
    check_saved(graph("float[1,5,4] x", split, "q, k", **constants), "Reshape Gemm Reshape Gemm Reshape")


def test_local_functions_are_inlined():
    model = graph("float[2] x", "y = local.Twice(x)")
    model.opset_import.append(helper.make_opsetid("local", 1))
    text = '<domain: "local", opset_import: ["" : 18]> Twice (a) => (b) { t = Identity(a) b = Add(t, a) }'
    model.functions.append(onnx.parser.parse_function(text))
    _, saved = check_saved(model, "Add")
    assert not saved.functions
    assert "local" not in [opset.domain for opset in saved.opset_import]
    check_saved(model, "local.Twice", skip=["inline_functions"])


@pytest.mark.parametrize("opset", [9, 11, 13, 17, 24])
@pytest.mark.parametrize(
    "tail",
    [
        GELU,
        "s = Sigmoid(p) y = Mul(p, s)",
        "s = HardSigmoid<alpha = 0.16666667>(p) y = Mul(s, p)",
        "y = Add(p, x)",
        "y = Clip(p)",
    ],
)
def test_fused_operators_run_by_their_functions(opset, tail):
    body = f"m = MatMul(x, w) p = Add(m, bias) {tail}"
    model = graph("float[n,4] x", body, opset=opset, w=random(4, 4), bias=random(4), **NUMBERS)
    check_saved(model, "tensorgraft.Dense", fuse=True)


@pytest.mark.parametrize("opset", [9, 12, 18])
def test_fused_attention_runs_by_its_function(opset):
    body = "s = MatMul(q, kt) h = Mul(s, half) p = Softmax<axis = 2>(h) y = MatMul(p, v)"
    model = graph("float[2,3,8] q, float[2,8,5] kt, float[2,5,4] v", body, opset=opset, **NUMBERS)
    check_saved(model, "tensorgraft.FusedAttention", fuse=True)


def test_nodes_that_expand_alike_share_a_function():
    body = """a = Conv<pads = [1, 1]>(x, w) b = Relu(a) c = Conv<pads = [1, 1]>(b, v) d = Relu(c)
        e = Conv<pads = [1, 1]>(d, w) y = Add(e, x)"""
    model = graph("float[1,2,5] x", body, w=random(2, 2, 3), v=random(2, 2, 3, seed=1))
    _, saved = check_saved(model, "tensorgraft.FusedConv " * 3, fuse=True)
    assert [node.overload for node in saved.graph.node] == ["1", "1", "2"]
    assert [(function.name, function.overload) for function in saved.functions] == [
        ("FusedConv", "1"),
        ("FusedConv", "2"),
    ]
    assert (saved.opset_import[-1].domain, saved.opset_import[-1].version) == ("tensorgraft", 1)
    report, again = check_saved(saved, "tensorgraft.FusedConv " * 3)
    assert (report.fired, list(again.functions)) == ({}, list(saved.functions))


def test_an_activation_that_nothing_takes_in_is_spelled_out_again():
    check_saved(graph("float[n] p", GELU, opset=13, **NUMBERS), "Div Erf Add Mul Mul", fuse=True)


def test_passes_can_be_listed_skipped_and_run_alone():
    model = graph("float[n] x", f"p = Identity(x) {GELU}", opset=20, **NUMBERS)
    assert check_saved(model, "Gelu")[0].fired == {"no_ops": 1, "gelu": 1}
    check_saved(model, "Identity Gelu", only=["gelu"])
    check_saved(model, "Div Erf Add Mul Mul", skip=["gelu"])
    assert {"dense", "attention"} <= set(tg.optimize_passes(fuse=True)) - set(tg.optimize_passes())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": ["gelo"]}, "no pass 'gelo'.*'gelu'"),
        ({"only": "gelu"}, "list of names"),
        ({"only": []}, "at least one"),
        ({"target": "gpu"}, "no target 'gpu'"),
    ],
)
def test_bad_options_change_nothing(options, message):
    loaded = tg.load(graph("float[n] x", "t = Identity(x) y = Neg(t)"))
    before = loaded.to_bytes()
    with pytest.raises(tg.InvalidArgumentError, match=message):
        tg.optimize(loaded, **options)
    assert loaded.to_bytes() == before


def test_every_pass_for_files_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "rewrites.md").read_text()
    assert [name for name in tg.optimize_passes() if f"| `{name}`" not in page] == []
