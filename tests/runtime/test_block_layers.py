"""MatMulNBits with accuracy_level 4, which lets the CPU round the input to 8 bits, and its fusions."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import Const, assert_close, check_model, op_model, parse_model, random, run, run_onnxruntime

DEPTH = 96


def weight(columns, bits=4, block_size=32, seed=0):
    """Codes and scales, and the float64 matrix for which they stand."""
    blocks = -(-DEPTH // block_size)
    codes = np.random.default_rng(seed).integers(0, 2**bits, (columns, blocks, block_size), np.uint8)
    scales = random(columns, blocks, seed=seed) / 2**bits
    matrix = ((codes - 2.0 ** (bits - 1)) * scales[..., None]).reshape(columns, -1)[:, :DEPTH].T
    return codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4, scales, matrix


def rounded(x, size=32):
    groups = x.astype(np.float64).reshape(-1, size)
    steps = np.abs(groups).max(1, keepdims=True) / 127
    return (np.rint(groups / steps) * steps).reshape(x.shape)


def product(x, codes, scales, *rest, **attributes):
    inputs = [x, Const(codes), Const(scales), *(Const(value) for value in rest)]
    sizes = {"K": DEPTH, "N": len(codes), "block_size": 32} | attributes
    return op_model("MatMulNBits", inputs, domain="com.microsoft", **sizes)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block_size", [16, 32, 128])
@pytest.mark.parametrize("level", range(5))
def test_only_level_4_rounds_the_input(bits, block_size, level):
    x, (codes, scales, matrix) = random(2, 5, DEPTH), weight(37, bits, block_size)
    model = product(x, codes, scales, bits=bits, block_size=block_size, accuracy_level=level)
    expected = (rounded(x, min(block_size, 32)) if level == 4 else x) @ matrix
    assert_close(run(*model)[0], expected.astype(np.float32), atol=1e-5)
    assert_close(run(*model, "reference")[0], (x @ matrix).astype(np.float32), atol=1e-5)


def test_rounded_products_with_zero_points_are_those_of_onnx_runtime():
    codes, scales, _ = weight(37)
    zeros = np.random.default_rng(1).integers(0, 256, (37, 2), np.uint8)
    model = product(random(3, DEPTH), codes, scales, zeros, accuracy_level=4)
    assert_close(run(*model), run_onnxruntime(*model), atol=1e-4)


def test_zero_points_between_codes_keep_float32():
    codes, scales, _ = weight(5)
    check_model(*product(random(3, DEPTH), codes, scales, random(5, 3), accuracy_level=4))


def test_float16_and_empty_inputs():
    x, (codes, scales, _) = random(3, DEPTH, dtype=np.float16), weight(5)
    check_model(*product(x, codes, scales.astype(np.float16), accuracy_level=4), atol=0.05)
    check_model(*product(random(0, DEPTH), codes, scales, accuracy_level=4), np.zeros((0, 5), np.float32))


def layers_model(body, level=4):
    """In `body`, A(x), B(x) and C(x) are products, of which C has blocks of 16."""
    constants = {"bias": random(DEPTH), "row": random(1, 1, DEPTH)}
    for seed, (name, size) in enumerate({"A": 32, "B": 64, "C": 16}.items()):
        constants[f"{name}_codes"], constants[f"{name}_scales"], _ = weight(DEPTH, 4, size, seed)
        call = f"com.microsoft.MatMulNBits<K={DEPTH}, N={DEPTH}, block_size={size}, accuracy_level={level}>"
        body = body.replace(f"{name}(x)", f"{call}(x, {name}_codes, {name}_scales)")
    inputs = f"float[n,t,{DEPTH}] x, float[n,t,{DEPTH}] r, float[{DEPTH}] v"
    return parse_model(f"g ({inputs}) => (y, z) {{ {body} }}", **constants)


def exact_feeds():
    """Rounding leaves these as they are, so both engines must agree."""
    x = np.random.default_rng(0).integers(-127, 128, (2, 5, DEPTH))
    x[..., ::16] = 127
    return {"x": (x / 128).astype(np.float32), "r": random(2, 5, DEPTH), "v": random(DEPTH)}


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("y = A(x) z = B(x)", 1),
        ("y = A(x) z = C(x)", 2),
        ("a = A(x) b = Add(bias, a) c = Relu(b) y = Add(c, r) d = B(x) z = Add(x, d)", 1),
        ("a = A(x) b = B(x) s = Sigmoid(a) c = Mul(a, s) y = Mul(c, b) z = Neg(r)", 2),
        ("a = A(x) c = Gelu(a) b = B(x) d = Add(b, bias) e = Mul(d, c) y = Add(e, r) z = Neg(r)", 2),
        # A result that is read twice, a residual that is made too late, and addends that broadcast.
        ("z = A(x) b = B(x) y = Mul(z, b)", 2),
        ("a = A(x) z = Neg(r) y = Add(a, z)", 3),
        ("a = A(x) b = B(x) y = Add(a, b) z = Neg(r)", 3),
        ("a = A(x) y = Add(a, v) b = B(x) z = Add(b, row)", 3),
        # A bias or an activation cannot come after a residual, nor a bias after an activation.
        ("a = A(x) b = Add(a, r) y = Relu(b) c = B(x) d = Relu(c) z = Add(d, bias)", 3),
    ],
)
def test_what_joins_a_product(body, steps):
    model, feeds = layers_model(body), exact_feeds()
    check_model(model, feeds, rtol=1e-4, atol=1e-4)
    assert sum(step.type != "(binding)" for step in tg.Session(model).profile(feeds).steps) == steps


def test_the_report_says_why_a_residual_did_not_join():
    report = tg.Session(layers_model("a = A(x) z = Neg(r) y = Add(a, z)")).report
    assert "made after" in str(report)
    assert "block_layers" not in tg.Session(layers_model("y = A(x) z = B(x)", level=0)).report.fired
