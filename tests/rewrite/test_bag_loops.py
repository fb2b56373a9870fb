"""The Loop that PyTorch's TorchScript exporter writes for an EmbeddingBag."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import check_error, random

TABLE = random(9, 21)
IDS, WEIGHTS = ints(3, 8, -1, 0, 0, 5, 2), random(7)
SUM = "bag = ReduceSum<keepdims=0>(rows, zero)"
WEIGHTED = """own = Slice(weights, start, end, zero) column = Unsqueeze(own, one) terms = Mul(rows, column)
    bag = ReduceSum<keepdims=0>(terms, zero)"""
LOOP = """size = Shape(starts) count = Squeeze(size)
    y = Loop(count, always) <body = b (int64 trip, bool going) => (bool still, float[21] bag) {{
        first = Gather(starts, trip) last = Gather(ends, trip)
        start = Unsqueeze(first, zero) end = Unsqueeze(last, zero)
        some = Slice(ids, start, end, zero{step}) rows = Gather(table, some)
        {total} still = Identity(going) }}>"""


def bag_loop(total=SUM, step=""):
    inputs = "int64[n] ids, float[n] weights, int64[bags] starts, int64[more] ends"
    constants = {"table": TABLE, "zero": ints(0), "one": ints(1), "two": ints(2), "always": np.True_}
    return graph(inputs, LOOP.format(total=total, step=step), **constants)


def feeds_of(bounds):
    starts, ends = np.int64(bounds).reshape(-1, 2).T.copy()
    return {"ids": IDS, "weights": WEIGHTS, "starts": starts, "ends": ends}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("total", [SUM, SUM.replace("Sum", "Mean"), WEIGHTED])
@pytest.mark.parametrize("bounds", [[(0, 2), (2, 2), (2, 7), (5, 1), (-3, 99), (-99, -5)], []])
def test_bags_with_any_bounds(total, bounds):
    terms = np.float64(TABLE[IDS]) * (WEIGHTS[:, None] if total == WEIGHTED else 1)
    bags = [terms[start:end] for start, end in bounds]
    expected = f32([bag.sum(0) / (len(bag) if "Mean" in total else 1) for bag in bags]).reshape(-1, 21)
    check_rewrite(bag_loop(total), "Shape Gather RaggedBags", feeds=feeds_of(bounds), expected=[expected])


def test_a_slice_with_steps_stays_a_loop():
    operators = "Shape Gather Loop Gather Gather Unsqueeze Unsqueeze Slice Gather ReduceSum"
    check_rewrite(bag_loop(step=", two"), operators, feeds=feeds_of([(0, 3), (3, 7)]))


def test_indices_and_offsets_are_checked():
    feeds = feeds_of([(0, 3), (3, 7)])
    check_error(bag_loop(), feeds | {"ids": IDS + 1}, "index 9 is out of range")
    check_error(bag_loop(), feeds | {"ends": ints(3)}, "index 1 is out of range")
