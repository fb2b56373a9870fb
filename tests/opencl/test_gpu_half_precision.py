"""Float16 and bfloat16, in a model and by request. The last test runs the others on the tensor-core tiles."""

import ml_dtypes
import numpy as np
import pytest
from on_device import DEVICE, check_on_device, run_program

import tensorgraft as tg
from harness import parse_model, random, run

BLOCK = """g ({0}[70,48] x, {0}[1,8,9,9] image) => (y, z) {{
    n = LayerNormalization(x, gain)  p = MatMul(n, w)  g = Gelu(p)  h = Reshape(g, heads)
    t = Transpose<perm=[0,2,1,3]>(h)  y = Attention(t, t, t)
    c = Conv<pads=[1,1,1,1]>(image, filters)  r = Relu(c)  z = Conv(r, mix) }}"""


def block(element, dtype):
    weights = {
        "gain": random(48),
        "w": random(48, 80) / 7,
        "filters": random(24, 8, 3, 3) / 8,
        "mix": random(70, 24, 1, 1) / 5,
    }
    weights = {name: value.astype(dtype) for name, value in weights.items()}
    model = parse_model(BLOCK.format(element), heads=np.int64([1, 70, 2, 40]), **weights)
    feeds = {"x": random(70, 48, dtype=dtype), "image": random(1, 8, 9, 9, dtype=dtype)}
    return model, feeds, sum(value.size for name, value in weights.items() if name != "gain")


@pytest.mark.parametrize(
    ("element", "dtype", "tolerance"), [("float16", np.float16, 1e-2), ("bfloat16", ml_dtypes.bfloat16, 6e-2)]
)
def test_a_half_model_keeps_its_weights_narrow(element, dtype, tolerance):
    model, feeds, weights = block(element, dtype)
    session = check_on_device(model, feeds, tolerance=tolerance)
    assert session.profile(feeds).weight_bytes == 2 * weights


def test_precision_is_lowered_only_on_request():
    model, feeds, weights = block("float", np.float32)
    assert check_on_device(model, feeds, tolerance=1e-5).profile(feeds).weight_bytes == 4 * weights
    assert (
        check_on_device(model, feeds, tolerance=6e-2, precision="bf16").profile(feeds).weight_bytes
        == 2 * weights
    )


def test_the_float32_layers_of_a_half_model_stay_so():
    text = """g (float16[20,16] x) => (y) {
        p = MatMul(x, w)  wide = Cast<to=1>(p)  large = Mul(wide, factor)  r = Relu(large)
        y = MatMul(r, v) }"""
    x = np.random.default_rng(0).integers(-4, 5, (20, 16)).astype(np.float16)
    w = np.random.default_rng(1).integers(-4, 5, (16, 16)).astype(np.float16)
    model = parse_model(text, w=w, factor=np.float32(1e5), v=np.abs(random(16, 16)))
    check_on_device(model, {"x": x}, tolerance=1e-5)


def test_sums_are_float32():
    model = parse_model(
        "g (float16[20,4096] x) => (y) { y = MatMul(x, w) }", w=np.ones((4096, 8), np.float16)
    )
    check_on_device(
        model, {"x": np.ones((20, 4096), np.float16)}, [np.full((20, 8), 4096, np.float16)], tolerance=0
    )


def test_a_weight_that_folding_took_out_of_range_stays_wide():
    text = """g (float16[1,8,5,5] x) => (y) {
        c = Conv(x, w)  y = BatchNormalization<epsilon=1e-12>(c, gain, zero, zero, variance) }"""
    constants = {
        "w": random(8, 8, 1, 1) * 30,
        "gain": np.full(8, 60),
        "zero": np.zeros(8),
        "variance": np.full(8, 1e-4),
    }
    model = parse_model(text, **{name: value.astype(np.float16) for name, value in constants.items()})
    feeds = {"x": (random(1, 8, 5, 5) / 100).astype(np.float16)}
    (expected,) = run(model, feeds, "reference")
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(tg.Session(model, device=DEVICE).run(feeds)["y"], expected, rtol=2e-3)


def test_on_emulated_tensor_cores(request):
    program = "import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))"
    options = ["-q", "-p", "no:cacheprovider", "-k", f"not {request.node.name}", __file__]
    assert "passed" in run_program(program, *options, TENSORGRAFT_TENSOR_CORES="emulate")
