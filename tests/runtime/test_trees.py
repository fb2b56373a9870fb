"""The CPU's step for tree ensembles, against a walk in NumPy's float64."""

import operator

import numpy as np
import pytest
from onnx import numpy_helper

import tensorgraft as tg
from harness import ENGINES, check_op, op_model, random, run

TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
MEMBER = len(TESTS)
AGGREGATES = [lambda votes, trees: sum(votes) / trees, lambda votes, _: sum(votes)]
AGGREGATES += [lambda votes, _: min(votes, default=0), lambda votes, _: max(votes, default=0)]
# Some of these lie between two float32s, or beyond them all.
EDGES = np.array(
    [-np.inf, -1e300, -1, -1e-45, -0.0, 0, 1e-300, 1e-45, 0.1, 1, 1 + 2**-30, 3.4028234e38, np.inf]
)
FEATURES, TARGETS = 5, 3


class Trees:
    """Uneven trees with every kind of test, in which some nodes have several parents."""

    def __init__(self, count, branches):
        rng, size = np.random.default_rng(count), count * branches
        self.roots = list(range(0, size, branches))
        self.modes, self.features = rng.integers(0, MEMBER + 1, size), rng.integers(0, FEATURES, size)
        self.splits, self.missing = rng.choice([*EDGES, np.nan], size), rng.integers(0, 2, size)
        self.sets = [rng.choice(EDGES, rng.integers(1, 8)) for _ in range(size)]
        later = np.arange(size) + rng.integers(1, 4, (2, size))
        self.is_leaf = (later // branches != np.arange(size) // branches) | (rng.random((2, size)) < 0.05)
        self.children = np.where(self.is_leaf, rng.integers(0, size, (2, size)), later)
        self.targets, self.weights = rng.integers(0, TARGETS, size), rng.integers(-9, 9, size) / 8

    def attributes(self):
        members = [[*each, np.nan] for each, mode in zip(self.sets, self.modes) if mode == MEMBER]
        tensors = {"nodes_modes": self.modes.astype(np.uint8), "nodes_splits": self.splits}
        tensors |= {"leaf_weights": self.weights, "membership_values": np.concatenate([[], *members])}
        lists = {"nodes_featureids": self.features, "nodes_missing_value_tracks_true": self.missing}
        for side, name in enumerate(("false", "true")):
            lists |= {
                f"nodes_{name}nodeids": self.children[side],
                f"nodes_{name}leafs": self.is_leaf[side] * 1,
            }
        return (
            {"tree_roots": self.roots, "leaf_targetids": self.targets.tolist(), "n_targets": TARGETS}
            | {name: values.tolist() for name, values in lists.items()}
            | {name: numpy_helper.from_array(values) for name, values in tensors.items()}
        )

    def leaf(self, node, row):
        x, mode = float(row[self.features[node]]), self.modes[node]
        passes = x in self.sets[node] if mode == MEMBER else TESTS[mode](x, self.splits[node])
        side = int(self.missing[node] if np.isnan(x) else passes)
        child = self.children[side, node]
        return child if self.is_leaf[side, node] else self.leaf(child, row)

    def scores(self, row, aggregate):
        leaves = [self.leaf(root, row) for root in self.roots]
        votes = [[self.weights[i] for i in leaves if self.targets[i] == target] for target in range(TARGETS)]
        return [AGGREGATES[aggregate](each, len(leaves)) for each in votes]


def check_trees(trees, rows, dtype, aggregate):
    with np.errstate(over="ignore"):
        edges = EDGES.astype(dtype)
        values = np.concatenate(
            [edges, np.nextafter(edges, dtype(9)), np.nextafter(edges, dtype(-9)), [np.nan] * 4]
        )
    x = np.random.default_rng(rows).choice(values, (rows, FEATURES)).astype(dtype)
    expected = np.array([trees.scores(row, aggregate) for row in x], dtype).reshape(rows, TARGETS)
    options = {"domain": "ai.onnx.ml", "opset": 5, "aggregate_function": aggregate}
    check_op("TreeEnsemble", [x], expected, rtol=0, atol=0, **options, **trees.attributes())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("aggregate", range(4))
def test_every_test_at_the_edges_of_the_numbers(dtype, aggregate):
    check_trees(Trees(11, 20), 43, dtype, aggregate)


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 9, 129])
@pytest.mark.parametrize(("count", "branches"), [(1, 1), (8, 3), (9, 40)])
def test_sizes_around_the_walks_and_blocks(rows, count, branches):
    check_trees(Trees(count, branches), rows, np.float32, 1)


def test_many_blocks():
    check_trees(Trees(3, 4), 2100, np.float32, 1)


def chain(depth, **attributes):
    """A classifier of one tree, whose class is the whole part of its feature, modulo 3."""
    ids = list(range(2 * depth + 1))
    return attributes | {
        "nodes_treeids": [0] * len(ids),
        "nodes_nodeids": ids,
        "nodes_featureids": [0] * len(ids),
        "nodes_modes": ["BRANCH_LT", "LEAF"] * depth + ["LEAF"],
        "nodes_values": [i / 2 + 1 for i in ids],
        "nodes_truenodeids": [i + 1 for i in ids],
        "nodes_falsenodeids": [i + 2 for i in ids],
        "class_treeids": [0] * depth,
        "class_nodeids": ids[1::2],
        "class_ids": [i % 3 for i in range(depth)],
        "class_weights": [1.0] * depth,
    }


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_very_deep_tree(dtype):
    x = np.array([[0], [4], [19_997]] * 3, dtype)
    attributes = chain(20_000, classlabels_int64s=[5, 6, 7], domain="ai.onnx.ml", outputs=2)
    for engine in ENGINES:
        assert (
            run(*op_model("TreeEnsembleClassifier", [x], **attributes), engine)[0].tolist() == [5, 6, 7] * 3
        )


@pytest.mark.parametrize(
    ("labels", "fired"), [({"classlabels_strings": list("abc")}, 1), ({"classlabels_int64s": [3, 2, 1]}, 0)]
)
def test_named_classes_are_numbered(labels, fired):
    x, attributes = np.abs(random(20, 1)) * 3, chain(30, domain="ai.onnx.ml", outputs=2, **labels)
    check_op("TreeEnsembleClassifier", [x], **attributes)
    report = tg.Session(op_model("TreeEnsembleClassifier", [x], **attributes)[0]).report
    assert report.fired.get("numbered_classes", 0) == fired
