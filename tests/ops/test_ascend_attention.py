"""CANN's attention operators, against the formulas of its documentation."""

import numpy as np
import pytest
from attention_formula import attention, merged

from harness import Const, check_op, check_op_error, random

FLASH = "FlashAttentionSoftmaxFp32"
PROMPT = "PromptFlashAttention"


def length(tokens):
    return np.array([tokens], np.int32)


@pytest.mark.parametrize("wrap", [np.asarray, Const])
def test_flash_attention_with_its_defaults(wrap):
    q, k, v, mask = random(3, 1, 5, 64), random(3, 1, 7, 64), random(3, 1, 7, 64, seed=1), random(3, 1, 5, 7)
    inputs = [q[:, 0], k[:, 0], v[:, 0], wrap(length(5)), wrap(length(7))]
    check_op(FLASH, inputs, attention(q, k, v)[:, 0])
    check_op(FLASH, [*inputs, mask], attention(q, k, v, bias=mask)[:, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_flash_attention_with_several_heads(dtype):
    q, k = random(2, 4, 9, 8, dtype=dtype), random(2, 2, 6, 8, dtype=dtype)
    mask = random(1, 4, 9, 6, dtype=dtype)
    inputs = [merged(q), merged(k), merged(-k), length(9), length(6), mask]
    check_op(FLASH, inputs, merged(attention(q, k, -k, 0.25, mask)), embedSize=8, tor=0.25)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, random(2, 5, 80), r"float32\[2,5,80\] must be a multiple of embedSize, 64"),
        (0, random(2, 1, 5, 64), "must have rank 3"),
        (2, random(2, 6, 64), r"value float32\[2,6,64\] do not fit together"),
        (3, length(4), "qSeqLen, the number of tokens, must be 5 but holds 4"),
        (4, Const(length(8)), "kvSeqLen, the number of tokens, must be 7 but holds 8"),
        (4, np.array([7, 7], np.int32), r"kvSeqLen must hold one length but is int32\[2\]"),
        (5, random(2, 5, 7), "the mask must have rank 4"),
        (5, random(2, 1, 7, 5), "for 5 queries and 7 keys"),
    ],
)
def test_flash_attention_errors(index, value, message):
    inputs = [random(2, 5, 64), random(2, 7, 64), random(2, 7, 64), length(5), length(7), None]
    inputs[index] = value
    check_op_error(FLASH, inputs, message)


Q, K, V = random(2, 4, 5, 8), random(2, 2, 7, 8), random(2, 2, 7, 8, seed=1)
SETTINGS = {"num_heads": 4, "num_key_value_heads": 2, "scale_value": 0.25}
LAYOUTS = {"BSH": merged, "BSND": lambda x: x.swapaxes(1, 2), "BNSD": lambda x: x}
TRIANGLE = np.triu(np.ones((16, 16), bool), 1)


@pytest.mark.parametrize("layout", [*LAYOUTS, "BNSD_BSND"])
def test_prompt_layouts_hide_nothing_without_a_mask(layout):
    given, returned = (LAYOUTS[layout.split("_")[side]] for side in (0, -1))
    shift = random(1, 4, 6, 8)
    expected = returned(attention(Q, K, V, 0.25, shift[..., :5, :7]))
    check_op(PROMPT, [given(Q), given(K), given(V), shift], expected, input_layout=layout, **SETTINGS)


@pytest.mark.parametrize("mode", range(5))
@pytest.mark.parametrize("with_lengths", [False, True])
def test_prompt_sparse_modes(mode, with_lengths):
    lengths = [np.array([5, 3]), np.array([4, 6, 1])] if with_lengths else [np.array([5]), np.array([7])]
    queries, keys = (x[:2].reshape(-1, 1, 1, 1) for x in lengths)
    query, key = np.arange(5)[:, None], np.arange(7)
    ahead = key - query - (keys - queries if mode > 2 else 0)
    hidden = (random(2, 5, 7) > 0.5).astype(np.int8)
    band, unmasked = (ahead >= -2) & (ahead <= 1), hidden[:, None] == 0
    visible = [band & unmasked, unmasked, ahead <= 0, ahead <= 0, band][mode]
    expected = attention(Q, K, V, 0.25, visible=visible & (query < queries) & (key < keys))
    inputs = [Q, K, V, None, hidden if mode < 2 else TRIANGLE, *(lengths if with_lengths else [])]
    window = {"sparse_mode": mode, "pre_tokens": 2, "next_tokens": 1}
    check_op(PROMPT, inputs, expected, input_layout="BNSD", **window, **SETTINGS)


@pytest.mark.parametrize(
    ("extra", "attributes", "message"),
    [
        ([], {"num_heads": 2}, r"float32\[2,4,5,8\] must have 2 heads in the layout BNSD"),
        ([], {"input_layout": "TND"}, "must be one of BSH, BSND, BNSD, BNSD_BSND"),
        ([], {"sparse_mode": 5}, "sparse_mode 5 is not supported"),
        ([], {"sparse_mode": 1}, "needs atten_mask"),
        ([None, TRIANGLE[:5, :6]], {}, "must cover 5 queries and 7 keys"),
        ([None, None, None, np.array([7, 8])], {}, "actual_seq_lengths_kv must be from 0 to 7 but holds 8"),
        ([None, None, None, None, random(1)], {}, "quantisation is not supported"),
    ],
)
def test_prompt_errors(extra, attributes, message):
    check_op_error(PROMPT, [Q, K, V, *extra], message, **SETTINGS | {"input_layout": "BNSD"} | attributes)
