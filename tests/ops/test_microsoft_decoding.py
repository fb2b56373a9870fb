"""ONNX Runtime's operators with a cache of a fixed size, or with a state for each of several packed texts."""

import numpy as np
import onnxruntime
import pytest

from harness import Const, check_model, check_op, check_op_error, op_model, random

OFFSETS = np.int32([0, 5, 6, 9])


def check(op, inputs, expected=None, **options):
    check_op(op, inputs, expected, domain="com.microsoft", **options)


def cache(batch, heads, length, used, size, seed):
    entries = random(batch, heads, length, size, seed=seed)
    return entries * (np.arange(length) < np.reshape(used, (-1, 1, 1)))[..., None]


def with_shared_caches(op, inputs, caches, **options):
    """ONNX Runtime's outputs, where outputs 1 and 2 must lie in the memory of the inputs `caches`."""
    model, feeds = op_model(op, inputs, domain="com.microsoft", outputs=3, **options)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(x)) for name, x in feeds.items()}
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    for output, source in enumerate(caches, 1):
        binding.bind_ortvalue_output(f"y{output}", values[f"x{source}"])
    session.run_with_iobinding(binding)
    return tuple(binding.copy_outputs_to_cpu())


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("rotary", [0, 1])
@pytest.mark.parametrize(("tokens", "lengths"), [(53, [53, 53]), (1, [50, 35])], ids=["prompt", "step"])
def test_sparse_attention(tokens, lengths, rotary, packed):
    rows = np.int32([[0, 1, 3, 5, 8], [0, 1, 3, 6, 9]])
    columns = np.int32([[0, 0, 1, 1, 2, 1, 2, 3, -1], [0, 0, 1, 0, 1, 2, 0, 2, 3]])
    qkv = [random(2, tokens, 64), random(2, tokens, 32), random(2, tokens, 32, seed=1)]
    qkv = [np.concatenate(qkv, -1), None, None] if packed else qkv
    caches = [cache(2, 2, 60, np.subtract(lengths, tokens), 16, seed) for seed in (0, 1)]
    angles = [np.cos(random(64, 8)), np.sin(random(64, 8))] * rotary
    options = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16, "do_rotary": rotary}

    def inputs(texts):
        own = [x if x is None else x[texts] for x in qkv + caches]
        return [
            *own,
            Const(rows),
            columns,
            np.int32([max(lengths[texts])]),
            np.int32(lengths[texts]),
            *angles,
        ]

    # ONNX Runtime reads memory that it has not written for the shorter text of a batch.
    alone = [
        with_shared_caches("SparseAttention", inputs(slice(i, i + 1)), (3, 4), **options) for i in (0, 1)
    ]
    check("SparseAttention", inputs(slice(2)), tuple(map(np.concatenate, zip(*alone))), **options)


def test_a_sparse_layout_that_points_outside_itself():
    x, empty = random(1, 2, 16), np.zeros((1, 1, 16, 16), np.float32)
    inputs = [x, x, x, empty, empty, np.int32([[0, 1]]), np.int32([[1]]), np.int32([2]), np.int32([2])]
    options = {
        "domain": "com.microsoft",
        "outputs": 3,
        "num_heads": 1,
        "kv_num_heads": 1,
        "sparse_block_size": 16,
    }
    check_op_error("SparseAttention", inputs, "block_col_indices", **options)


@pytest.mark.parametrize("has_beams", [False, True])
@pytest.mark.parametrize("op", ["DecoderMaskedMultiHeadAttention", "MultiHeadAttention"])
def test_a_step_with_a_fixed_cache(op, has_beams):
    qkv = [random(4, 1, 32, seed=seed) for seed in range(3)]
    caches = [cache(4, 2, 9, 5, 16, seed) for seed in (0, 1)]
    beams = (random(2, 2, 9) > 0).astype(np.int32) if has_beams else None
    options = {"num_heads": 2}
    if op == "MultiHeadAttention":
        inputs, places = [*qkv, random(96), None, None, *caches, np.int32([5]), beams], (6, 7)
    else:
        width = np.int32([2]) if has_beams else None
        inputs, places = [*qkv, None, None, *caches, np.int32([5]), width, beams, random(96)], (5, 6)
        options["past_present_share_buffer"] = 1
    check(op, inputs, with_shared_caches(op, inputs, places, **options), **options)


def test_cross_attention_of_a_decoder():
    mask = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
    inputs = [random(2, 1, 32), random(2, 2, 5, 16), random(2, 2, 5, 16, seed=1), mask]
    check("DecoderMaskedMultiHeadAttention", inputs, num_heads=2)


def test_the_scores_of_multi_head_attention():
    qkv = [random(2, 3, 32, seed=seed) for seed in range(3)]
    caches = [random(2, 2, 4, 16, seed=seed) for seed in range(2)]
    inputs = [*qkv, None, None, random(1, 2, 3, 7), *caches]
    model, feeds = op_model("MultiHeadAttention", inputs, domain="com.microsoft", outputs=4, num_heads=2)
    model.graph.output[3].type.tensor_type.elem_type = model.graph.input[0].type.tensor_type.elem_type
    check_model(model, feeds)


@pytest.mark.parametrize(("dilation", "activation"), [(1, "none"), (2, "silu")])
def test_a_convolution_of_packed_texts(dilation, activation):
    inputs = [random(9, 6), Const(random(6, 1, 4)), OFFSETS, Const(random(6)), random(3, 6, 3 * dilation)]
    check("VarlenCausalConvWithState", inputs, outputs=3, dilation=dilation, activation=activation)


@pytest.mark.parametrize("offsets", [[0, 5, 4, 9], [0, 5, 6, 8], [1, 5, 6, 9], [0, 5, 6, 10]])
def test_offsets_that_do_not_divide_the_tokens(offsets):
    inputs = [random(9, 6), random(6, 1, 4), np.int32(offsets), None, random(3, 6, 3)]
    check_op_error("VarlenCausalConvWithState", inputs, "lengths", domain="com.microsoft", outputs=2)


@pytest.mark.parametrize("tokens", [(9,), (3, 3), "ragged"])
@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_gated_delta_net(rule, tokens):
    offsets, tokens = (OFFSETS, (9,)) if tokens == "ragged" else (None, tokens)
    qkv = [random(*tokens, 2, 8), random(*tokens, 2, 8, seed=1), random(*tokens, 4, 6)]
    decay = -np.abs(random(*tokens, 4)) if "gated" in rule else None
    beta = random(*tokens, 4, seed=1) if "delta" in rule else None
    options = {"update_rule": rule, "qk_l2_norm": 1, "beta_activation": "none" if beta is None else "sigmoid"}
    check("GatedDeltaNet", [*qkv, offsets, decay, beta, random(3, 4, 6, 8)], outputs=2, **options)


@pytest.mark.parametrize(("gate", "width"), [("softplus", ()), ("sigmoid", ()), ("kda", (8,))])
def test_gated_delta_net_on_raw_projections(gate, width):
    gates = [random(9, 4, *width), np.abs(random(9, 4, seed=1)) / 2]
    inputs = [
        random(9, 56),
        None,
        None,
        OFFSETS,
        *gates,
        random(3, 4, 6, 8),
        random(4),
        random(4, *width, seed=1),
    ]
    check("GatedDeltaNet", inputs, outputs=2, qk_l2_norm=1, gate_activation=gate)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    "extras", ["", "past", "end", "past end reset", "segments", "past segments end reset"]
)
def test_hashes_of_ngrams(extras, dtype):
    def given(word, values):
        return np.array(values, dtype) if word in extras else None

    ids = np.array([7, 2, 9, 40000, 5, 2, 3, 8, 2], dtype)
    tables = [
        np.array([np.iinfo(dtype).max // 3, 77777, -12345], dtype),
        np.array([101, 103, 107, 109], dtype),
    ]
    rest = [given("past", [[2, 4], [6, 2], [1, 3]]), given("past", [0, 200, 400, 600]), given("end", 2)]
    segments = np.int32([0, 0, 1, 1, 1, 2, 0, 1, 0]) if "segments" in extras else None
    options = {
        "max_ngram_size": 3,
        "n_head_per_ngram": 2,
        "pad_id": 11,
        "reset_on_eos": int("reset" in extras),
    }
    by_row = segments if segments is None else segments.reshape(3, 3)
    check("NGramHashMapping", [ids.reshape(3, 3), *tables, *rest, by_row], outputs=2, **options)
    earlier = np.int32([[1, 0], [2, 2], [0, 3]]) if "past segments" in extras else None
    inputs = [ids, *tables, OFFSETS, *rest, segments, earlier]
    check("VarlenNGramHashMapping", inputs, outputs=2 if segments is None else 3, **options)


@pytest.mark.parametrize("predicted", [None, [3, 4, 9, 9, 9, 9], [3, 4, 2, 3, 5, 1], [2, 2, 2, 2, 2, 2]])
def test_bifurcation_detector(predicted):
    inputs = [np.int64([1, 2, 3, 4, 2, 3, 5]), np.int64([0, 1, 2]), np.int64([2])]
    check("BifurcationDetector", inputs + [np.int64(predicted or [])] * bool(predicted), outputs=2)


def test_word_conv_embedding():
    words = np.int32([[1, 2, 3, 4, 5], [4, 3, 2, 0, 0], [5, 0, 0, 0, 0]])
    check("WordConvEmbedding", [words, random(3, 1, 2, 4) / 2, random(3), random(6, 4)])
