"""A Dense is not given rows of padding, or rows that are dropped afterwards."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph, ints

from harness import random

CONSTANTS = {
    "w": random(200, 200) / np.float32(14),
    "b": random(200),
    "pads": ints(0, 1, 0, 0, 0, 0, 2, 0),
    "grid": ints(2, 2, 2, 2, 3, 200),
    "windows": ints(8, 6, 200),
    "image": ints(2, 4, 6, 200),
    "one": f32(1),
    "zero": ints(0),
    "two": ints(2),
    "three": ints(3),
    "rows": ints(1),
    "last": ints(-1),
    "far": ints(-1000),
}
CUT = "g = Reshape(p, grid) t = Transpose<perm=[0,1,3,2,4,5]>(g) c = Reshape(t, windows)"
DENSE = "m = MatMul(c, w) a = Add(m, b) y = Sigmoid(a)"


@pytest.mark.parametrize(
    ("pad", "left"),
    [
        ("Pad(x, pads)", "Reshape Pad Dense Gather"),
        ("Pad(x, pads, one)", "Pad Reshape Transpose Reshape Dense"),
        ('Pad<mode="edge">(x, pads)', "Pad Reshape Transpose Reshape Dense"),
    ],
)
def test_padding_is_multiplied_once(pad, left):
    model = graph("float[2,3,4,200] x", f"p = {pad} {CUT} {DENSE}", **CONSTANTS)
    check_rewrite(model, left, tolerance=1e-5)


JOIN = """m = MatMul(x, w) a = Add(m, b)
    g = Reshape(a, grid) t = Transpose<perm=[0,1,3,2,4,5]>(g) i = Reshape(t, image)"""


@pytest.mark.parametrize(
    ("slices", "left"),
    [
        (
            "s = Slice(i, zero, three, rows) u = Slice(s, zero, three, two) y = Add(u, r)",
            "Reshape Gather Dense",
        ),
        ("y = Slice(i, rows, far, rows, last)", "Reshape Gather Dense"),
        ("y = Slice(i, last, far, last, last)", "Dense Reshape Transpose Reshape Slice"),
        ("y = Slice(i, zero, three, last)", "Dense Reshape Transpose Reshape Slice"),
    ],
)
def test_dropped_rows_are_not_multiplied(slices, left):
    model = graph("float[8,6,200] x, float[2,3,3,200] r", f"{JOIN} {slices}", **CONSTANTS)
    check_rewrite(model, left, tolerance=1e-5)
