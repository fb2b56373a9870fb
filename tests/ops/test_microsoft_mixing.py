"""ONNX Runtime's layers for recent language models, each against it."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random

MS = {"domain": "com.microsoft"}
STREAMS = random(2, 3, 4, 6)
FLAT = STREAMS.reshape(2, 3, 24)
BRANCH = random(2, 3, 6)
ENGRAM = [STREAMS, random(2, 3, 4, 6, seed=1), BRANCH, *(random(4, 6, seed=seed) for seed in range(3))]

CASES = [
    ("GatedRMSNorm", [FLAT, Const(random(6)), random(2, 3, 24)], {}),
    ("GatedRMSNorm", [FLAT, random(24), random(2, 3, 24)], {"activation": "sigmoid", "epsilon": 0.1}),
    ("GatedAdd", [FLAT, random(2, 3, 24), random(2, 3, 1)], {}),
    ("ScaledSiLU", [FLAT], {"alpha": 0.5}),
    ("ScaledSiLU", [FLAT, np.float32(3)], {"alpha": 0.5}),
    ("LinearAttentionGate", [BRANCH * 30, random(6), random(6, seed=1)], {}),
    ("LinearAttentionGate", [BRANCH, random(6), random(6, seed=1), -BRANCH], {"outputs": 2}),
    ("EngramGate", ENGRAM[:5], {}),
    ("EngramGate", ENGRAM, {"outputs": 2}),
    ("BranchwiseRMSNorm", [STREAMS], {}),
    *[("BranchwiseRMSNorm", [FLAT, random(*s)], {"num_branches": 4}) for s in [(24,), (4, 6), (6,)]],
    *[("HyperConnectionPreMix", [STREAMS, random(2, 3, *s)], {}) for s in [(4,), (4, 1), (4, 6)]],
    ("HyperConnectionPreMix", [FLAT, random(2, 3, 24)], {"num_branches": 4, "reduction_scale": 0.25}),
    ("HyperConnectionPostMix", [STREAMS, BRANCH, random(2, 3, 4, 6, seed=2)], {}),
    ("HyperConnectionPostMix", [FLAT, BRANCH, random(2, 3, 4), random(2, 3, 4, 4)], {"num_branches": 4}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_a_layer_agrees(op, inputs, attributes):
    check_op(op, inputs, **attributes, **MS)


POSITIONS = np.random.default_rng(0).integers(0, 9, (3, 2, 5))
CACHES = [Const(random(9, 8)), Const(random(9, 8, seed=1))]


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((2, 3, 5, 16), {}),
        ((2, 5, 32), {"mrope_layout": 1, "num_heads": 2}),
        ((2, 5, 32), {"interleaved": 1, "scale": 0.5, "num_heads": 2}),
        ((2, 5, 40), {"mrope_layout": 1, "num_heads": 2, "rotary_embedding_dim": 16}),
    ],
)
def test_multimodal_rotary_embedding(shape, settings):
    inputs = [random(*shape), POSITIONS, *CACHES]
    check_op("MRotaryEmbedding", inputs, mrope_section=[5, 2, 1], **settings, **MS)


def test_rotary_embedding_with_a_cache_as_wide_as_the_head():
    inputs = [random(2, 5, 32), POSITIONS[0], *CACHES]
    check_op("RotaryEmbedding", inputs, num_heads=2, rotary_embedding_dim=6, **MS)


def test_multimodal_rotary_embedding_refuses_what_does_not_fit():
    x = random(2, 3, 5, 16)
    check_op_error("MRotaryEmbedding", [x, POSITIONS, *CACHES], "add up to 8", mrope_section=[1, 1, 1], **MS)
    check_op_error("MRotaryEmbedding", [x, -POSITIONS, *CACHES], "0 to 8", mrope_section=[5, 2, 1], **MS)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize(("queries", "keys", "values"), [(2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 4, 4)])
def test_linear_attention(rule, queries, keys, values):
    inputs = [random(2, 5, queries * 4), random(2, 5, keys * 4, seed=1) / 3, random(2, 5, values * 3)]
    inputs += [random(2, values, 4, 3), -abs(random(2, 5, values)) if "gated" in rule else None]
    inputs += [abs(random(2, 5, values, seed=1)) / 3] * ("delta" in rule)
    settings = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule}
    check_op("LinearAttention", inputs, outputs=2, **settings, **MS)


@pytest.mark.parametrize(
    ("x", "past", "settings"),
    [
        (random(2, 6, 5), None, {}),
        (random(2, 6, 1), random(2, 6, 4), {"activation": "silu", "dilation": 2}),
        (random(2, 5, 2, 3), random(2, 2, 2, 3), {"channels_last": 1}),
    ],
)
def test_causal_convolution(x, past, settings):
    check_op("CausalConvWithState", [x, Const(random(6, 1, 3)), random(6), past], outputs=2, **settings, **MS)
