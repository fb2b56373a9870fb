"""precision="bf16". The instructions are chosen once for a process, so each choice runs in one of its own."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from harness import assert_close, parse_model, random, run_onnxruntime

FLAGS = Path("/proc/cpuinfo").read_text().split()
RUN = """import sys, numpy as np, tensorgraft as tg
session = tg.Session("model.onnx", precision=sys.argv[1])
np.savez("outputs.npz", **session.run(dict(np.load("inputs.npz"))))"""
WEIGHTS = {
    "w": (70, 12),
    "sibling": (12, 70),
    "other_sibling": (12, 70),
    "up": (12, 70),
    "filters": (66, 6, 3, 2),
    "points": (5, 6, 1, 1),
    "wide": (4, 6, 2, 2),
    "odd_weight": (5, 4),
}
FEEDS = {"x": random(9, 12), "image": random(2, 6, 7, 8), "odd": random(3, 5)}


def rounded(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def layers(narrow=lambda weight: weight):
    return parse_model(
        """g (float[9,12] x, float[b,6,7,8] image, float[3,5] odd) =>
        (dense, gated, conv, strided, dilated, uneven) {
            product = Gemm<transB=1, alpha=0.5>(x, w, bias)
            total = Add(product, residual)
            dense = Tanh(total)
            first = MatMul(x, sibling)
            second = MatMul(x, other_sibling)
            gate = Max(first, second)
            raised = MatMul(x, up)
            gated = Mul(gate, raised)
            convolved = Conv<pads=[1,0,2,1]>(image, filters, filter_bias)
            conv = Relu(convolved)
            strided = Conv<strides=[2,2]>(image, points)
            dilated = Conv<dilations=[2,3]>(image, wide)
            uneven = MatMul(odd, odd_weight)
        }""",
        bias=random(70),
        residual=random(9, 70),
        filter_bias=random(66),
        **{name: narrow(random(*shape)) for name, shape in WEIGHTS.items()},
    )


def run_under(folder, simd, model, feeds, precision="bf16"):
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **feeds)
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"TENSORGRAFT_SIMD": simd, "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", RUN, precision], cwd=folder, env=environment, check=True)
    return list(np.load(folder / "outputs.npz").values())


@pytest.fixture(
    params=[("avx512_emulated_bf16", "avx512_vnni"), ("avx512_bf16", "avx512_bf16"), ("", "amx_bf16")]
)
def run_narrow(request, tmp_path):
    simd, flag = request.param
    if flag not in FLAGS:
        pytest.skip(f"the CPU has no {flag}")
    return functools.partial(run_under, tmp_path, simd)


def test_operands_are_rounded_and_sums_are_not(run_narrow):
    feeds = {name: rounded(values) for name, values in FEEDS.items()}
    assert_close(run_narrow(layers(), FEEDS), run_onnxruntime(layers(rounded), feeds))


@pytest.mark.parametrize(
    ("simd", "precision"), [("avx512", "bf16"), ("avx512_emulated_bf16", "f32"), ("", "f32")]
)
def test_float32_unless_asked_for_and_faster(tmp_path, simd, precision):
    assert_close(run_under(tmp_path, simd, layers(), FEEDS, precision), run_onnxruntime(layers(), FEEDS))


def whole(*shape, most=1):
    """Sums of these are exact in float32, in any order, and too long for bfloat16."""
    return np.random.default_rng(0).integers(-most, most + 1, shape).astype(np.float32)


def with_rounding(model):
    """The model with the rounding of each product's input written out."""
    nodes = []
    for node in model.graph.node:
        if node.op_type in ("MatMul", "Conv"):
            name = node.output[0]
            nodes.append(
                onnx.helper.make_node("Cast", node.input[:1], [f"{name}_16"], to=onnx.TensorProto.BFLOAT16)
            )
            nodes.append(
                onnx.helper.make_node("Cast", [f"{name}_16"], [f"{name}_32"], to=onnx.TensorProto.FLOAT)
            )
            node.input[0] = f"{name}_32"
        nodes.append(node)
    graph = onnx.helper.make_graph(nodes, "g", model.graph.input, model.graph.output, model.graph.initializer)
    model.graph.CopyFrom(graph)
    return model


def chained_layers():
    return parse_model(
        """g (float[n,32] x, float[1,32,9,14] image)
            => (chain, skip, shown, after_shown, turned, right, late, block) {
            hidden = MatMul(x, w)
            active = Relu(hidden)
            chain = MatMul(active, w)
            both = MatMul(x, v)
            inner = MatMul(both, w)
            skip = Add(inner, both)
            shown = MatMul(x, u)
            after_shown = MatMul(shown, w)
            wide = MatMul(x, doubled)
            left_half, right_half = Split<axis=1, num_outputs=2>(wide)
            cube = Reshape(left_half, cube_shape)
            swapped = Transpose<perm=[0,2,1]>(cube)
            turned = MatMul(swapped, short)
            right = MatMul(right_half, v)
            early = MatMul(x, t)
            positions = NonZero(x)
            count = Shape<start=1>(positions)
            some = Slice(early, zero, count)
            late = MatMul(some, w)
            stem = Conv(image, points)
            squeezed = Conv(stem, points)
            spread = Conv<pads=[1,1,1,1]>(squeezed, filters)
            restored = Conv(spread, sparse)
            block = Add(restored, stem)
        }""",
        **dict(zip("wvut", whole(4, 32, 32))),
        doubled=whole(32, 64),
        short=whole(4, 3),
        cube_shape=np.array([-1, 4, 8]),
        zero=np.array([0]),
        points=whole(32, 32, 1, 1),
        filters=whole(32, 32, 3, 3),
        sparse=np.eye(32, dtype=np.float32).reshape(32, 32, 1, 1),
    )


@pytest.mark.parametrize("rows", [0, 5, 70])
def test_only_what_every_reader_rounds_is_stored_rounded(run_narrow, rows):
    feeds = {"x": whole(rows, 32, most=200), "image": whole(1, 32, 9, 14, most=200)}
    expected = run_onnxruntime(with_rounding(chained_layers()), feeds)
    assert_close(run_narrow(chained_layers(), feeds), expected, rtol=0, atol=0)


def test_a_norm_gives_a_product_what_it_would_give_the_user(run_narrow):
    def model(outputs):
        body = "{ normed = LayerNormalization(x, scale) y = MatMul(normed, w) }"
        text = f"g (float[9,12] x) => ({outputs}) {body}"
        return parse_model(text, scale=random(12), w=random(12, 70))

    (normed,) = run_narrow(model("normed"), {"x": FEEDS["x"]})
    expected = rounded(normed).astype(np.float64) @ rounded(random(12, 70))
    assert_close(run_narrow(model("y"), {"x": FEEDS["x"]}), [expected.astype(np.float32)])


@pytest.mark.parametrize(("size", "length", "causal"), [(64, 197, 0), (80, 50, 1), (128, 230, 1)])
def test_attention_is_within_the_rounding_of_its_weights(run_narrow, size, length, causal):
    model = parse_model(
        f"""g (float[1,4,n,{size}] q, float[1,2,n,{size}] k, float[1,2,n,{size}] v) => (y) {{
            y = Attention<is_causal={causal}, scale=0.125>(q, k, v)
        }}""",
        opset=23,
    )
    feeds = {
        name: rounded(random(1, heads, length, size, seed=seed))
        for seed, (name, heads) in enumerate({"q": 4, "k": 2, "v": 2}.items())
    }
    q, k, v = (np.repeat(x, 4 // x.shape[1], axis=1).astype(np.float64) for x in feeds.values())
    weights = np.exp(q @ k.swapaxes(2, 3) / 8) * (np.tri(length) if causal else 1)
    weights /= weights.sum(-1, keepdims=True)
    (actual,) = run_narrow(model, feeds)
    errors = np.abs(actual - weights @ v)
    assert np.all(errors <= weights @ np.abs(v) / 256 + 1e-5)
    assert errors.max() > 1e-4, "the products ran in float32"
