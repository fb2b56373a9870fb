"""FusedAttention on sizes around each edge of its kernel, and the standard Attention's way to it."""

import numpy as np
import pytest
from attention_formula import attention

from harness import check_op, check_op_error, op_model, random
from tensorgraft import _native

OWN = {"domain": "tensorgraft", "opset": 1}
ORDER = ("mask", "row_bias", "column_bias", "keep", "starts", "ends", "sink")
LOWEST = np.finfo(np.float32).min
# Queries and keys: read in place, packed in one block, and packed in several of either.
SIZES = [(1, 1), (1, 300), (3, 131), (4, 17), (16, 16), (50, 97), (200, 530)]


def operands(queries, keys, heads=2, key_heads=2):
    return random(2, heads, queries, 19), random(2, key_heads, keys, 19), random(2, key_heads, keys, 70)


def check(q, k, v, expected, **given):
    extra = [given.pop(name, None) for name in ORDER]
    attributes = {"scale": q.shape[-1] ** -0.5, "group": q.shape[1] // k.shape[1], "zero_masked_rows": 2}
    check_op("FusedAttention", [q, k.swapaxes(2, 3), v, *extra], expected, **OWN, **attributes | given)


@pytest.mark.parametrize(("queries", "keys"), SIZES)
@pytest.mark.parametrize("window", [3, 140, 10**6])
def test_a_range_of_keys_for_each_query(queries, keys, window):
    q, k, v = operands(queries, keys)
    ends = np.arange(queries)[:, None] + np.array([keys - queries + 1, -110]).reshape(2, 1, 1, 1)
    visible = (np.arange(keys) < ends) & (np.arange(keys) >= ends - window)
    check(q, k, v, attention(q, k, v, visible=visible), starts=ends - window, ends=ends)


@pytest.mark.parametrize(("queries", "keys"), SIZES)
def test_masks_that_hide_the_ends_or_have_holes(queries, keys):
    q, k, v = operands(queries, keys)
    band = np.abs(np.arange(keys) - np.linspace(0, keys - 1, queries)[:, None]) < keys / 4 + 1
    for keep in (band, band & (random(2, 1, queries, keys) > 0), band[-1], random(queries, 1) > 0):
        check(q, k, v, attention(q, k, v, visible=keep), keep=keep)
    bias = random(2, queries, keys)
    for fill in (LOWEST, -np.inf):
        check(q, k, v, attention(q, k, v, bias=bias, visible=band), mask=np.where(band, bias, fill))


@pytest.mark.parametrize("queries", [1, 7])
def test_a_long_row_of_the_lowest_float_is_an_even_mix(queries):
    q, k, v = operands(queries, 200)
    mask = np.full(200, LOWEST)
    mask[150:] = -np.inf
    check(q, k, v, attention(0 * q, k, v, visible=mask > -np.inf), mask=mask)


@pytest.mark.parametrize(("queries", "keys"), SIZES[:-1])
@pytest.mark.parametrize(("heads", "key_heads"), [(6, 2), (11, 1)])
def test_shared_heads_with_everything_at_once(queries, keys, heads, key_heads):
    q, k, v = operands(queries, keys, heads, key_heads)
    mask, sink, keep = random(heads, 1, keys), random(heads, 1, 1), random(queries, keys) > -1
    ends = np.random.default_rng(0).integers(0, keys + 1, (2, heads, queries, 1))
    y = attention(q, k, v, bias=mask, visible=keep & (np.arange(keys) < ends), softcap=1.5, sink=sink)
    check(q, k, v, y, mask=mask, keep=keep, ends=ends, sink=sink, softcap=1.5)


@pytest.mark.parametrize("queries", [2, 120])
def test_a_factored_bias_under_a_window(queries):
    q, k, v = operands(queries, 23 * 14)
    rows, columns = random(2, queries, 23), random(2, queries, 14)
    bias = (rows[..., None] + columns[..., None, :]).reshape(2, queries, -1)
    y = attention(q, k, v, bias=bias, visible=np.arange(23 * 14) >= 75)
    check(q, k, v, y, row_bias=rows, column_bias=columns, starts=np.int64(75))


@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize(("mode", "masked", "spoilt"), [(0, np.nan, np.nan), (1, 0, 0), (2, 0, np.nan)])
def test_which_rows_are_zeroed(queries, mode, masked, spoilt):
    q, k, v = operands(queries, 5)
    q[1, :, :, 0] = np.nan
    expected = np.empty((2, 2, queries, 70), np.float32)
    expected[0], expected[1] = masked, spoilt
    check(q, k, v, expected, ends=np.array([0, 5]).reshape(2, 1, 1, 1), zero_masked_rows=mode)


@pytest.mark.parametrize("queries", [1, 9])
def test_the_spare_part_of_a_cache_is_not_read(queries):
    q, k, v = operands(queries, 40)
    expected = attention(q, k[:, :, :21], v[:, :, :21])
    k[:, :, 21:] = v[:, :, 21:] = np.nan
    check_op("Attention", [q, k, v, None, None, None, np.array([21, 21])], expected, opset=24)


@pytest.mark.parametrize(("queries", "keys"), SIZES[1:])
@pytest.mark.parametrize("mode", [0, 1, 2])
def test_what_keep_does_to_a_score(queries, keys, mode):
    q, k, v = operands(queries, keys)
    mask = random(queries, keys)
    for keep in (np.arange(keys) % 3 != 2, np.arange(keys) < keys - 1, np.arange(queries)[:, None] != 1):
        scores = q.astype(np.float64) @ k.swapaxes(2, 3) / 19**0.5
        if mode == 2:
            expected = attention(0 * q, k, v, bias=np.where(keep, scores, 0) + mask)
        else:
            expected = attention(q, k, v, bias=mask, visible=keep)
        check(q, k, v, expected, mask=mask, keep=keep, keep_mode=mode)


def test_a_causal_attention_builds_no_matrix_and_copies_no_head():
    q, k, v = operands(3000, 3000, 4, 2)
    model, _ = op_model("Attention", [q, k, v], opset=25, is_causal=1, left_window_size=9, softcap=3.0)
    result = _native._rewrite(model)
    assert result["operators"] == {"Transpose": 1, "FusedAttention": 1}
    assert "3000,3000" not in result["graph"].text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"keep": random(3, 6)}, r"must be bool but is float32\["),
        ({"keep": random(2, 6) > 0}, r"mask must broadcast to \[2,4,3,6\] but is bool\[2,6\]"),
        ({"ends": np.zeros(3, np.int64)}, r"key lengths must broadcast to \[2,4,3,1\] but is int64\[3\]"),
        ({"group": 4}, r"must have 4 heads for each head of float32\[2,2,19,6\]"),
        ({"group": 0}, "'group' must be positive"),
        ({"zero_masked_rows": 3}, "must be 0, 1 or 2 but is 3"),
    ],
)
def test_what_does_not_fit_is_named(given, message):
    q, k, v = operands(3, 6, 4, 2)
    inputs = [q, k.swapaxes(2, 3), v, *map(given.get, ORDER)]
    attributes = {"group": 2} | {name: value for name, value in given.items() if name not in ORDER}
    check_op_error("FusedAttention", inputs, message, **OWN, **attributes)


def test_a_length_beyond_the_cache_is_named():
    inputs = [*operands(3, 6), None, None, None, np.array([6, 7])]
    check_op_error("Attention", inputs, "nonpad_kv_seqlen must be from 0 to 6 but holds 7", opset=24)


@pytest.mark.parametrize("queries", [1, 9])
def test_a_row_without_keys_is_wholly_masked_if_its_sink_is_too(queries):
    zeros = np.zeros((2, 2, queries, 70), np.float32)
    check(*operands(queries, 5), zeros, ends=np.int64(0), sink=np.float32([[[-np.inf]], [[1]]]))
