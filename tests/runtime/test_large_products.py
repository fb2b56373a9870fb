"""Layers that are large enough for the CPU to pair their terms, where it does, on awkward numbers."""

import numpy as np
import pytest

from harness import Const, op_model, random, run

ROWS, DEPTH, COLUMNS = 70, 256, 192
UNEVEN = np.where(np.arange(DEPTH) % 2, 1e5, 1).astype(np.float32)


@pytest.mark.parametrize(
    ("change_x", "change_w"),
    [
        (lambda x: x, lambda w: w),
        (lambda x: np.maximum(x, 0), lambda w: w),
        (lambda x: x * np.logspace(-30, 30, ROWS, dtype=np.float32)[:, None], lambda w: w),
        (lambda x: x * UNEVEN, lambda w: w / UNEVEN[:, None]),
        (lambda x: x * (np.arange(ROWS) % 3 == 0)[:, None], lambda w: w),
        (lambda x: np.eye(ROWS, DEPTH, dtype=np.float32), lambda w: w),
        (lambda x: x, lambda w: np.triu(w)),
    ],
)
def test_each_result_is_within_the_rounding_of_its_own_terms(change_x, change_w):
    x, w = change_x(random(ROWS, DEPTH)), change_w(random(DEPTH, COLUMNS, seed=1) / 16)
    (y,) = run(*op_model("MatMul", [x, Const(w)]), "tuned")
    wide = x.astype(np.float64)
    assert (np.abs(y - wide @ w) <= DEPTH**0.5 * 2**-24 * (np.abs(wide) @ np.abs(w))).all()
