import numpy as np
import pytest

from harness import check_error, check_model, parse_model, random

BODY = """body = b (float[3] s, float[3] u, float[3] v) => (float[3] r, float[3] o) {
    p = Mul(u, v)
    q = Mul(s, w)
    r = Add(p, q)
    o = Sub(r, u)
}"""


def scan_model(attributes="", declared="float[a, b] x, float[c, d] z"):
    text = f"""g (float[3] start, {declared}) => (last, all) {{
        last, all = Scan<num_scan_inputs = 2, {attributes} {BODY}>(start, x, z)
    }}"""
    return parse_model(text, w=random(3))


@pytest.mark.parametrize(
    ("attributes", "z_shape"),
    [
        ("", (5, 3)),
        ("scan_input_directions = [1, 0],", (5, 3)),
        ("scan_input_axes = [0, -1], scan_input_directions = [0, 1],", (3, 5)),
        ("scan_output_axes = [1],", (5, 3)),
        ("scan_output_directions = [1],", (5, 3)),
        ("scan_output_axes = [-1], scan_output_directions = [1],", (5, 3)),
    ],
)
def test_axes_and_directions(attributes, z_shape):
    feeds = {"start": random(3, seed=1), "x": random(5, 3), "z": random(*z_shape, seed=2)}
    check_model(scan_model(attributes), feeds)


def test_no_trips():
    feeds = {"start": random(3), "x": random(0, 3), "z": random(0, 3)}
    check_model(scan_model("scan_output_axes = [1],"), feeds, (feeds["start"], random(3, 0)))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("", "one sequence length but have 5 and 4"),
        ("scan_input_axes = [0, 2],", "axis 2 is out of range"),
        ("scan_input_axes = [0],", "scan_input_axes must have 2 values"),
    ],
)
def test_errors(attributes, message):
    check_error(scan_model(attributes), {"start": random(3), "x": random(5, 3), "z": random(4, 3)}, message)


@pytest.mark.parametrize("directions", [[0, 0], [1, 0]])
def test_version_8_scans_each_batch_entry_to_its_own_length(directions):
    text = f"""g (int64[n] lengths, float[n, 3] start, float[n, t, 3] x, float[n, t, 3] z) => (last, all) {{
        last, all = Scan<num_scan_inputs = 2, directions = {directions}, {BODY}>(lengths, start, x, z)
    }}"""
    model = parse_model(text, opset=8, w=random(3))
    feeds = {"start": random(2, 3), "x": random(2, 4, 3), "z": random(2, 4, 3, seed=1)}
    check_model(model, feeds | {"lengths": np.array([2, 4])})
    check_model(
        model, feeds | {"lengths": np.array([0, 0])}, (feeds["start"], np.zeros((2, 4, 3), np.float32))
    )
    check_error(model, feeds | {"lengths": np.array([2, 5])}, r"lengths from 0 to 4 but is \[2,5\]")
