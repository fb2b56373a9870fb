"""Attention in float64, for the tests of the operators that come down to it."""

import numpy as np


def attention(q, k, v, scale=None, bias=0.0, visible=True, softcap=0, sink=-np.inf):
    """Takes [..., heads, tokens, size], with fewer heads of keys if they are shared. No key gives zeros."""
    k, v = (x.astype(np.float64).repeat(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    weights = np.where(visible, np.exp(scores + bias), 0)
    total = weights.sum(-1, keepdims=True) + np.exp(sink)
    return (weights @ v / np.maximum(total, 1e-300)).astype(q.dtype)


def merged(x):
    """[batch, heads, tokens, size] as [batch, tokens, heads * size]."""
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)
