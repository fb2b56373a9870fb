"""QMoE, its router, and the operators on packed rows of weights."""

import ml_dtypes
import numpy as np
import pytest

import tensorgraft as tg
from harness import Const, check_op, check_op_error, op_model, random

EXPERTS, HIDDEN, WIDTH = 8, 64, 32
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.702, "activation_beta": 1.0}


def octets(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, 256, shape, np.uint8)


def unpacked(packed, bits):
    return (packed[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1).reshape(*packed.shape[:-1], -1)


class Projection:
    def __init__(self, columns, depth, bits=4, block=None, zeros=False, seed=0):
        blocks = depth // (block or depth)
        self.codes = octets(EXPERTS, columns, depth * bits // 8, seed=seed)
        scales = (1 + random(EXPERTS, columns, blocks, seed=seed) / 8) / (2 << bits)
        self.scales = scales if block else scales[..., 0]
        self.bias = random(EXPERTS, columns, seed=seed) / 4
        self.zeros, middles = None, 1 << bits - 1
        if zeros and block:
            self.zeros = octets(EXPERTS, columns, -(-blocks * bits // 8))
            middles = unpacked(self.zeros, bits)[..., :blocks, None]
        elif zeros:
            self.zeros = octets(EXPERTS, columns * bits // 8)
            middles = unpacked(self.zeros, bits)[..., None, None]
        codes = unpacked(self.codes, bits).reshape(EXPERTS, columns, blocks, -1).astype(np.float64)
        self.weights = ((codes - middles) * scales[..., None]).reshape(EXPERTS, columns, depth)

    def __call__(self, x, chosen):
        return (self.weights[chosen] @ x[..., None])[..., 0] + self.bias[chosen]


def inputs_of(x, logits, *layers, wrap=Const):
    arrays = [array for layer in layers for array in (layer.codes, layer.scales, layer.bias)]
    arrays += [None] * (9 - len(arrays)) + [layer.zeros for layer in layers]
    return [x, logits, *(array if array is None else wrap(array) for array in arrays)]


def check(op, inputs, expected=None, **options):
    check_op(op, inputs, expected, domain="com.microsoft", **options)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def best_two(logits):
    chosen = np.argsort(-logits)[:, :2]
    return chosen, np.take_along_axis(softmax(logits.astype(np.float64)), chosen, 1)


@pytest.mark.parametrize("tokens", [1, 37])
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("block", [None, 16, 32])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_each_layout_of_the_weights(bits, block, zeros, tokens):
    first, second = (
        Projection(2 * WIDTH, HIDDEN, bits, block, zeros),
        Projection(HIDDEN, WIDTH, bits, block, zeros),
    )
    x, logits = random(tokens, HIDDEN), random(tokens, EXPERTS)
    chosen, shares = best_two(logits)
    both = first(x[:, None], chosen)
    gate, linear = np.minimum(both[..., ::2], 1.5), both[..., 1::2].clip(-1.5, 1.5)
    y = second(gate / (1 + np.exp(-1.702 * gate)) * (linear + 1), chosen)
    expected = (y * shares[..., None]).sum(1).astype(np.float32)
    options = dict(k=2, expert_weight_bits=bits, block_size=block, swiglu_limit=1.5, **SWIGLU)
    check("QMoE", inputs_of(x, logits, first, second), expected, **options)


@pytest.mark.parametrize("block", [None, 32])
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("routed", [False, True])
def test_against_onnxruntime(block, zeros, routed):
    layers = Projection(2 * WIDTH, HIDDEN, 4, block, zeros), Projection(HIDDEN, WIDTH, 4, block, zeros)
    inputs = inputs_of(random(2, 3, HIDDEN), random(6, EXPERTS), *layers)
    inputs += [None, np.abs(random(6, EXPERTS, seed=1))] * routed
    check("QMoE", inputs, k=2, block_size=block, normalize_routing_weights=1, **SWIGLU)


@pytest.mark.parametrize("wrap", [Const, np.asarray], ids=["constant", "fed"])
def test_a_third_projection_and_a_depth_that_is_no_multiple_of_16(wrap):
    layers = Projection(20, 24), Projection(24, 20), Projection(20, 24, seed=1)
    x, logits = random(5, 24), random(5, EXPERTS)
    chosen, shares = best_two(logits)
    gate = layers[0](x[:, None], chosen)
    y = layers[1](gate / (1 + np.exp(-gate)) * layers[2](x[:, None], chosen), chosen)
    expected = (y * shares[..., None]).sum(1).astype(np.float32)
    check("QMoE", inputs_of(x, logits, *layers, wrap=wrap), expected, k=2, activation_type="silu")


@pytest.mark.parametrize("level", [0, 4])
def test_the_weights_stay_quantised(level):
    first, second = Projection(512, 256, block=32), Projection(256, 512, block=32)
    x, logits = random(3, 256), random(3, EXPERTS)
    model, feeds = op_model(
        "QMoE",
        inputs_of(x, logits, first, second),
        domain="com.microsoft",
        k=2,
        block_size=32,
        accuracy_level=level,
    )
    session = tg.Session(model)
    assert [step.type for step in session.profile(feeds).steps].count("ExpertMatMul") == 2
    chosen, shares = best_two(logits)
    expected = (second(first(x[:, None], chosen).clip(0), chosen) * shares[..., None]).sum(1)
    # At level 4, each of two products may round its input to 1 part in 254 of the largest.
    error = np.abs(session.run(feeds)["y0"] - expected).max() / np.abs(expected).max()
    assert error < (2 / 127 if level else 1e-5)


def test_the_sparse_mixer():
    first, second = Projection(WIDTH, HIDDEN), Projection(HIDDEN, WIDTH)
    x, logits = random(40, HIDDEN), 5 + random(40, EXPERTS) / 8
    chosen, left, shares = best_two(logits)[0], logits.astype(np.float64), []
    for _ in range(2):
        peak = left.max(1, keepdims=True)
        shares.append(softmax(np.where(peak - left > 0.02 * peak, -np.inf, left)).max(1))
        left = np.where(left == peak, -np.inf, left)
    y = second(first(x[:, None], chosen).clip(0), chosen)
    expected = (y * np.stack(shares, 1)[..., None]).sum(1).astype(np.float32)
    check("QMoE", inputs_of(x, logits, first, second), expected, k=2, use_sparse_mixer=1)


def test_weights_that_do_not_fit():
    inputs = inputs_of(
        random(2, HIDDEN), random(2, EXPERTS), Projection(WIDTH, HIDDEN), Projection(HIDDEN, WIDTH)
    )

    def refused(match, changes=(), **options):
        changed = [dict(changes).get(i, each) for i, each in enumerate(inputs)]
        check_op_error("QMoE", changed, match, domain="com.microsoft", **options)

    refused("do not fit 8 experts", {3: Const(random(EXPERTS, 3))})
    refused("zero points must be", {11: Const(octets(EXPERTS, 3))})
    refused("fc2_scales must be given", {6: None})
    refused("what the experts read", expert_weight_bits=8)
    refused("2, 4 or 8 bits", expert_weight_bits=3)
    refused("quant_type", quant_type="fp4")


@pytest.mark.parametrize(
    "groups", [{}, {"n_group": 4, "topk_group": 2}, {"n_group": 4, "topk_group": 2, "group_topk": 1}]
)
def test_the_group_router(groups):
    check("MoEGroupRouter", [random(2, 5, 16), random(16) / 8], top_k=3, **groups)


@pytest.mark.parametrize(
    ("kind", "elements", "size"),
    [
        (0, 1, 4),
        (1, 1, 2),
        (30, 1, 2),
        (2, 32, 18),
        (6, 32, 22),
        (8, 32, 34),
        (20, 32, 18),
        (42, 64, 18),
        (13, 256, 176),
        (14, 256, 210),
        (23, 256, 136),
    ],
)
def test_gather_packed(kind, elements, size):
    # Without the top bit of an exponent, every float among the bytes is small and finite.
    table = Const(octets(5, 256 // elements * size) & 0xBF)
    indices = np.int32([[4, 0, -1], [2, 5, 4]])
    check("GatherPacked", [table, indices], K=256, packed_type=kind, output_dtype=1)


def test_gather_packed_gives_bfloat16_unless_told():
    table = random(3, 4).astype(ml_dtypes.bfloat16)
    check("GatherPacked", [table.view(np.uint8), np.int64([2, 1])], table[[2, 1]], K=4, packed_type=30)


@pytest.mark.parametrize(("kind", "block"), [(0, 32), (1, 32), (2, 64), (4, 128)])
def test_matmul_fp_q4(kind, block):
    """ONNX Runtime has this kernel only with AVX-512."""
    depth, columns, blocks = 100, 5, -(-100 // block)
    scales, codes = random(columns, blocks, 1) / 16, octets(columns, blocks, block // 32, 16)
    zeros = octets(columns, blocks, int(kind == 1)) % 16
    blob = np.concatenate([scales.view(np.uint8), zeros, codes.reshape(columns, blocks, -1)], -1).ravel()
    levels = np.concatenate([codes & 15, codes >> 4], -1).reshape(columns, blocks, -1).astype(np.float64)
    weights = ((levels - (zeros if kind == 1 else 8)) * scales).reshape(columns, -1)[:, :depth]
    x = random(2, 3, depth)
    inputs = [x, Const(blob), Const(np.int64([depth, columns]))]
    check("MatMulFpQ4", inputs, (x @ weights.T).astype(np.float32), blk_quant_type=kind)
