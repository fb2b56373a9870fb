"""Operators that the engine turns into others."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph

X = f32([np.nan, np.inf, -np.inf, 3e38, -3e38, -30, -1, -1e-3, 0, 0.5, 30])


def elu(x, alpha=1.0):
    return np.where(x < 0, alpha * np.expm1(x), x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("body", "operators", "formula"),
    [
        ("y = Mish(x)", "Softplus Tanh Mul", lambda x: x * np.tanh(np.logaddexp(x, 0))),
        ("y = Selu<alpha=2.0, gamma=0.5>(x)", "Elu Mul", lambda x: elu(x, 2) / 2),
        ("y = Celu(x)", "Elu", elu),
        ("y = Celu<alpha=0.5>(x)", "Celu", lambda x: elu(2 * x) / 2),
        ("s = Mul(slope, x) g = Sigmoid(s) y = Mul(x, g)", "Swish", lambda x: x / (1 + np.exp(-1.702 * x))),
        (
            "s = Mul(slope, x) g = Sigmoid(s) y = Mul(slope, g)",
            "Mul Sigmoid Mul",
            lambda x: 1.702 / (1 + np.exp(-1.702 * x)),
        ),
    ],
)
def test_an_activation(body, operators, formula):
    model = graph("float[n] x", body, slope=f32(1.702))
    check_rewrite(model, operators, feeds={"x": X}, expected=[f32(formula(np.float64(X)))])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_lp_normalization():
    x = f32([[3, 4], [0, 0], [3e30, 4e30], [3e-30, 4e-30], [np.inf, 1], [np.nan, 1]])
    expected = f32([[0.6, 0.8], [0, 0], [0.6, 0.8], [0.6, 0.8], [np.nan, 0], [np.nan, np.nan]])
    model = graph("float[n,2] x", "y = LpNormalization(x)")
    check_rewrite(model, "ReduceL2 Equal Where Div", feeds={"x": x}, expected=[expected])
    check_rewrite(graph("float[n,2] x", "y = LpNormalization<p=1>(x)"), "LpNormalization")
