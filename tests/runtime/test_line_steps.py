"""Reductions, softmaxes and norms on the tuned engine, against NumPy in float64, in every layout."""

from itertools import combinations, permutations

import numpy as np
import pytest

from harness import assert_close, check_model, parse_model, random, run

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceSumSquare": lambda x, *axes, **options: np.sum(x * x, *axes, **options),
    "ReduceL2": lambda x, *axes, **options: np.sqrt(np.sum(x * x, *axes, **options)),
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check_lying(x, order, body, expected, tolerance=1e-5, **constants):
    """`body` makes y of x, whose axes lie in memory in this order."""
    stored = np.ascontiguousarray(x.transpose(order))
    back = np.argsort(order).tolist()
    text = f"g (float{list(stored.shape)} stored) => (y) {{ x = Transpose<perm={back}>(stored) {body} }}"
    check_model(parse_model(text, **constants), {"stored": stored}, expected, rtol=tolerance, atol=tolerance)


def check_reduction(op, x, order, axes, keeps):
    expected = np.float32(REDUCTIONS[op](np.float64(x), axes, keepdims=keeps))
    check_lying(x, order, f"y = {op}<keepdims={keeps:d}>(x, axes)", expected, axes=np.int64(axes))


@pytest.mark.parametrize("op", REDUCTIONS)
def test_every_set_of_axes(op):
    x = random(3, 19, 1, 5, 2)
    sets = [axes for count in range(1, 6) for axes in combinations(range(5), count)]
    rng = np.random.default_rng(0)
    for number, axes in enumerate(sets):
        check_reduction(op, x, rng.permutation(5), axes, keeps=number % 2 == 0)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "axes"), [((2, 140001), (1,)), ((2, 523, 300), (1,)), ((600, 300, 2), (0, 2))]
)
def test_lines_that_are_shared_out_in_parts(op, shape, axes):
    check_reduction(op, random(*shape) + 1, range(len(shape)), axes, keeps=False)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_reductions_of_extreme_values(op, order):
    x = random(20, 37)
    x[0, 36], x[1, 0], x[2, 5], x[3, 7:9] = np.nan, np.inf, -np.inf, (np.inf, -np.inf)
    x[4] *= 1e30
    x[5] = 3e38
    x[6] = -np.inf
    check_reduction(op, x, order, (1,), keeps=False)


def test_the_length_of_a_tiny_vector_does_not_vanish():
    x = random(2, 40) * np.float32(1e-30)
    model = parse_model("g (float[2,40] x) => (y) { y = ReduceL2<keepdims=0>(x, axes) }", axes=np.int64([1]))
    assert_close(run(model, {"x": x}), [np.float32(np.linalg.norm(np.float64(x), axis=1))], atol=0)


@pytest.mark.parametrize(("op", "function"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
@pytest.mark.parametrize("axis", range(3))
def test_the_first_extreme_or_nan_is_found(op, function, axis):
    x = np.round(random(3, 21, 40))
    x[0, 3, [5, 39]] = x[1, [4, 20], 0] = np.nan
    x[2, :, 1], x[2, 7] = -np.inf, np.inf
    for number, order in enumerate(permutations(range(3))):
        body = f"y = {op}<axis={axis}, keepdims={number % 2}>(x)"
        check_lying(x, order, body, function(x, axis, keepdims=number % 2 == 1))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("size", [1, 3, 21, 128, 129, 1100])
def test_softmax_along_and_across(op, size):
    x = random(2, size, 35) * 10
    x[0, 0, 0], x[0, -1, 1], x[0, :, 2], x[1, 0, 34] = np.nan, np.inf, -np.inf, -np.inf
    shifted = np.float64(x) - x.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    for order in [(0, 1, 2), (0, 2, 1), (1, 2, 0), (2, 1, 0)]:
        check_lying(x, order, f"y = {op}<axis=1>(x)", np.float32(np.exp(logs) if op == "Softmax" else logs))


@pytest.mark.parametrize("axis", [0, 1])
def test_the_log_of_a_near_certainty_is_not_zero(axis):
    x = np.float32(np.eye(40) * 30)
    model = parse_model(f"g (float[40,40] x) => (y) {{ y = LogSoftmax<axis={axis}>(x) }}")
    assert_close(run(model, {"x": x}), [np.float32(np.float64(x) - 30 - np.log1p(39 * np.exp(-30)))], atol=0)


def group_norm(x, groups, scale, bias):
    grouped = np.float64(x).reshape(len(x), groups, -1)
    unit = (grouped - grouped.mean(2, keepdims=True)) / np.sqrt(grouped.var(2, keepdims=True) + 1e-5)
    by_channel = (-1,) + (1,) * (x.ndim - 2)
    return unit.reshape(x.shape) * scale.reshape(by_channel) + bias.reshape(by_channel)


@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "groups"),
    [((2, 42, 5, 7), 6), ((3, 6), 2), ((1, 1, 9), 1), ((2, 12, 3001), 12), ((1, 2100, 3), 3)],
)
def test_group_norm_with_its_activation(shape, groups, is_channels_last):
    x, scale, bias = random(*shape), random(shape[1]), random(shape[1], seed=1)
    order = [0, *range(2, x.ndim), 1] if is_channels_last else range(x.ndim)
    body = f"n = GroupNormalization<num_groups={groups}>(x, scale, bias) y = Tanh(n)"
    check_lying(
        x, order, body, np.float32(np.tanh(group_norm(x, groups, scale, bias))), scale=scale, bias=bias
    )


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_extreme_values_stay_in_their_group(order):
    x, scale, bias = random(1, 14, 300), random(14), random(14, seed=1)
    x[0, 0, 0], x[0, 3, 299], x[0, 4, 0] = np.nan, np.inf, 1e9
    x[0, 6:8] += 1e6
    x[0, 8:10] *= 1e30
    x[0, 10:12] = 7
    body = "y = GroupNormalization<num_groups=7>(x, scale, bias)"
    check_lying(x, order, body, np.float32(group_norm(x, 7, scale, bias)), scale=scale, bias=bias)
