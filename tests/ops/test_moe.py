"""The gate and the expert layer of a mixture of experts."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random

OWN = {"domain": "tensorgraft", "opset": 1}
MICROSOFT = {"domain": "com.microsoft"}


def best(x, count):
    """NaN comes first, and the lower index wins a tie."""
    return np.lexsort((-np.nan_to_num(x, posinf=np.inf, neginf=-np.inf), ~np.isnan(x)))[..., :count]


def choose(choice, k, groups=1, kept=1, terms=1, fill=-np.inf):
    grouped = choice.reshape(len(choice), groups, -1)
    strengths = np.take_along_axis(grouped, best(grouped, terms), -1).sum(-1)
    is_kept = (best(strengths, kept)[..., None] == np.arange(groups)).any(1)
    return best(np.where(is_kept[..., None], grouped, fill).reshape(choice.shape), k)


def sigmoid(x):
    return 1 / (1 + np.exp(-x.astype(np.float64)))


def softmax(x):
    powers = np.exp(x.astype(np.float64))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize(("experts", "groups", "kept", "k"), [(4, 2, 1, 3), (51, 3, 2, 9), (256, 8, 4, 8)])
@pytest.mark.parametrize("terms", [1, 2])
@pytest.mark.parametrize("fill", [0.0, -np.inf])
def test_gate_with_ties_and_special_values(experts, groups, kept, k, terms, fill):
    scores = np.round(random(40, experts) - 2)
    scores[0, 1], scores[1, 2], scores[2], scores[3], scores[3, 1::2] = np.nan, np.inf, -np.inf, -0.0, 0
    indices = choose(scores, k, groups, kept, terms, fill)
    settings = {"groups": groups, "kept_groups": kept, "group_score": ["max", "top2_sum"][terms - 1]}
    expected = (np.take_along_axis(scores, indices, 1), indices)
    check_op("MoeGate", [scores], expected, k=k, fill=fill, **settings, **OWN)


@pytest.mark.parametrize(("norm_type", "renorm"), [(0, 0), (0, 1), (1, 0)])
@pytest.mark.parametrize("mode", [0, 1])
def test_gating_top_k(norm_type, renorm, mode):
    x, bias = random(30, 64), random(64) / 8
    scores = sigmoid(x) if norm_type else softmax(x)
    indices = choose(scores + bias, 6, 8, 3, mode + 1)
    y = np.take_along_axis(scores, indices, 1)
    y = 2.5 * (y / y.sum(1, keepdims=True) if norm_type or renorm else y)
    settings = {"k": 6, "k_group": 3, "group_count": 8, "routed_scaling_factor": 2.5, "renorm": renorm}
    expected = (y.astype(np.float32), indices.astype(np.int32), scores.astype(np.float32))
    check_op("MoeGatingTopK", [x, bias], expected, norm_type=norm_type, group_select_mode=mode, **settings)


@pytest.mark.parametrize(
    ("bias", "attributes", "message"),
    [
        (None, {"k": 13}, r"cannot choose 13 of the 12 experts in float32\[3,12\]"),
        (None, {"k": 5, "group_count": 3}, "cannot choose 5 of the 4 experts in 1 kept groups"),
        (None, {"group_count": 5}, "experts must be a multiple of 5 but is 12"),
        (None, {"group_count": 2, "k_group": 3}, "cannot keep 3 of 2 groups"),
        (None, {"group_count": 12, "group_select_mode": 1}, "cannot sum the best two"),
        (None, {"norm_type": 2}, "'norm_type' must be 0 or 1 but is 2"),
        (random(11), {}, r"bias must have shape \[12\] but is float32\[11\]"),
    ],
)
def test_gate_errors(bias, attributes, message):
    check_op_error("MoeGatingTopK", [random(3, 12), bias], message, outputs=2, **{"k": 1} | attributes)


def layer(experts, rows, tokens=(2, 7), wrap=Const):
    """The inputs of MoE up to fc2's bias, with a hidden size of 10 and experts 6 wide."""
    weights = [
        random(experts, rows, 10) / 3,
        random(experts, rows),
        random(experts, 10, 6) / 3,
        random(experts, 10),
    ]
    return [random(*tokens, 10), random(int(np.prod(tokens)), experts), *map(wrap, weights)]


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
@pytest.mark.parametrize(("experts", "k", "tokens"), [(4, 1, (1,)), (5, 2, (2, 7)), (40, 3, (90,))])
def test_moe_agrees_with_onnxruntime(activation, experts, k, tokens):
    settings = {"k": k, "activation_type": activation, "normalize_routing_weights": k % 2}
    check_op("MoE", layer(experts, 6, tokens), **settings, **MICROSOFT)


@pytest.mark.parametrize("wrap", [Const, np.asarray])
def test_swiglu_in_its_three_layouts(wrap):
    x, logits, fc1, bias1, fc2, bias2 = layer(5, 12, (9,), np.asarray)
    both = np.einsum("th,eih->tei", x.astype(np.float64), fc1) + bias1
    gate, linear = np.minimum(both[..., :6], 1.5), np.clip(both[..., 6:], -1.5, 1.5)
    outputs = np.einsum("tei,ehi->teh", gate * sigmoid(1.75 * gate) * (linear + 1), fc2) + bias2
    weights = np.where(logits >= np.sort(logits)[:, -2:-1], softmax(logits), 0)
    expected = np.einsum("te,teh->th", weights, outputs).astype(np.float32)
    mixed = np.arange(12).reshape(2, 6).T.ravel()
    settings = {"k": 2, "activation_alpha": 1.75, "activation_beta": 1.0, "swiglu_limit": 1.5} | MICROSOFT
    for fusion, parameters in enumerate(
        [
            [fc1[:, :6], bias1[:, :6], fc2, bias2, fc1[:, 6:], bias1[:, 6:]],
            [fc1[:, mixed], bias1[:, mixed], fc2, bias2],
            [fc1, bias1, fc2, bias2],
        ]
    ):
        inputs = [x, logits, *map(wrap, parameters)]
        check_op("MoE", inputs, expected, activation_type="swiglu", swiglu_fusion=fusion, **settings)


def test_moe_without_tokens():
    check_op("MoE", layer(4, 6, (0,)), np.zeros((0, 10), np.float32), k=2, **MICROSOFT)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (1, random(13, 4), "14 tokens but 13 rows"),
        (1, random(14, 5), "a column for each of the 4 experts"),
        (2, Const(random(4, 10, 6)), r"fc1_experts_weights must have shape \[4,10,10\]"),
        (4, Const(random(4, 6, 10)), r"fc2_experts_weights must have shape \[4,10,6\]"),
        (4, None, "fc2_experts_weights must be given"),
    ],
)
def test_moe_errors(index, value, message):
    inputs = layer(4, 6)
    inputs[index] = value
    check_op_error("MoE", inputs, message, **MICROSOFT)


def test_an_expert_that_does_not_exist():
    x, _, *weights = layer(4, 6, (1,))
    check_op_error("Experts", [x, random(1, 1), np.array([[4]]), *weights], "index 4 is out of range", **OWN)
