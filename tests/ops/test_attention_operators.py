"""The attention operators and their relatives, against their formulas."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random


def attention(q, k, v, bias=0.0):
    k, v = (x.astype(np.float64).repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias)
    return (weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-300)).astype(np.float32)


@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("mask_shape", [(5,), (3, 5), (4, 3, 5), (2, 1, 1, 5), (2, 4, 3, 5)])
def test_masks_with_shared_heads(key_heads, mask_shape):
    q, k, v = random(2, 4, 3, 8), random(2, key_heads, 5, 8), random(2, key_heads, 5, 6)
    bias = random(*mask_shape)
    check_op("Attention", [q, k, v, bias], attention(q, k, v, bias))
    check_op("Attention", [q, k, v, bias > 0], attention(q, k, v, np.where(bias > 0, 0, -np.inf)))


def test_causal_window_after_a_past():
    q, k, v = random(1, 2, 3, 4), random(1, 1, 7, 4), random(1, 1, 7, 4, seed=1)
    distance = np.arange(4, 7)[:, None] - np.arange(7)
    y = attention(q, k, v, np.where((distance >= 0) & (distance <= 2), 0, -np.inf))
    inputs = [q, k[:, :, 4:], v[:, :, 4:], None, k[:, :, :4], v[:, :, :4]]
    check_op("Attention", inputs, (y, k, v), is_causal=1, left_window_size=2, opset=25)


def test_a_short_mask_hides_the_other_keys():
    q, k = random(1, 1, 2, 4), random(1, 1, 5, 4)
    check_op("Attention", [q, k, k, np.ones((2, 3), bool)], attention(q, k[:, :, :3], k[:, :, :3]), opset=24)


def test_before_version_24_a_short_mask_is_an_error():
    q, k = random(1, 1, 2, 4), random(1, 1, 5, 4)
    check_op_error("Attention", [q, k, k, np.ones((2, 3), bool)], "mask must broadcast", opset=23)
    check_op("Attention", [q, k, k, np.ones((2, 1), bool)], attention(q, k, k), opset=23)


def test_a_wholly_masked_row_is_zero():
    zeros, v = np.zeros((1, 1, 2, 2), np.float32), np.array([[[[1, 2], [3, 4]]]], np.float32)
    keep = np.array([[True, False], [False, False]])
    for mask in (keep, Const(keep)):
        check_op("Attention", [zeros, zeros, v, mask], np.array([[[[1, 2], [0, 0]]]], np.float32))


def test_a_mask_does_not_hide_nans_in_the_data():
    q, k = random(1, 1, 2, 4), random(1, 1, 3, 4)
    q[0, 0, 1, 0] = np.nan
    check_op("Attention", [q, k, k, np.ones((2, 3), bool)], attention(q, k, k))


def test_attention_errors():
    q, k = random(1, 3, 2, 4), random(1, 2, 5, 4)
    check_op_error("Attention", [q, k, k], "query heads must be a multiple of 2 but is 3")
    check_op_error("Attention", [k, k, k, None, k], "past_key and past_value must be given together")
    check_op_error("Attention", [q[0], q[0], q[0]], "needs the attribute 'q_num_heads'")
    check_op_error("Attention", [k, k, k, random(5, 6)], "broadcast")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("position_rows", [1, 2])
def test_rotary_embedding(interleaved, position_rows):
    x, angles = random(2, 3, 4, 22), random(9, 9)
    positions = np.random.default_rng(0).integers(2, 9, (position_rows, 4))
    real, imaginary = (
        (np.s_[..., 0:18:2], np.s_[..., 1:18:2]) if interleaved else (np.s_[..., :9], np.s_[..., 9:18])
    )
    turned = (x[real] + 1j * x[imaginary]) * np.exp(1j * angles[positions][:, None])
    y = x.copy()
    y[real], y[imaginary] = turned.real, turned.imag
    rest = [Const(np.cos(angles)), Const(np.sin(angles)), positions]
    options = {"interleaved": interleaved, "rotary_embedding_dim": 18}
    check_op("RotaryEmbedding", [x, *rest], y, **options)
    flat_x, flat_y = (array.swapaxes(1, 2).reshape(2, 4, 66) for array in (x, y))
    check_op("RotaryEmbedding", [flat_x, *rest], flat_y, num_heads=3, **options)


def test_rotary_embedding_errors():
    x, cache = random(1, 1, 1, 4), random(3, 2)
    check_op_error("RotaryEmbedding", [x, cache, cache, np.array([[3]])], "position 3 is out of range")
    check_op_error(
        "RotaryEmbedding", [x, x[0, 0], x[0, 0], np.array([[0]])], r"cos_cache must have shape \[1,2\]"
    )


def test_float16_scores_do_not_overflow():
    q = np.full((1, 1, 1, 4), 300, np.float16)
    k, v = np.concatenate([q, -q], 2), random(1, 1, 2, 4, dtype=np.float16)
    check_op("Attention", [q, k, v], v[:, :, :1])


def test_linear_attention_without_gates_is_causal_attention_without_softmax():
    q, k, v = random(2, 5, 6), random(2, 5, 6, seed=1), random(2, 5, 7)
    expected = (np.tril(q @ k.swapaxes(1, 2)) @ v, (k.swapaxes(1, 2) @ v)[:, None])
    heads = {"q_num_heads": 1, "kv_num_heads": 1, "opset": 27}
    check_op("LinearAttention", [q, k, v], expected, update_rule="linear", scale=1.0, **heads)
    check_op_error("LinearAttention", [q, k, v], "'gated_delta' needs the input 'decay'", outputs=2, **heads)


def test_causal_conv_keeps_history_longer_than_its_input():
    x, w, past = random(2, 3, 2), random(3, 1, 2), random(2, 3, 5)
    expected = (w[:, :, 0] * past[:, :, :2] + w[:, :, 1] * x, np.concatenate([past[:, :, 2:], x], 2))
    check_op("CausalConvWithState", [x, w, None, past], expected, dilation=5, opset=29)
    check_op_error(
        "CausalConvWithState", [x, w, None, past], r"must have shape \[2,3,1\]", outputs=2, opset=29
    )
