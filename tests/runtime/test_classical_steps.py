"""The tuned steps of classical models, around the edges of their blocks and of the numbers."""

import re

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, random

ML = {"domain": "ai.onnx.ml"}
EDGES = np.float32([0, -0.0, 1, 1, -1, np.inf, -np.inf, np.nan, 1e-42, 3e38])


def picked_edges(*shape):
    return np.random.default_rng(shape).choice(EDGES, shape)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize(("rows", "features"), [(15, 3), (16, 3), (300, 40), (129, 200)])
@pytest.mark.parametrize("classes", [3, 9])
def test_linear_classifiers(classes, rows, features, transform):
    x, weights, bases = random(rows, features), random(classes, features) / features**0.5, random(classes)
    scores = x.astype(np.float64) @ weights.T + bases
    shares = {
        "NONE": scores,
        "LOGISTIC": 1 / (1 + np.exp(-scores)),
        "SOFTMAX": np.exp(scores) / np.exp(scores).sum(1, keepdims=True),
    }
    model = {
        "coefficients": weights.ravel().tolist(),
        "intercepts": bases.tolist(),
        "post_transform": transform,
    }
    expected = (scores.argmax(1) + 5, shares[transform].astype(np.float32))
    check_op("LinearClassifier", [x], expected, classlabels_ints=range(5, 5 + classes), **model, **ML)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize(("rows", "count"), [(1, 1), (5, 33), (53, 70)])
def test_support_vectors(rows, count, kernel):
    # Distances must not lose their digits far from the origin.
    origin = 1000 * (kernel == "RBF")
    x, vectors, weights = random(rows, 7) + origin, random(count, 7, seed=1) + origin, random(count) / count
    dots = x.astype(np.float64) @ vectors.T
    likenesses = {
        "LINEAR": dots,
        "POLY": (dots / 8 + 0.5) ** 4,
        "RBF": np.exp(-np.square(x[:, None].astype(np.float64) - vectors).sum(2) / 8),
        "SIGMOID": np.tanh(dots / 8 + 0.5),
    }
    model = {"support_vectors": vectors.ravel().tolist(), "coefficients": weights.tolist(), "rho": [0.25]}
    model |= {"n_supports": count, "kernel_type": kernel, "kernel_params": [0.125, 0.5, 4.0]}
    check_op("SVMRegressor", [x], np.float32(likenesses[kernel] @ weights[:, None] + 0.25), **model, **ML)


def test_long_rows_are_normalised_at_any_scale():
    x = random(5, 45) * np.float32([[1], [0], [5e37], [1e-42], [1e-30]])
    sizes = np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True)
    check_op("Normalizer", [x], np.float32(x / np.where(sizes == 0, 1, sizes)), norm="L2", **ML)


def test_a_feature_that_is_not_there():
    check_op_error("ArrayFeatureExtractor", [random(2, 3), np.int64([3])], "index 3 is out of range", **ML)


@pytest.mark.parametrize("size", [1, 2, 5, 12, 13])
def test_votes_along_a_short_row(size):
    x = picked_edges(60, size)
    best = x.argmax(1)[:, None]
    check_op("ArgMax", [x], best, axis=1)
    check_op("Equal", [best, Const(np.arange(size)[None])], best == np.arange(size))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_product_of_a_short_row(size):
    x = picked_edges(60, size)
    with np.errstate(all="ignore"):
        expected = x.astype(np.float64).prod(1, keepdims=True).astype(np.float32)
    check_op("ReduceProd", [x, Const(np.int64([1]))], expected)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("size", "k"), [(1, 1), (10, 10), (17, 3), (128, 128), (129, 129)])
def test_the_order_of_a_short_row(size, k, largest):
    x = picked_edges(20, size)
    keys = np.where(np.isnan(x), 1e301, x.astype(np.float64).clip(-1e300, 1e300))
    order = np.argsort(-keys if largest else keys, 1, kind="stable")[:, :k]
    check_op("TopK", [x, np.int64([k])], (np.take_along_axis(x, order, 1), order), largest=largest)


@pytest.mark.parametrize("pattern", ["[a-zA-Z0-9_]+", r"\w+", r"\S+", "[^ ,]+", "[a-c][a-z]+"])
@pytest.mark.parametrize("least", [1, 3])
def test_tokens_that_are_runs_of_one_class(pattern, least):
    texts = ["A cat_9, an ox... bad!", "", "naïve café, ab"]
    rows = [[word for word in re.findall(pattern, text, re.ASCII) if len(word) >= least] for text in texts]
    expected = np.array([row + ["#"] * (max(map(len, rows)) - len(row)) for row in rows], object)
    options = {"mark": 0, "mincharnum": least, "pad_value": "#", "tokenexp": pattern}
    check_op("Tokenizer", [np.array(texts, object)], expected, domain="com.microsoft", **options)
