"""The part of `paddle` that FastDeploy's scripts use."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tensorgraft as tg
from tensorgraft.compat import paddle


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
        (lambda: paddle.full([1], 0xFFFFFFFF, "int32"), "int32", [-1]),
        (lambda: paddle.full([1], True), "bool", [True]),
        (lambda: paddle.randint(0, 1, [1], dtype="int"), "int64", [0]),
        (lambda: paddle.sum(paddle.ones([2], "int32"), dtype="int32"), "int32", 2),
        (lambda: paddle.ones([2, 1], "int32").squeeze(1), "int32", [1, 1]),
        (lambda: paddle.ones([1, 2], "int32").squeeze(1), "int32", [[1, 1]]),
        (
            lambda: paddle.arange(4).reshape([1, 2, 2]).transpose([0, 2, 1]).flatten(1),
            "int64",
            [[0, 2, 1, 3]],
        ),
        (lambda: paddle.arange(2).to("float32").to(device=paddle.CPUPlace()), "float32", [0, 1]),
        (lambda: paddle.empty([1], "int64").copy_(paddle.arange(2)), "int64", [0, 1]),
        (lambda: paddle.ones([2, 3]).numel(), "int64", 6),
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
    x[paddle.to_tensor([1, 0])[1]][2] = 3
    total += 9
    assert x.tolist() == [[0, 2, 3], [0, 4, 4]]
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


def test_moving_to_another_place_copies():
    x = paddle.to_tensor([1], place=paddle.XPUPlace(0))
    host = x.cpu()
    x[0] = 2
    assert (host.item(), host.place, x[0].place) == (1, paddle.CPUPlace(), paddle.XPUPlace(0))
    assert host.cpu() is host and x.to("xpu:0") is x


def test_bfloat16_is_its_bits_in_numpy():
    x = paddle.to_tensor(np.int16([1, 2]), dtype=paddle.bfloat16)
    assert (x.numpy().dtype, x.numpy().tolist()) == ("uint16", [0x3F80, 0x4000])
    assert paddle.to_tensor(x.numpy()).astype("float32").tolist() == [1, 2]
