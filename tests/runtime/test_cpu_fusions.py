"""The CPU's own fusions show in a Session's report, say why they did not fire, and can be switched off."""

import re

import numpy as np
import pytest
from onnx import helper

import tensorgraft as tg
from harness import assert_close, make_model, parse_model, random, run_onnxruntime

WEIGHTS = {"w": random(16, 16), "u": random(16, 16, seed=1), "s": random(16), "p": random(16, 16, 1, 1)}
WEIGHTS["d"] = random(16, 1, 3, 3)
WEIGHTS |= {"widen": random(32, 16, 1, 1), "narrow": random(16, 32, 1, 1)}
DEPTHWISE = "Conv<group=16, pads=[1,1,1,1]>"
# The pass; a graph on which it fires; and one on which it nearly does, with the reason.
CASES = [
    (
        "elementwise_chain",
        "a = Neg(x) y = Abs(a) z = Identity(x)",
        "z = Neg(x) y = Abs(z)",
        "'z' is also an output",
    ),
    (
        "separable_block",
        f"a = Conv(x, p) b = {DEPTHWISE}(a, d) y = Conv(b, p) z = Identity(x)",
        f"z = {DEPTHWISE}(x, d) y = Conv(z, p)",
        "'z' is also an output",
    ),
    (
        "pointwise_block",
        "a = Conv(x, widen) y = Conv(a, narrow) z = Identity(x)",
        "z = Conv(x, widen) y = Conv(z, narrow)",
        "'z' is also an output",
    ),
    (
        "activated_transpose",
        "a = ConvTranspose(x, p) y = Relu(a) z = Identity(x)",
        "z = ConvTranspose(x, p) y = Relu(z)",
        "'z' is also an output",
    ),
    (
        "sibling_layers",
        "y = MatMul(x, w) z = MatMul(x, u)",
        "y = MatMul(x, w) a = MatMul(x, u) z = Add(a, x)",
        "has a residual",
    ),
    (
        "normed_layer",
        "z = MatMul(x, w) y = LayerNormalization(z, s)",
        "z = MatMul(x, w) y = LayerNormalization<axis=2>(z, w)",
        "not a plain norm of the last axis",
    ),
    (
        "activated_norm",
        "a = InstanceNormalization(x, s, s) y = Relu(a) z = Identity(x)",
        "z = InstanceNormalization(x, s, s) y = Relu(z)",
        "'z' is also an output",
    ),
]
FEEDS = {"x": random(1, 16, 16, 16)}


def session_for(body, **options):
    model = parse_model(f"g (float[1,16,16,16] x) => (y, z) {{ {body} }}", **WEIGHTS)
    session = tg.Session(model, **options)
    assert_close(list(session.run(FEEDS).values()), run_onnxruntime(model, FEEDS), 1e-4, 1e-4)
    return session


def step_count(session):
    return sum(step.type != "(binding)" for step in session.profile(FEEDS).steps)


@pytest.mark.parametrize(("name", "fires", "misses", "reason"), CASES)
def test_a_fusion(name, fires, misses, reason):
    fused, apart = session_for(fires), session_for(fires, skip=[name])
    assert fused.report.fired[name] == 1
    assert name not in apart.report.fired
    assert step_count(fused) < step_count(apart)
    report = session_for(misses).report
    assert name not in report.fired
    assert re.search(f"{name} at .*{reason}", str(report))


def test_any_pass_can_be_skipped_and_a_misspelt_one_is_named():
    assert "dense" not in session_for("y = MatMul(x, w) z = Neg(x)", skip=["dense"]).report.fired
    with pytest.raises(tg.InvalidArgumentError, match="no pass 'sibling_layer'.*'sibling_layers'"):
        session_for(CASES[2][1], skip=["sibling_layer"])


def test_an_error_names_the_member_of_a_group():
    text = "g (float[a] x, float[b] v) => (y) { [sum] s = Add(x, v) [last] y = Neg(s) }"
    with pytest.raises(tg.Error, match="^sum: "):
        tg.Session(parse_model(text)).run({"x": random(2), "v": random(3)})


def test_a_file_cannot_bring_a_group():
    body = helper.make_graph([], "", [], [])
    node = helper.make_node(
        "Group", ["x"], ["y"], domain="tensorgraft.engine", backend="cpu", lead="", **{"": body}
    )
    model = make_model([node], {"x": np.float32([1])}, ["y"], domains={"tensorgraft.engine": 1})
    with pytest.raises(tg.Error, match="not supported: .*Group"):
        tg.Session(model)
