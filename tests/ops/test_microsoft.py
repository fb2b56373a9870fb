"""The float operators of the com.microsoft domain, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import tensorgraft as tg
from harness import (
    Const,
    assert_close,
    check_model,
    check_op,
    check_op_error,
    op_model,
    random,
    run_onnxruntime,
)

check = partial(check_op, domain="com.microsoft")
model_of = partial(op_model, domain="com.microsoft")
i32 = np.int32


@pytest.mark.parametrize(
    ("op", "biases", "attributes"),
    [
        ("Gelu", 0, {}),
        ("BiasGelu", 1, {}),
        ("FastGelu", 0, {}),
        ("FastGelu", 1, {}),
        ("QuickGelu", 0, {}),
        ("QuickGelu", 0, {"alpha": 1.0}),
    ],
)
def test_activations(op, biases, attributes):
    check(op, [random(2, 3, 9) * 3] + [random(9)] * biases, **attributes)


@pytest.mark.parametrize(
    ("a", "b", "attributes"),
    [
        ((2, 3, 4), (4, 5), {"alpha": 0.5}),
        ((2, 4, 3), (2, 5, 4), {"transA": 1, "transB": 1}),
        ((3, 2, 6, 4), (5, 2, 6, 4), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
        ((4,), (4, 5), {"transA": 1}),
    ],
)
def test_fused_matmul(a, b, attributes):
    check("FusedMatMul", [random(*a), random(*b)], **attributes)


@pytest.mark.parametrize(("axis", "scale"), [(-1, (8,)), (1, (3, 8))])
def test_simplified_layer_norm_is_in_the_default_domain(axis, scale):
    check_op("SimplifiedLayerNormalization", [random(2, 3, 8), random(*scale)], axis=axis, outputs=2)


@pytest.mark.parametrize("skip", [(2, 3, 8), (3, 8)])
@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@pytest.mark.parametrize("vectors", [1, 2, 3])
def test_skip_norms(op, skip, vectors):
    parameters = [Const(random(8, seed=i)) for i in range(min(vectors, 2 if "Simplified" in op else 3))]
    model, feeds = model_of(
        op, [random(2, 3, 8), random(*skip, seed=1), *parameters], outputs=4, epsilon=1e-3
    )
    check_model(model, feeds)
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    check_model(model, feeds)


@pytest.mark.parametrize("is_full", [False, True])
def test_embed_layer_norm(is_full):
    ids = i32([[1, 8, 3], [0, 2, 2]])
    segments = [ids % 2, Const(random(2, 8))] if is_full else [None, None]
    rest = [i32([[1, 1, 1], [1, 0, 0]]), i32([[4, 2, 0]])] if is_full else []
    tables = [
        Const(random(9, 8)),
        Const(random(5, 8)),
        segments[1],
        Const(random(8)),
        Const(random(8, seed=1)),
    ]
    check("EmbedLayerNormalization", [ids, segments[0], *tables, *rest], outputs=3)


def rotary_tables(width):
    return [Const(np.cos(random(20, width))), Const(np.sin(random(20, width)))]


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [np.int64([5]), np.int64([[0, 7, 2], [9, 1, 1]])])
@pytest.mark.parametrize(
    ("shape", "width", "attributes"),
    [
        ((2, 3, 16), 4, {}),
        ((2, 4, 3, 8), 4, {}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4}),
    ],
)
def test_rotary_embedding(interleaved, positions, shape, width, attributes):
    inputs = [random(*shape), positions, *rotary_tables(width)]
    check("RotaryEmbedding", inputs, interleaved=interleaved, **attributes)


def masks(keys):
    """For a batch of 2 with 3 queries. Each keeps the first key, which every query can see."""
    holes = (random(2, 3, keys) > 0).astype(i32)
    holes[..., 0] = 1
    return {"none": None, "lengths": i32([keys, 2]), "keys": holes[:, 0].copy(), "pairs": holes}


@pytest.mark.parametrize("mask", ["none", "lengths", "keys", "pairs"])
@pytest.mark.parametrize("past", [0, 4])
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_masks_and_past(mask, past, causal):
    given = masks(past + 3)[mask]
    cache = random(2, 2, 2, past, 4) if past else None
    options = {"num_heads": 2, "unidirectional": causal}
    inputs = [random(2, 3, 6), Const(random(6, 24) / 2), Const(random(24)), given, cache]
    check("Attention", inputs, outputs=2 if past else 1, **options)
    qkv = [random(2, 3, 8, seed=i) for i in range(3)]
    rest = [Const(random(24)), given, random(1, 2, 3, past + 3), *(cache if past else [])]
    check("MultiHeadAttention", qkv + rest, outputs=3 if past else 1, scale=0.3, **options)


def test_attention_with_left_padding_and_wider_values():
    inputs = [
        random(2, 5, 6),
        Const(random(6, 28) / 2),
        random(28),
        i32([5, 4, 2, 0]),
        None,
        random(2, 1, 5, 5),
    ]
    check("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 12], mask_filter_value=-3.0)


def test_cross_attention():
    query = random(2, 3, 8)
    check("MultiHeadAttention", [query, random(2, 5, 8), random(2, 5, 12), random(28)], num_heads=2)
    check("MultiHeadAttention", [query, random(2, 2, 5, 4), random(2, 2, 5, 4, seed=1)], num_heads=2)


def test_causal_attention_with_more_keys_than_queries():
    q, k, v = random(2, 3, 8), random(2, 5, 8), random(2, 5, 8, seed=1)
    options = {"num_heads": 2, "unidirectional": 1}
    check("MultiHeadAttention", [q[:, :1].copy(), k, v], **options)
    # Given the later keys, ONNX Runtime hides them from every query but the last.
    earlier = [q, k[:, :3].copy(), v[:, :3].copy()]
    (expected,) = run_onnxruntime(*model_of("MultiHeadAttention", earlier, **options))
    check("MultiHeadAttention", [q, k, v], expected, **options)


def test_packed_multi_head_attention():
    packed = random(2, 3, 2, 3, 4)
    q, k, v = (packed[:, :, :, i].reshape(2, 3, 8) for i in range(3))
    (expected,) = run_onnxruntime(*model_of("MultiHeadAttention", [q, k, v], num_heads=2))
    check("MultiHeadAttention", [packed], expected, num_heads=2)
    check("MultiHeadAttention", [q, packed[:, :, :, 1:].copy()], expected, num_heads=2)


GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
# The new tokens, each sequence's length with them, and the size of the cache that comes in.
STEPS = {
    "prompt": (5, [5, 5], 0),
    "token": (1, [7, 7], 6),
    "ragged token": (1, [7, 3], 6),
    "chunk": (3, [7], 4),
    "spare room": (1, [5, 7], 12),
}


def group_inputs(step):
    tokens, lengths, capacity = STEPS[step]
    batch = len(lengths)
    qkv = [random(batch, tokens, width, seed=i) for i, width in enumerate([64, 32, 32])]
    caches = [random(batch, 2, capacity, 16, seed=i) for i in range(2)]
    for cache in caches:
        for row, length in zip(cache, lengths):
            row[:, length - tokens :] = np.nan
    return [*qkv, *caches, i32(lengths) - 1, i32(max(lengths))]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "attributes",
    [{}, {"local_window_size": 2}, {"softcap": 1.5, "scale": 0.4}, {"smooth_softmax": 1}, {"causal": 0}],
)
def test_group_query_attention(step, attributes):
    check("GroupQueryAttention", group_inputs(step), **GROUPS, **attributes)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("interleaved", [0, 1])
def test_group_query_attention_packed_with_rotary(step, interleaved):
    inputs = group_inputs(step)
    inputs[:3] = [np.concatenate(inputs[:3], axis=2), None, None]
    check(
        "GroupQueryAttention",
        inputs + rotary_tables(8),
        do_rotary=1,
        rotary_interleaved=interleaved,
        **GROUPS,
    )


@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention_with_positions_bias_and_sink(step):
    tokens, lengths, _ = STEPS[step]
    positions = np.arange(len(lengths) * tokens).reshape(-1, tokens)[:, ::-1].copy()
    extras = [positions, random(1, 4, tokens, max(lengths)), random(4)]
    check(
        "GroupQueryAttention",
        group_inputs(step) + rotary_tables(8) + extras,
        do_rotary=1,
        softcap=3.0,
        **GROUPS,
    )


@pytest.mark.parametrize("window", [-1, 1, 2])
@pytest.mark.parametrize("attributes", [{}, {"softcap": 2.0}, {"smooth_softmax": 1}])
def test_group_query_attention_on_a_padded_prompt_without_a_cache(window, attributes):
    inputs = group_inputs("prompt")
    inputs[3:6] = [None, None, i32([4, 1])]
    check("GroupQueryAttention", inputs, local_window_size=window, **GROUPS, **attributes)


@pytest.mark.parametrize("step", ["token", "ragged token", "chunk"])
@pytest.mark.parametrize("attributes", [{}, {"do_rotary": 1}, {"local_window_size": 2}])
def test_group_query_attention_on_another_layers_cache(step, attributes):
    q, k, v, _, _, last, total = group_inputs(step)
    caches = [random(len(q), 2, total, 16, seed=i) for i in range(2)]
    inputs = [q, k[:, :0], v[:, :0], *caches, last, total, *rotary_tables(8)]
    check("GroupQueryAttention", inputs, **GROUPS, **attributes)


def test_group_query_attention_in_float16():
    inputs = [x.astype(np.float16) if x.dtype == np.float32 else x for x in group_inputs("ragged token")]
    check("GroupQueryAttention", inputs, **GROUPS)


def test_one_session_decodes_with_a_growing_cache():
    model, feeds = model_of("GroupQueryAttention", group_inputs("prompt"), dynamic=True, **GROUPS)
    for value in model.graph.input[:5]:
        value.type.tensor_type.shape.dim[-1].dim_value = feeds[value.name].shape[-1]
    for value in model.graph.input[3:5]:
        value.type.tensor_type.shape.dim[1].dim_value = 2
    session = tg.Session(model)
    for length in range(6, 10):
        results = list(session.run(feeds).values())
        assert_close(results, run_onnxruntime(model, feeds))
        qkv = [random(2, 1, width, seed=length + i) for i, width in enumerate([64, 32, 32])]
        feeds = dict(zip(feeds, [*qkv, *results[1:], i32([length - 1] * 2), i32(length)]))


def test_group_query_attention_normalises_heads():
    q, k, *rest = group_inputs("token")
    weights = [random(16), random(16, seed=1)]

    def normalised(x, weight):
        heads = x.reshape(-1, 16)
        return (heads / np.sqrt((heads**2).mean(1, keepdims=True) + 1e-6) * weight).reshape(x.shape)

    plain = [*map(normalised, [q, k], weights), *rest]
    expected = tuple(run_onnxruntime(*model_of("GroupQueryAttention", plain, **GROUPS)))
    check("GroupQueryAttention", [q, k, *rest, *[None] * 7, *weights], expected, **GROUPS)


QKV = [random(2, 3, 8)] * 3


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("MultiHeadAttention", QKV, {"num_heads": 3}, r"cannot split float32\[2,3,8\] into 3 heads"),
        ("MultiHeadAttention", QKV, {"num_heads": 0}, "num_heads"),
        ("MultiHeadAttention", [*QKV, None, np.ones((2, 2), i32)], {"num_heads": 2}, "the number of keys, 3"),
        ("MultiHeadAttention", [*QKV, None, np.ones(8, i32)], {"num_heads": 2}, "8 mask positions"),
        (
            "Attention",
            [QKV[0], random(8, 24)],
            {"num_heads": 2, "do_rotary": 1},
            "do_rotary is not supported",
        ),
        ("GroupQueryAttention", group_inputs("token"), GROUPS | {"do_rotary": 1}, "needs cos_cache"),
        (
            "GroupQueryAttention",
            group_inputs("token"),
            GROUPS | {"k_quant_type": "PER_TENSOR"},
            "quantised cache",
        ),
        (
            "GroupQueryAttention",
            group_inputs("token"),
            GROUPS | {"sliding_window_cache": 1},
            "sliding_window",
        ),
        (
            "GroupQueryAttention",
            [*group_inputs("token")[:5], i32([6, 9]), i32(7)],
            GROUPS,
            "seqlens_k must be from -1 to . but holds 9",
        ),
        (
            "GroupQueryAttention",
            [*group_inputs("token")[:5], i32([6, 8]), i32(9)],
            GROUPS,
            "seqlens_k must be from -1 to . but holds 8",
        ),
        (
            "GroupQueryAttention",
            [*group_inputs("spare room")[:5], i32([4, 8]), i32(7)],
            GROUPS,
            "seqlens_k must be from -1 to . but holds 8",
        ),
        ("RotaryEmbedding", [QKV[0], np.int64([19]), *rotary_tables(4)], {}, "20"),
    ],
)
def test_refusals(op, inputs, attributes, message):
    check_op_error(op, inputs, message, domain="com.microsoft", **attributes)
