"""The expert gate in NumPy, and inputs on which no choice that it makes is a tie."""

import numpy as np

from harness import random

WIDTH, EXPERTS = 7168, 256


def gate_inputs(batch, sequence):
    """Small weights keep the sigmoid from saturating."""
    return random(batch, sequence, WIDTH), random(EXPERTS, WIDTH, seed=1) / 100, random(EXPERTS, seed=2) / 10


def gate(hidden, weight, bias):
    """The tokens that keep their scores, their experts, and every token's scores."""
    scores = 1 / (1 + np.exp(-hidden.reshape(-1, WIDTH).astype(np.float64) @ weight.T))
    ranked = np.argsort(-(scores + bias), axis=1)
    best = np.take_along_axis(scores + bias, ranked[:, :5], 1)
    strength = best[:, :2].sum(1)
    kept = np.argsort(-strength)[:4]
    assert np.diff(np.sort(strength)[-5:]).min(initial=1) > 1e-4
    assert -np.diff(best[kept]).max() > 1e-4
    return kept, ranked[kept, :4], scores


def check_gate(inputs, experts, weights):
    """A masked row is all zeros, so there any four experts will do."""
    kept, expected, scores = gate(*inputs)
    assert (experts.dtype, experts.shape) == (np.int64, (len(scores), 4))
    np.testing.assert_array_equal(experts[kept], expected)
    masked = np.delete(experts, kept, 0)
    assert (masked == masked[:1]).all()
    assert all(len(set(row)) == 4 for row in masked)
    np.testing.assert_allclose(weights, np.take_along_axis(scores, experts, 1) / 1e-20 + 2.5, rtol=1e-5)
