"""A layer that follows a ReLU skips the weights of zeros, which must not show in its results."""

import numpy as np
import pytest

from harness import check_model, parse_model, random

BODIES = ["h = Relu(x) y = MatMul(h, w)", "p = MatMul(x, up) h = Relu(p) y = MatMul(h, w)"]


def check(body, x, w):
    model = parse_model(f"g (float[n, 40] x) => (y) {{ {body} }}", w=w, up=np.eye(40, dtype=np.float32))
    with np.errstate(invalid="ignore"):
        product = x.astype(np.float64) @ np.eye(40) if "up" in body else x.astype(np.float64)
        expected = np.maximum(product, 0) @ w
    check_model(model, {"x": x}, expected.astype(np.float32), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("x", [random(1, 40), random(2, 40), abs(random(1, 40)), -abs(random(1, 40))])
def test_any_share_of_zeros(body, x):
    check(body, x, random(40, 470, seed=1))


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("weight", [np.inf, np.nan])
def test_zero_times_a_weight_that_is_not_finite_is_nan(body, weight):
    x, w = random(1, 40), random(40, 470, seed=1)
    x[0, 7], w[7, 3] = -1, weight
    check(body, x, w)


@pytest.mark.parametrize("body", BODIES)
def test_nan_is_not_taken_for_zero(body):
    x = random(1, 40)
    x[0, 7] = np.nan
    check(body, x, random(40, 470, seed=1))


def test_a_layer_that_is_one_step_with_its_norm():
    x, w = random(1, 40), random(40, 470, seed=1)
    body = "h = Relu(x) p = MatMul(h, w) y = LayerNormalization(p, scale)"
    model = parse_model(f"g (float[n, 40] x) => (y) {{ {body} }}", w=w, scale=np.ones(470, np.float32))
    product = np.maximum(x.astype(np.float64), 0) @ w
    expected = (product - product.mean()) / np.sqrt(product.var() + 1e-5)
    check_model(model, {"x": x}, expected.astype(np.float32), rtol=1e-5, atol=1e-5)
