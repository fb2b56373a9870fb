"""What the stored files hold, and what they must compute by the definitions in the manual.

The files were written from these cases, so a case may be added for a new release but never changed.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from harness import Const, parse_model


@dataclass
class Case:
    op: str
    inputs: list
    expected: list
    attributes: dict = field(default_factory=dict)

    def feeds(self, prefix):
        return {f"{prefix}.x{i}": x for i, x in enumerate(self.inputs) if isinstance(x, np.ndarray)}


def wave(*shape, phase=0):
    """Irregular eighths from -1.5 to 1.5, which do not depend on NumPy's random streams."""
    count = np.arange(math.prod(shape)) + 17 * phase + sum(shape)
    return np.float32((count**2 * 7 + count * 3) % 101 % 25 / 8 - 1.5).reshape(shape)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


ALPHA, BETA = 0.25, 0.75
ACTIVATIONS = {
    "": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "clip": lambda x: np.clip(x, ALPHA, BETA),
    "leaky_relu": lambda x: np.where(x < 0, ALPHA * x, x),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * sigmoid(x),
    "hard_sigmoid": lambda x: np.clip(ALPHA * x + BETA, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}


def dense_cases():
    x, w, bias, residual = wave(2, 4), wave(4, 3), wave(3), wave(2, 3)
    product = np.float64(x) @ w
    cases = {"plain": Case("Dense", [x, w], [product])}
    for name, activate in ACTIVATIONS.items():
        attributes = {"activation": name, "alpha": ALPHA, "beta": BETA, "scale": 0.5}
        expected = activate(product / 2 + bias + residual)
        cases[f"then_{name}"] = Case("Dense", [x, Const(w), Const(bias), residual], [expected], attributes)
    attributes = {"transpose_weight": 1, "gated": 1}
    cases["gated"] = Case("Dense", [x, Const(w.T), None, residual], [product * residual], attributes)
    return cases


def conv_cases():
    x, w, bias, residual = wave(1, 2, 5, 5), wave(2, 2, 3, 3), wave(2), wave(1, 2, 3, 3)
    padded = np.pad(np.float64(x), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    strided = np.einsum("nchwij,ocij->nohw", windows[:, :, ::2, ::2], w) + bias[:, None, None] + residual
    settings = {"activation": "relu", "pads": [1, 1, 1, 1], "strides": [2, 2], "kernel_shape": [3, 3]}
    depthwise = np.einsum("nchwij,cij->nchw", windows, w[:, 0])
    same = {"group": 2, "auto_pad": "SAME_UPPER"}
    dilated = np.einsum("ncij,ocij->no", np.float64(x[:, :, ::2, ::2]), w)[..., None, None]
    return {
        "strided": Case(
            "FusedConv", [x, Const(w), Const(bias), residual], [np.maximum(strided, 0)], settings
        ),
        "depthwise": Case("FusedConv", [x, Const(w[:, :1])], [depthwise], same),
        "dilated": Case("FusedConv", [x, w], [dilated], {"dilations": [2, 2]}),
    }


Q, KT, V = wave(2, 3, 4), wave(2, 4, 6), wave(2, 6, 5)
SCORES = np.float64(Q) @ KT
# The second query sees no key.
KEEP = np.array([[1, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0], [0, 1, 1, 0, 1, 1]], bool)


def attention_cases():
    def case(scores, *, kt=KT, v=V, attributes=None, **given):
        attributes = attributes or {}
        names = ["mask", "row_bias", "column_bias", "keep", "starts", "ends", "sink"]
        weights = softmax(scores)[..., :6]
        if attributes.get("zero_masked_rows"):
            weights = np.nan_to_num(weights)
        return Case("FusedAttention", [Q, kt, v, *map(given.get, names)], [weights @ v], attributes)

    mask, rows, columns, sink = wave(3, 6), wave(3, 2), wave(3, 3), wave(2, 3, 1)
    infinite = np.float32(np.where(KEEP, 0, -np.inf))
    lowest = np.float32(np.where(KEEP, 0, np.finfo(np.float32).min))
    starts, ends = np.int64([[0], [1], [3]]), np.int64([[2], [6], [5]])
    window = np.where((np.arange(6) >= starts) & (np.arange(6) < ends), 0, -np.inf)
    grid = (rows[:, :, None] + columns[:, None]).reshape(3, 6)
    all_inputs = {"mask": mask, "row_bias": rows, "column_bias": columns, "keep": KEEP, "sink": sink}
    all_scores = 2 * np.tanh(SCORES / 4) + mask + grid + infinite + window
    return {
        "plain": case(SCORES),
        "added_mask": case(SCORES / 2 + mask, mask=mask, attributes={"scale": 0.5}),
        "constant_mask": case(SCORES + infinite[0], mask=Const(infinite[0])),
        "infinite_mask": case(SCORES + infinite, mask=infinite),
        "lowest_mask": case(SCORES + lowest, mask=lowest),
        "zeroed_nan": case(SCORES + infinite, mask=infinite, attributes={"zero_masked_rows": 1}),
        "keep": case(SCORES + infinite, keep=KEEP),
        "zeroed_keep": case(SCORES + infinite, keep=KEEP, attributes={"zero_masked_rows": 2}),
        "window": case(SCORES + window, starts=starts, ends=ends),
        "grid": case(SCORES + grid, row_bias=rows, column_bias=columns),
        "group": case(np.float64(Q) @ KT[:1], kt=KT[:1], v=V[:1], attributes={"group": 2}),
        "everything": case(
            np.concatenate([all_scores, sink], -1),
            starts=starts,
            ends=ends,
            attributes={"scale": 0.5, "softcap": 2.0},
            **all_inputs,
        ),
        "lengths": Case(
            "CheckedLengths",
            [np.int32([1, 6]), Const(np.int64(1)), Const(np.int64(6))],
            [np.int64([1, 6])],
            {"name": "the lengths"},
        ),
    }


def expert_cases():
    logits, bias = np.float32([[0.5, 2, -1, 1, 1.5, 1.25]]), np.float32([0, 0, 0, 0, 0, 0.25])
    # The pairs' two best sum to 1.50, 1.00 and 1.84, so the middle pair is out.
    chosen = sigmoid(np.float64(logits))[:, [5, 1, 4]]
    grouped = {"k": 3, "scoring": "sigmoid", "groups": 3, "kept_groups": 2, "group_score": "top2_sum"}
    grouped |= {"normalize": 1, "epsilon": 0.125, "scale": 2.5}
    filled = {"k": 3, "groups": 3, "kept_groups": 1, "fill": 0.75}

    x, shares, indices = wave(2, 4), wave(2, 2), np.int64([[2, 0], [1, 2]])
    w1, b1, w2, b2 = wave(3, 5, 4), wave(3, 5), wave(3, 4, 5), wave(3, 4)
    w3, b3 = wave(3, 5, 4, phase=1), wave(3, 5, phase=1)
    inner = np.einsum("th,tkih->tki", np.float64(x), w1[indices])
    first = np.minimum(inner + b1[indices], 2)
    linear = np.clip(np.einsum("th,tkih->tki", np.float64(x), w3[indices]) + b3[indices], -2, 2)
    gated = np.einsum("tki,tkhi->tkh", first * sigmoid(1.5 * first) * (linear + 1), w2[indices]) + b2[indices]
    plain = np.einsum("tki,tkhi->tkh", np.maximum(inner, 0), w2[indices])
    return {
        "softmax": Case(
            "MoeGate",
            [logits],
            [softmax(np.float64(logits))[:, [1, 4]], np.int64([[1, 4]])],
            {"k": 2, "scoring": "softmax"},
        ),
        "grouped": Case(
            "MoeGate", [logits, bias], [2.5 * chosen / (chosen.sum() + 0.125), np.int64([[5, 1, 4]])], grouped
        ),
        "filled": Case("MoeGate", [logits], [logits[:, [1, 2, 3]], np.int64([[1, 2, 3]])], filled),
        "plain": Case(
            "Experts",
            [x, shares, indices, Const(w1), None, Const(w2)],
            [np.einsum("tk,tkh->th", shares, plain)],
            {"activation": "relu"},
        ),
        "gated": Case(
            "Experts",
            [x, shares, indices, *map(Const, (w1, b1, w2, b2, w3, b3))],
            [np.einsum("tk,tkh->th", shares, gated)],
            {"activation": "swish", "alpha": 1.5, "beta": 1.0, "limit": 2.0},
        ),
    }


def speculative_cases():
    """One decoding row, worked through docs/speculative-operators.md."""

    def count(value):
        return np.int32([value])

    def step(value):
        return np.int64([value])

    def row(*tokens):
        return np.int64([tokens])

    no, yes, zero, end, limit = np.array([False]), np.array([True]), count(0), step(2), step(20)
    proposed, accepted, prompt = row(5, 6, 7), row(6, 9, -1), row(1, 2, 3, 4, 5)
    candidates = [np.int64([[6], [9], [8]]), np.ones((3, 1), np.float32)]
    draft_state = [row(0, 0, 0), prompt, no, count(1), zero, count(9), step(5), no]
    substep_state = [row(5, -1), row(4, 5, -1), count(1), zero, count(6), step(2)]
    verdict = [row(-1, -1, -1), zero, step(4), no]
    cases = [
        Case("draft_model_postprocess", [accepted, count(9), zero, no], [count(2)]),
        Case(
            "draft_model_preprocess",
            [*draft_state, no, accepted, count(2), count(3), count(10), step(6), no, row(9, 6, 7)],
            [row(6, 9, 0), prompt, no, count(2), zero, count(8), step(4), yes, row(9, -1, -1)],
            {"truncate_first_token": 1},
        ),
        Case(
            "draft_model_update",
            [step(8), *substep_state, zero, no, no, limit, end, row(5, -1, -1)],
            [row(8, -1), row(4, 5, 8), count(1), zero, count(7), step(3), no, yes, row(5, 8, -1)],
            {"max_seq_len": 16, "substep": 0},
        ),
        Case(
            "ngram_match",
            [prompt, step(5), row(9, 2, 3), step(3), count(2), row(3, 0, 0), count(1), zero, count(7), limit],
            [row(3, 4, 5), count(3)],
            {"max_ngram_size": 2, "max_draft_tokens": 2, "token_budget": 8},
        ),
        Case(
            "top_p_candidates",
            [np.float32([[0.125, 0.5, 0.25, 0.125]]), np.float32([0.7]), zero],
            [np.float32([[0.5, 0.25, 0]]), row(1, 2, 0), count(2)],
            {"candidates_len": 3, "max_seq_len": 16},
        ),
        Case(
            "speculate_verify",
            [*verdict, zero, proposed, count(3), *candidates, limit, end, no, zero, np.int32([1, 1, 1])],
            [accepted, count(2), step(6), no],
            {"max_seq_len": 16, "verify_window": 0, "enable_topp": 0, "benchmark_mode": 0, "seed": 1},
        ),
        Case(
            "speculate_update",
            [zero, count(10), no, proposed, count(2), accepted, count(2), no, count(3), no, step(1)],
            [zero, count(12), yes, row(9, 6, 7), count(1)],
        ),
        Case(
            "speculate_set_stop_value_multi_seqs",
            [row(6, 9), count(2), row(3, 5, 6, 9), step(4), no, row([5, 6]), np.int32([[2]]), end],
            [row(6, 2), count(2), yes],
        ),
    ]
    return {case.op: case for case in cases}


# By the file's name: its domain, and a case for each of its nodes.
OPERATOR_FILES = {
    "dense.onnx": ("tensorgraft", dense_cases()),
    "conv.onnx": ("tensorgraft", conv_cases()),
    "attention.onnx": ("tensorgraft", attention_cases()),
    "experts.onnx": ("tensorgraft", expert_cases()),
    "speculative.onnx": ("tensorgraft.speculative", speculative_cases()),
}


def layer():
    """Attention under each kind of mask, in plain operators, for `optimize` to fuse."""
    text = """layer (float[2,3,4] q, float[2,4,6] kt, float[2,6,5] v, bool[3,6] keep, float[3,6] mask)
                    => (float[2,3,5] added, float[2,3,5] hidden, float[2,3,5] filled, float[2,3,2] y) {
        s1 = MatMul(q, kt)  h = Mul(s1, half)  m1 = Add(h, mask)  p1 = Softmax(m1)  added = MatMul(p1, v)
        q2 = Neg(q)  s2 = MatMul(q2, kt)  m2 = Where(keep, s2, infinite)  p2 = Softmax(m2)
        hidden = MatMul(p2, v)
        q3 = Abs(q)  s3 = MatMul(q3, kt)  m3 = Where(keep, s3, lowest)  p3 = Softmax(m3)
        filled = MatMul(p3, v)
        product = MatMul(added, w)  biased = Add(product, bias)  y = Relu(biased)
    }"""
    half, infinite, lowest = np.float32([0.5, -np.inf, np.finfo(np.float32).min])
    return parse_model(
        text, opset=18, half=half, infinite=infinite, lowest=lowest, w=wave(5, 2), bias=wave(2)
    )


LAYER_FEEDS = {"q": Q, "kt": KT, "v": V, "keep": KEEP, "mask": wave(3, 6)}


def layer_outputs():
    added = softmax(SCORES / 2 + wave(3, 6)) @ V
    hidden = softmax(np.where(KEEP, -SCORES, -np.inf)) @ V
    filled = softmax(np.where(KEEP, np.abs(np.float64(Q)) @ KT, np.finfo(np.float32).min)) @ V
    return [np.float32(y) for y in (added, hidden, filled, np.maximum(added @ wave(5, 2) + wave(2), 0))]
