"""The part of `paddle` that FastDeploy's scripts use, and the operators under their own module names."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensorgraft as tg
from tensorgraft.compat import fastdeploy, paddle
from tensorgraft.compat.fastdeploy.model_executor.ops import gpu, xpu


@pytest.mark.parametrize(
    ("make", "dtype", "expected"),
    [
        (lambda: paddle.to_tensor([1.5]), "float32", [1.5]),
        (lambda: paddle.to_tensor(np.float64([1.5])), "float64", [1.5]),
        (lambda: paddle.to_tensor([2], place=paddle.XPUPlace(0)), "int64", [2]),
        (lambda: paddle.ones(2, dtype=paddle.int32), "int32", [1, 1]),
        (lambda: paddle.zeros([1], paddle.bool).cpu(), "bool", [False]),
        (lambda: paddle.full([1, 2], -1), "float32", [[-1, -1]]),
        (lambda: paddle.full_like(paddle.arange(2), 7), "int64", [7, 7]),
        (lambda: paddle.arange(1, 4) / 2, "float32", [0.5, 1, 1.5]),
        (lambda: np.int64([5]) - paddle.arange(2), "int64", [5, 4]),
        (lambda: paddle.cumsum(8 - paddle.arange(3, dtype="int32")), "int32", [8, 15, 21]),
        (lambda: paddle.sum(paddle.ones([2, 3], "int32"), axis=[1], keepdim=True), "int64", [[3], [3]]),
        (lambda: paddle.arange(4).reshape([2, 2]).reshape([0, 1, -1]), "int64", [[[0, 1]], [[2, 3]]]),
        (lambda: paddle.concat([paddle.ones([1]), paddle.zeros([1])]).cast("bool"), "bool", [True, False]),
        (lambda: paddle.where(paddle.arange(2) > 0, paddle.arange(2), -1), "int64", [-1, 1]),
        (lambda: paddle.equal_all(paddle.ones([2]), paddle.ones([2])), "bool", True),
    ],
)
def test_types_and_values(make, dtype, expected):
    made = make()
    assert isinstance(made, paddle.Tensor)
    assert (made.dtype, made.shape, made.tolist()) == (dtype, list(np.shape(expected)), expected)


def test_slices_are_views_and_sums_and_copies_are_not():
    x = paddle.zeros([2, 3], "int64")
    row, total, copies = x[1], x[0, 0], [x.numpy(), x.clone(), copy.deepcopy(x)]
    row[paddle.to_tensor(1) :] = paddle.to_tensor([4])
    x.reshape([-1])[1] += 2
    total += 9
    assert x.tolist() == [[0, 2, 0], [0, 4, 4]]
    assert not np.any(copies)
    assert list(range(x[0, 1])) == [0, 1] and 4 in row and 5 not in row and f"{total:02d}" == "09"


def test_a_seed_repeats_the_draws():
    draws = []
    for _ in range(2):
        paddle.seed(3)
        draws.append(paddle.randint(low=-1, high=2, shape=[200], dtype="int32"))
    assert_allclose(*draws)
    assert set(draws[0].tolist()) == {-1, 0, 1}


def test_what_is_missing_says_so():
    with pytest.raises(AttributeError, match="does not provide paddle.nn"):
        paddle.nn  # noqa: B018
    with pytest.raises(tg.InvalidArgumentError, match="'tpu'"):
        paddle.set_device("tpu")


@pytest.mark.parametrize(("module", "prefix"), [(gpu, "base_model_"), (xpu, "base_model_"), (fastdeploy, "")])
def test_an_operator_updates_tensors_in_place(module, prefix):
    paddle.seed(0)
    tokens, stopped = paddle.randint(-1, 1, [20, 9]), paddle.rand([20]) >= 0.5
    prefill, lengths = paddle.randint(0, 2, [20], "int32"), paddle.ones([20], "int32")
    module.draft_model_postprocess(tokens, lengths, prefill, **{f"{prefix}stop_flags": stopped})
    counts = (tokens.numpy() != -1).sum(1)
    assert_array_equal(lengths, np.where(stopped, 0, np.where(prefill, 1, counts)))


def test_results_are_tensors():
    probabilities, top_p = paddle.to_tensor([[0.125, 0.625, 0.25]]), paddle.to_tensor([0.75])
    found = xpu.top_p_candidates(probabilities, top_p, paddle.zeros([1], "int32"), 2, 4)
    assert [result.numpy().tolist() for result in found] == [[[0.625, 0.25]], [[1, 2]], [2]]


def test_an_operator_whose_values_differ_refuses():
    with pytest.raises(tg.UnsupportedError, match="FastDeploy's ngram_match is not supported"):
        gpu.ngram_match()
