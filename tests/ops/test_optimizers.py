"""The node tests cover the first step; these cover later ones."""

import numpy as np

from harness import check_op, check_op_error, random

DOMAIN = {"domain": "ai.onnx.preview.training", "opset": 1}
X, G, V = (random(2, 3, dtype=np.float64, seed=seed) for seed in range(3))
H = V**2
RATE, STEPS = np.float64(0.1), np.int64(3)


def test_adagrad():
    squares = H + G**2
    moved = X - RATE / 2.5 * G / (np.sqrt(squares) + 0.25)
    check_op("Adagrad", [RATE, STEPS, X, G, H], (moved, squares), decay_factor=0.5, epsilon=0.25, **DOMAIN)


def test_adam():
    velocity, squares = 0.5 * V + 0.5 * G, 0.75 * H + 0.25 * G**2
    moved = X - RATE * np.sqrt(1 - 0.75**3) / (1 - 0.5**3) * velocity / (np.sqrt(squares) + 0.25)
    settings = {"alpha": 0.5, "beta": 0.75, "epsilon": 0.25, "norm_coefficient_post": 0.125}
    check_op("Adam", [RATE, STEPS, X, G, V, H], (0.875 * moved, velocity, squares), **settings, **DOMAIN)


def test_momentum():
    velocity = 0.5 * V + 0.25 * (G + 2 * X)
    settings = {"alpha": 0.5, "beta": 0.25, "norm_coefficient": 2.0, "mode": "standard"}
    check_op("Momentum", [RATE, STEPS, X, G, V], (X - RATE * velocity, velocity), **settings, **DOMAIN)
    check_op_error("Momentum", [RATE, STEPS, X, G], r"takes 2 \+ 3n inputs", **settings, **DOMAIN)
