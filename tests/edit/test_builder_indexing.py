import numpy as np
import pytest
from built import check_built
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import tensorgraft as tg
from harness import random

X = random(3, 4, 5)
ROWS = np.array([[2, -1], [0, 1]])
KEYS = [
    np.s_[-10::-1],
    np.s_[:, 10:-10:-2],
    np.s_[2:1],
    np.s_[2**63 :],
    np.s_[ROWS],
    np.s_[:, [1, 3], ::2],
    np.s_[:, 1, ROWS],
    np.s_[0, :, ROWS],
    np.s_[None, 0, None, ROWS],
    np.s_[:, ROWS, ..., 0],
    np.s_[..., np.array([True, False, True, True, False])],
    np.s_[np.int32(1), np.arange(2, dtype=np.uint8)],
    np.s_[[]],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexes_as_numpy(key):
    check_built(lambda x: x[key], [X], X[key])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(basic_indices(X.shape, allow_newaxis=True), st.booleans())
def test_basic_indices(key, dynamic):
    check_built(lambda x: x[key], [X], X[key], dynamic=dynamic)


@pytest.mark.parametrize("at", [-3, -1, 0, 2])
def test_values_as_indices_and_bounds(at):
    def pick(x, i):
        return x[i], x[i:, :i], x[..., i::-1], x[:, : i - 2 : -2], x[x[:, 0, 0] > 0]

    check_built(pick, [X, np.int32(at)], pick(X, at))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.s_[3, 1:], "index 3 is out of range for axis 0 of size 3"),
        (np.s_[0, 0, 0, 0], "4 indices are too many"),
        (np.s_[..., 0, ...], "only one ellipsis"),
        (np.s_[::0], "step cannot be zero"),
        (np.s_[0.5:], "bound must be one integer"),
        (np.s_[0.5], "must hold integers"),
        (np.s_[[True, False]], "does not fit axis 0"),
        (np.s_[[0], [1]], "only one array"),
    ],
    ids=str,
)
def test_a_refused_index_changes_nothing(key, message):
    b = tg.Builder()
    x = b.input("x", "float32", X.shape)
    before = b.graph.to_bytes()
    with pytest.raises(tg.Error, match=message):
        x[key]
    assert b.graph.to_bytes() == before


def test_a_value_is_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        list(tg.Builder().input("x", "float32", ["n"]))
