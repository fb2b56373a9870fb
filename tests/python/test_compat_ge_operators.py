import numpy as np
import pytest
from ge_harness import graph_of, run_ge

import tensorgraft as tg
from harness import assert_close, random
from tensorgraft.compat.ge.error import GeError
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.graph import DataType

X, Y, V = random(2, 3, 4), random(2, 3, 4, seed=1), random(4)
M, N = random(3, 4), np.arange(-5, 7).reshape(3, 4)
PICKS = np.int32([[2, 0], [1, 1]])
F32 = np.float32


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


CASES = {
    "arithmetic": (lambda a, b: [(a + b) * 2, 1 - a / b, 3 / b], [X, V], [(X + V) * 2, 1 - X / V, 3 / V]),
    "mixed types": (
        lambda a, n: [a + n, es.Add(n, a), n * 0.5],
        [M, N],
        [F32(M + N), F32(M + N), F32(N / 2)],
    ),
    "literals keep their type": (lambda n: n + [1, 2, 3, 4], [np.int32(N)], [N + np.arange(1, 5)]),  # noqa: RUF005
    "integer division": (lambda n: [es.Div(n, 2), es.RealDiv(n, 2.0)], [N], [np.int64(N / 2), F32(N / 2)]),
    "unary": (lambda a: [es.Relu(a), es.Identity(a), es.ZerosLike(a)], [M], [M.clip(0), M, M * 0]),
    "Round": (
        lambda a: [es.Round(a), es.Round(a, decimals=1), es.Round(a, decimals=-1)],
        [F32([0.5, 1.5, 25.25])],
        [F32([0, 2, 25]), F32([0.5, 1.5, 25.2]), F32([0, 0, 30])],
    ),
    "Cast": (lambda n: es.LogicalNot(es.Cast(n, dst_type=DataType.DT_BOOL)), [N], [N == 0]),
    "MatMul": (
        lambda a, v: [es.MatMul(a, a, v, transpose_x1=True), es.MatMul(a, a, None, transpose_x2=True)],
        [M, V],
        [M.T @ M + V, M @ M.T],
    ),
    "BatchMatMul": (lambda a, b: es.BatchMatMul(a, b, adj_x2=True), [X, Y], [X @ Y.swapaxes(1, 2)]),
    "ReduceSum": (
        lambda a: [
            es.ReduceSum(a, 1, keep_dims=True),
            es.ReduceSum(a, []),
            es.ReduceSum(a, [], noop_with_empty_axes=False),
        ],
        [X],
        [X.sum(1, keepdims=True), X, X.sum()],
    ),
    "TopKV2": (
        lambda a: [es.TopKV2(a, 2).indices, es.TopKV2(a, 1, dim=0, largest=False).values],
        [M],
        [np.int32(np.argsort(-M)[:, :2]), M.min(0, keepdims=True)],
    ),
    "Reshape": (
        lambda a, shape: [
            es.Reshape(a, shape),
            es.Reshape(a, [1, 3], axis=1, num_axes=1),
            es.Reshape(a, [1], axis=-1),
        ],
        [X, np.int32([-1, 6])],
        [X.reshape(4, 6), X[:, None], X[..., None]],
    ),
    "views": (
        lambda a: [
            es.Transpose(a, [2, 0, 1]),
            es.Unsqueeze(a, axes=[0, -1]),
            es.Shape(a),
            es.Shape(a, dtype=9),
        ],
        [X],
        [X.transpose(2, 0, 1), X[None, ..., None], np.int32([2, 3, 4]), np.int64([2, 3, 4])],
    ),
    "filling": (
        lambda v, mask: [es.Fill(es.Shape(v), 7), es.BroadcastTo(v, [2, 4]), es.MaskedFill(v, mask, 0)],
        [V, V > 0],
        [np.full(4, 7), np.tile(V, (2, 1)), V.clip(max=0)],
    ),
    "elements": (
        lambda a, i: [
            es.GatherElements(a, i, dim=1),
            es.ScatterElements(a, i, [[1, 1], [1, 1]], axis=1, reduction="add"),
        ],
        [M[:2], PICKS],
        [np.take_along_axis(M[:2], PICKS, 1), M[:2] + F32([[1, 0, 1, 0], [0, 2, 0, 0]])],
    ),
    "GatherV2": (
        lambda a, i: [
            es.GatherV2(a, i, 1),
            es.GatherV2(a, i, -1, batch_dims=1),
            es.GatherV2(a, i, 1, batch_dims=1),
        ],
        [X, PICKS],
        [X[:, PICKS], *(np.stack([x.take(i, axis) for x, i in zip(X, PICKS)]) for axis in (1, 0))],
    ),
    "ConcatV2": (lambda a, b: es.ConcatV2([a, b], concat_dim=-1, N=2), [X, Y], [np.concatenate([X, Y], -1)]),
    "Split": (lambda a: es.Split(2, a, 2, num_split=2), [X], np.split(X, 2, 2)),
    "SplitV": (
        lambda a: es.SplitV(a, [1, 2], 1, 2, num_split=2) + es.SplitV(a, [-1, 1], -1, 2, num_split=2),
        [X],
        np.split(X, [1], 1) + np.split(X, [3], 2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    function, inputs, expected = CASES[name]
    assert_close(run_ge(function, *inputs), expected)


def test_batch_norm():
    x, (scale, offset, mean), variance = random(2, 3, 4, 5), random(3, 3), F32([1, 2, 3])

    def build(*inputs):
        trained = es.BatchNorm(*inputs[:3], data_format="NCHW")
        fixed = es.BatchNorm(es.Transpose(inputs[0], [0, 2, 3, 1]), *inputs[1:], is_training=False)
        return [trained.y, trained.batch_mean, trained.batch_variance, fixed.y, fixed.reserve_space_3]

    last = x.transpose(0, 2, 3, 1)
    rows = last.reshape(-1, 3)
    trained = (last - rows.mean(0)) / np.sqrt(rows.var(0) + F32(1e-4)) * scale + offset
    fixed = (last - mean) / np.sqrt(variance + F32(1e-4)) * scale + offset
    expected = [trained.transpose(0, 3, 1, 2), rows.mean(0), rows.var(0, ddof=1), fixed, F32([0])]
    assert_close(run_ge(build, x, scale, offset, mean, variance), expected)


def test_add_rms_norm():
    x, y, gamma = (np.float16(each) for each in (X, Y, V))
    total = F32(x) + F32(y)
    rstd = 1 / np.sqrt((total**2).mean(-1, keepdims=True) + F32(1e-6))
    results = run_ge(lambda *inputs: list(vars(es.AddRmsNorm(*inputs)).values()), x, y, gamma)
    assert_close(results, [np.float16(total * rstd * gamma), rstd, np.float16(total)])


def test_dynamic_quant():
    x = F32([[1, -2, 0.5], [0, 0, 0]])
    results = run_ge(lambda *inputs: list(vars(es.DynamicQuant(*inputs)).values()), x, F32([1, 2, 2]))
    assert_close(results, [np.int8([[32, -127, 32], [0, 0, 0]]), F32([4 / 127, 0])])


def test_moe_gating():
    finished = np.array([False, True, False])
    results = run_ge(lambda *inputs: list(vars(es.MoeGatingTopKSoftmax(*inputs, k=2)).values()), M, finished)
    experts = np.int32(np.where(finished[:, None], 4, np.argsort(-M)[:, :2]))
    assert_close(results, [-np.sort(-softmax(M))[:, :2], experts, np.int32([[0, 3], [1, 4], [2, 5]])])


@pytest.mark.parametrize("layout", ["BNSD", "BSND", "BSH"])
def test_prompt_flash_attention(layout):
    q, k, v = random(2, 4, 3, 8), random(2, 2, 3, 8), random(2, 2, 3, 8, seed=1)
    hidden = np.triu(np.ones((2, 3, 3), bool), 1)
    scores = np.where(hidden[:, None], -np.inf, q @ k.repeat(2, 1).swapaxes(2, 3) * 0.5)

    def laid_out(x):
        by_position = x.swapaxes(1, 2)
        return {"BNSD": x, "BSND": by_position, "BSH": by_position.reshape(2, 3, -1)}[layout]

    def build(q, k, v, mask):
        options = {"num_heads": 4, "num_key_value_heads": 2, "scale_value": 0.5, "input_layout": layout}
        return es.PromptFlashAttention(q, k, v, atten_mask=mask, **options)

    results = run_ge(build, *map(laid_out, (q, k, v)), hidden)
    assert_close(results, [laid_out(F32(softmax(scores) @ v.repeat(2, 1)))])


def test_prompt_flash_attention_with_lengths_and_a_causal_mode():
    q = random(2, 1, 3, 8)
    hidden = np.triu(np.ones((3, 3), bool), 1) | (np.arange(3) >= np.array([3, 2])[:, None, None, None])

    def build(q, lengths):
        options = {"num_heads": 1, "input_layout": "BNSD", "sparse_mode": 2}
        return es.PromptFlashAttention(q, q, q, actual_seq_lengths_kv=lengths, **options)

    expected = softmax(np.where(hidden, -np.inf, q @ q.swapaxes(2, 3))) @ q
    assert_close(run_ge(build, q, np.int64([3, 2])), [F32(expected)])


@pytest.mark.parametrize(
    ("condition", "is_true"), [(F32(2), True), (np.int32(0), False), (F32([0]), True), (F32([]), False)]
)
def test_if(condition, is_true):
    def build(cond, a, b):
        return es.If(cond, [a, b], 1, graph_of(lambda a, b: a + b, 2), graph_of(lambda a: -1 * a, 1))

    assert_close(run_ge(build, condition, M, V), [M + V if is_true else -M])


@pytest.mark.parametrize(("index", "factor"), [(0, 1), (1, 2), (2, 3), (-1, 3), (9, 3)])
def test_case(index, factor):
    branches = [graph_of(lambda a, k=k: a * k, 1) for k in (1, 2, 3)]
    assert_close(run_ge(lambda i, a: es.Case(i, [a], 1, branches), np.int32(index), V), [V * factor])


@pytest.mark.parametrize("count", [0, 3])
def test_while(count):
    cond, body = graph_of(lambda n, a: n, 2), graph_of(lambda n, a: [n - 1, es.ConcatV2([a, a], 0, N=2)], 2)
    results = run_ge(lambda *inputs: es.While(list(inputs), 2, cond, body), np.int32(count), V)
    assert_close(results, [np.int32(0), np.tile(V, 2**count)])


def test_for_with_and_without_the_counter():
    def build(a):
        counted = es.For(7, 0, -3, [a], 1, graph_of(lambda i, a: a + i, 2))
        return counted + es.For(0, 3, 1, [a], 1, graph_of(lambda a: a * 2, 1))

    assert_close(run_ge(build, V), [V + 7 + 4 + 1, V * 8])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: es.MatMul(a, a), "MatMul_0/.*4 and 3 differ"),
        (lambda a: es.Split(0, a, 2, num_split=2), "into 2 equal parts"),
        (lambda a: es.Split(1, a, 3, num_split=2), "has 3 outputs but gives 2"),
        (lambda a: es.Transpose(a, es.Shape(a)), "perm that is not a constant"),
        (lambda a: es.Cast(a, dst_type=DataType.DT_QINT8), "DT_QINT8"),
        (lambda a: es.GatherV2(a, [3], 0), "index 3"),
    ],
)
def test_engine_errors(function, message):
    with pytest.raises(GeError, match=f"^RunGraph failed; graph_id=0; .*{message}"):
        run_ge(function, M)


@pytest.mark.parametrize(
    "name", ["HcomAllReduce", "HcomAllGather", "HcomReduceScatter", "GroupedMatmulFinalizeRouting"]
)
def test_what_is_left_out_says_so(name):
    with pytest.raises(tg.UnsupportedError, match=name):
        graph_of(getattr(es, name), 1)
