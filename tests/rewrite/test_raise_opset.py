import onnx
import pytest

import tensorgraft as tg
from harness import assert_close, random, run, run_onnxruntime
from programs import command, command_error, write_model
from rewrite.rewrite_harness import f32, graph, ints, seeded_feeds

CONSTANTS = {
    "twice": f32([1, 1, 2, 1.5]),
    "half": f32([1, 1, 0.5, 0.75]),
    "both": f32([1, 1, 0.5, 2]),
    "places": ints(1, 0).reshape(1, 1, 2, 1),
    "updates": random(1, 1, 2, 1),
    "labels": ints(2, -1, 0),
    "depth": ints(3),
    "marks": f32([0, 1]),
    "channels": f32([1, 2, 3]),
    "yes": True,
}
CASES = [
    (7, "y = Clip<min=-0.5>(x)"),
    (9, "y = Clip<min=-0.5, max=0.25>(x)"),
    (7, "y = Pad<pads=[0,0,1,0,0,0,2,1], value=3.0>(x)"),
    (9, 'y = Pad<pads=[0,0,1,0,0,0,2,1], mode="edge">(x)'),
    (9, "y = Slice<starts=[1,0], ends=[3,-1], axes=[2,3]>(x)"),
    (8, "y, at = TopK<k=2, axis=2>(x)"),
    (7, "y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)"),
    (9, "y = Upsample(x, twice)"),
    (9, 'y = Upsample<mode="linear">(x, twice)'),
    (10, "y = Resize(x, half)"),
    (10, 'y = Resize<mode="linear">(x, both)'),
    (9, "y = Scatter<axis=2>(x, places, updates)"),
    (9, "y = OneHot(labels, depth, marks)"),
    (7, "y = BatchNormalization<spatial=1>(x, channels, channels, channels, channels)"),
    (7, "y = Dropout<ratio=0.25>(x)"),
    (9, "y = Softmax(x)"),
    (
        9,
        "u = Unsqueeze<axes=[0]>(x) s = ReduceSum<axes=[2]>(u) "
        "m = ReduceMax<axes=[3]>(s) y = Squeeze<axes=[2]>(m)",
    ),
    (9, "a, b = Split<axis=2, split=[1,3]>(x) c, d = Split<axis=3>(b) y = Sub(c, d)"),
    (
        9,
        "y = If(yes) <then_branch = a () => (p) { p = Clip<min=0.0>(x) }, "
        "else_branch = b () => (q) { q = Neg(x) }>",
    ),
]


def model_of(opset, body):
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    return graph("float[1,3,4,4] x", body, opset=opset, **used)


@pytest.mark.parametrize(("opset", "body"), CASES)
def test_nodes_keep_their_meaning_under_every_later_opset(opset, body):
    model = model_of(opset, body)
    feeds = seeded_feeds(model)
    # ONNX Runtime lets an old OneHot count from the back, which its specification does not.
    expected = [f32([[0, 0, 1], [0, 0, 0], [1, 0, 0]])] if "OneHot" in body else run_onnxruntime(model, feeds)
    for version in (10, 11, 12, 13, 14, 17, 18, 21, 24):
        raised = tg.load(model)
        assert tg.raise_opset(raised, version) == opset
        saved = onnx.load_from_string(raised.to_bytes())
        assert saved.opset_import[0].version == version
        assert_close(run(saved, feeds), expected)
        if "OneHot" not in body or version > 10:
            assert_close(run_onnxruntime(saved, feeds), expected)


@pytest.mark.parametrize(
    ("opset", "body", "version", "message"),
    [
        (6, "y = Relu(x)", 13, "cannot raise this Relu from opset 6 to 13"),
        (10, "a = Clip<min=0.0>(x) y = Resize(a, both)", 13, "Resize.* only to enlarge, or only to shrink"),
        (13, "y = Relu(x)", 11, "has opset 13, which cannot be lowered to 11"),
        (13, "y = Relu(x)", 99, "there is no opset 99"),
    ],
)
def test_what_cannot_be_raised_is_left_as_it_was(opset, body, version, message):
    model = tg.load(model_of(opset, body))
    before = onnx.load_from_string(model.to_bytes())
    with pytest.raises(tg.Error, match=message):
        tg.raise_opset(model, version)
    after = onnx.load_from_string(model.to_bytes())
    assert (after.graph.node, after.opset_import) == (before.graph.node, before.opset_import)


def test_fused_operators_are_defined_again():
    model = graph(
        "float[2,4] x", "a = MatMul(x, w) b = Add(a, c) y = Relu(b)", opset=13, w=random(4, 3), c=random(3)
    )
    fused = tg.load(model)
    tg.optimize(fused, fuse=True)
    tg.raise_opset(fused, 21)
    saved = onnx.load_from_string(fused.to_bytes())
    assert [function.opset_import[0].version for function in saved.functions] == [21]
    assert_close(run_onnxruntime(saved, seeded_feeds(model)), run_onnxruntime(model, seeded_feeds(model)))


def test_the_command(tmp_path):
    path = write_model(tmp_path, model_of(9, "y = Softmax(x)"))
    assert "from 9 to 17" in command("raise-opset", path, "-o", tmp_path / "new.onnx", "--to", 17)
    assert tg.compare(path, tmp_path / "new.onnx")
    assert "cannot be lowered" in command_error("raise-opset", path, "-o", tmp_path / "old.onnx", "--to", 8)
    assert not (tmp_path / "old.onnx").exists()
