"""The operators of ai.onnx.ml, against ONNX Runtime."""

from functools import partial
from statistics import NormalDist

import numpy as np
import pytest

import tensorgraft as tg
from harness import check_model, check_op, check_op_error, op_model, random

check = partial(check_op, domain="ai.onnx.ml")
check_refused = partial(check_op_error, domain="ai.onnx.ml")

X = random(40, 3)
HOLES = np.where(random(40, 3, seed=1) > 1, np.nan, X.round()).astype(np.float32)
WORDS = np.array([["b", "?"], ["a", "b"]], object)
CODES = np.array([1, 7, 0])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("ArrayFeatureExtractor", [X, np.array([2, 0])], {}),
        ("ArrayFeatureExtractor", [WORDS[0], np.array([[1], [1], [0]])], {}),
        ("Binarizer", [X], {"threshold": 0.5}),
        ("Scaler", [X], {"offset": [1.0, 2, 3], "scale": [2.0, 3, 4]}),
        ("Scaler", [CODES], {"offset": [1.0], "scale": [0.5]}),
        *[("Normalizer", [X.round()], {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("Imputer", [HOLES], {"imputed_value_floats": [7.0, 8, 9], "replaced_value_float": np.nan}),
        ("Imputer", [CODES], {"imputed_value_int64s": [4], "replaced_value_int64": 7}),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["a", "b"]}),
        ("OneHotEncoder", [HOLES[~np.isnan(HOLES)]], {"cats_int64s": [1, -1]}),
        *[
            ("CategoryMapper", [x], {"cats_strings": ["a", "b"], "cats_int64s": [7, 1]})
            for x in (WORDS, CODES)
        ],
        *[("LabelEncoder", [x], {"classes_strings": ["a", "b"], "opset": 1}) for x in (WORDS, CODES)],
        ("LabelEncoder", [HOLES], {"keys_floats": [np.nan, 0, 1], "values_strings": list("xyz"), "opset": 4}),
        (
            "LabelEncoder",
            [np.arange(40)],
            {"keys_int64s": list(range(0, 60, 3)), "values_floats": random(20).tolist()},
        ),
        ("FeatureVectorizer", [X, HOLES, X], {"inputdimensions": [3, 2, 5]}),
        ("FeatureVectorizer", [CODES], {"inputdimensions": [3]}),
        ("LinearRegressor", [X], {"coefficients": random(6).tolist(), "intercepts": [1.0, 2], "targets": 2}),
    ],
)
def test_features(op, inputs, attributes):
    check(op, inputs, **attributes)


def test_probit():
    chances = np.float32([[1e-20], [0.01], [0.5], [0.9]])
    expected = np.float32([[NormalDist().inv_cdf(float(p))] for p in chances[:, 0]])
    check("LinearRegressor", [chances], expected, coefficients=[1.0], post_transform="PROBIT")


@pytest.mark.parametrize(
    ("scores", "transform"), [(3, "NONE"), (3, "SOFTMAX"), (2, "LOGISTIC"), (1, "NONE"), (1, "LOGISTIC")]
)
def test_linear_classifier(scores, transform):
    labels = {"classlabels_strings": ["x", "y", "z"]} if scores == 3 else {"classlabels_ints": [4, 9]}
    weights = {"coefficients": random(3 * scores).tolist(), "intercepts": random(scores).tolist()}
    check("LinearClassifier", [X], outputs=2, post_transform=transform, **weights, **labels)


@pytest.mark.parametrize("targets", [1, 2, 6, 7, 70])
@pytest.mark.parametrize("shape", [(19,), (0, 19), (1, 1), (49, 19), (400, 33)])
def test_linear_models_around_the_edges_of_their_blocks(targets, shape):
    x, weights, intercepts = random(*shape), random(targets, shape[-1], seed=1), random(targets, seed=2)
    attributes = {"coefficients": weights.ravel().tolist(), "intercepts": intercepts.tolist()}
    scores = (np.atleast_2d(x).astype(np.float64) @ weights.T + intercepts).astype(np.float32)
    check("LinearRegressor", [x], scores, targets=targets, **attributes)
    labels = np.arange(targets) * 3
    expected = labels[scores.argmax(1)], scores
    check("LinearClassifier", [x], expected, classlabels_ints=labels.tolist(), **attributes)


def machine(kernel, supports, rows, pairs):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.25, 0.5, 3],
        "support_vectors": random(supports * 3).tolist(),
        "coefficients": random(rows * supports, seed=1).tolist(),
        "rho": random(pairs, seed=2).tolist(),
    }


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(kernel, one_class):
    check("SVMRegressor", [X], n_supports=7, one_class=one_class, **machine(kernel, 7, 1, 1))


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_svm_classifier(classes, has_probabilities):
    counts, pairs = [3, 1, 5, 2][:classes], classes * (classes - 1) // 2
    attributes = machine("RBF", sum(counts), classes - 1, pairs) | {"vectors_per_class": counts}
    attributes |= (
        {"classlabels_strings": list("xyz")} if classes == 3 else {"classlabels_ints": [4, 9, 1, 0][:classes]}
    )
    if has_probabilities:
        attributes |= {"prob_a": (random(pairs) - 2).tolist(), "prob_b": random(pairs, seed=3).tolist()}
    check("SVMClassifier", [X], outputs=2, **attributes)


def test_svms_without_support_vectors():
    common = {"rho": [0.5], "kernel_params": [0.0, 0, 0]}
    check("SVMRegressor", [X], coefficients=[1.0, 2, 3], n_supports=0, **common)
    check(
        "SVMClassifier", [X], outputs=2, coefficients=random(9).tolist(), classlabels_ints=[3, 1, 2], **common
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rho": [1.0]}, "'rho' must have 3 values"),
        ({"coefficients": [1.0]}, "'coefficients' must have 12 values"),
        ({"prob_a": [1.0] * 3}, "'prob_b' must have 3 values"),
        ({"support_vectors": [1.0] * 12}, "are not 6 vectors of 3 features"),
        ({"vectors_per_class": [3, 3]}, "has 2 for 3"),
        ({"vectors_per_class": [7, -1, 0]}, "cannot have -1 support vectors"),
    ],
)
def test_bad_svms(change, message):
    attributes = machine("RBF", 6, 2, 3) | {"vectors_per_class": [2, 2, 2], "classlabels_ints": [0, 1, 2]}
    check_refused("SVMClassifier", [X], message, outputs=2, **attributes | change)


def test_scaler_rounds_as_float32_does():
    offset, scale = random(3), random(3, seed=1)
    check("Scaler", [X], (X - offset) * scale, rtol=0, atol=0, offset=offset.tolist(), scale=scale.tolist())


def forest(prefix, targets, weigh=lambda w: w, trees=6):
    """Full trees of three levels. Each leaf votes for each of `targets`."""
    rng = np.random.default_rng(0)
    tests = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ"]
    votes = [(tree, leaf, target) for tree in range(trees) for leaf in range(3, 7) for target in targets]
    return {
        "nodes_treeids": np.repeat(range(trees), 7).tolist(),
        "nodes_nodeids": list(range(7)) * trees,
        "nodes_modes": [tests[rng.integers(5)] if i % 7 < 3 else "LEAF" for i in range(7 * trees)],
        "nodes_featureids": rng.integers(0, 3, 7 * trees).tolist(),
        "nodes_values": rng.choice([-1.0, 0, 0.5], 7 * trees).tolist(),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, 7 * trees).tolist(),
        "nodes_truenodeids": [1, 3, 5, 0, 0, 0, 0] * trees,
        "nodes_falsenodeids": [2, 4, 6, 0, 0, 0, 0] * trees,
        **{f"{prefix}_{name}": ids for name, ids in zip(("treeids", "nodeids", "ids"), zip(*votes))},
        f"{prefix}_weights": weigh(rng.normal(size=len(votes))).tolist(),
    }


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(aggregate):
    attributes = forest("target", [0, 1]) | {"n_targets": 2, "base_values": [1.0, -1]}
    check("TreeEnsembleRegressor", [HOLES], aggregate_function=aggregate, **attributes)


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_tree_classifier(transform):
    attributes = forest("class", [0, 1, 2]) | {"classlabels_strings": ["x", "y", "z"]}
    check("TreeEnsembleClassifier", [HOLES], outputs=2, post_transform=transform, **attributes)


@pytest.mark.parametrize(
    "attributes",
    [
        forest("class", [0], lambda w: np.abs(w) / 10),
        forest("class", [0]),
        forest("class", [0]) | {"post_transform": "LOGISTIC", "base_values": [0.25]},
    ],
    ids=["probability", "margin", "boosted"],
)
def test_tree_classifier_with_one_score_for_two_classes(attributes):
    check("TreeEnsembleClassifier", [HOLES], outputs=2, classlabels_int64s=[0, 1], **attributes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0] * 7, "nodes_falsenodeids": [0] * 7}, "has a cycle"),
        ({"nodes_truenodeids": [9] * 7}, "tree 0 has no node 9"),
        ({"nodes_featureids": [3] * 7}, "feature 3, but there are 3"),
        ({"nodes_values": [0.0]}, "'nodes_values' must have 7 values"),
        ({"target_ids": [1] * 4}, "target 1, but there are 1"),
    ],
)
def test_bad_trees(change, message):
    check_refused(
        "TreeEnsembleRegressor", [X], message, n_targets=1, **forest("target", [0], trees=1) | change
    )


def test_a_tie_goes_to_the_first_class():
    attributes = forest("class", [0], lambda w: np.full_like(w, 0.1), trees=5)
    expected = np.full(40, 3), np.full((40, 2), 0.5, np.float32)
    check("TreeEnsembleClassifier", [X], expected, classlabels_int64s=[3, 1], **attributes)


def test_the_domain_need_not_be_imported():
    model, feeds = op_model("LabelEncoder", [CODES], domain="ai.onnx.ml", keys_int64s=[7], values_int64s=[4])
    del model.opset_import[1:]
    check_model(model, feeds, np.array([-1, 4, -1]))


def test_an_index_that_is_kept_follows_the_type_of_the_input():
    model, _ = op_model(
        "CategoryMapper", [WORDS], domain="ai.onnx.ml", cats_strings=["a", "b"], cats_int64s=[7, 1]
    )
    model.graph.input[0].ClearField("type")
    session = tg.Session(model)
    for _ in range(2):
        assert session.run({"x0": WORDS})["y0"].tolist() == [[1, -1], [7, 1]]
        assert session.run({"x0": WORDS[1]})["y0"].tolist() == [7, 1]
        assert session.run({"x0": CODES})["y0"].tolist() == ["b", "a", "_Unused"]


def test_bad_features():
    check_refused("ArrayFeatureExtractor", [X, np.array([3])], "index 3 is out of range")
    check_refused("Scaler", [X], "'offset' must have one value or", offset=[1.0, 2], scale=[1.0])
    check_refused("OneHotEncoder", [WORDS], r"'\?' is not one of", cats_strings=["a", "b"], zeros=0)
    check_refused("LinearRegressor", [X], "2 coefficients", coefficients=[1.0, 2])
