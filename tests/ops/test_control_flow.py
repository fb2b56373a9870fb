"""If, Loop and SequenceMap."""

import time

import numpy as np
import pytest

from harness import check_error, check_model, parse_model, random


def f32(*values):
    return np.array(values, np.float32)


def i64(value):
    return np.array(value, np.int64)


TRUE, FALSE = np.array(True), np.array(False)


@pytest.mark.parametrize("declared", ["float[2] ", "float[k] ", ""])
@pytest.mark.parametrize("trips", [3, 0, -1, 70])
def test_scan_outputs(trips, declared):
    model = parse_model(f"""g (int64 n, float[2] x) => (y, ss, counters, shape) {{
        y, ss, counters = Loop(n, , x) <body = b (int64 i, bool c, s) => (bool c, r, {declared} t, j) {{
            r = Add(s, s)
            t = Identity(s)
            j = Identity(i)
        }}>
        shape = Shape(ss)
    }}""")
    counters = np.arange(trips)
    scanned = (2.0 ** counters[:, None] * f32(1, 2)).astype(np.float32)
    expected = (f32(1, 2) * 2 ** len(counters), scanned, counters, i64(scanned.shape))
    check_model(model, {"n": i64(trips), "x": f32(1, 2)}, expected)


@pytest.mark.parametrize(("controls", "trips"), [('n, ""', 5), ("n, yes", 3), ('"", ""', 3)])
def test_only_a_counted_loop_ignores_the_condition(controls, trips):
    model = parse_model(
        f"""g (int64 n) => (y) {{
        y = Loop({controls}) <body = b (int64 i, bool c) => (more, i) {{ more = Less(i, two) }}>
    }}""",
        two=i64(2),
        yes=TRUE,
    )
    check_model(model, {"n": i64(5)}, np.arange(trips))


@pytest.mark.parametrize("count", [2, 4, 9])
def test_change_of_shape_travels_through_states(count):
    """Only the first state grows, and each of the others learns of it one trip after the one before."""
    states = ", ".join(f"s{i}" for i in range(count))
    shifted = ", ".join(f"s{i}" for i in range(count - 1))
    sizes = " ".join(f"n{i} = Shape(s{i})" for i in range(count))
    model = parse_model(f"""g (int64 n, float[1] x) => (sizes) {{
        {", ".join(f"y{i}" for i in range(count))}, sizes = Loop(n, , {", ".join(["x"] * count)})
        <body = b (int64 i, bool c, {states}) => (c, grown, {shifted}, all) {{
            grown = Concat<axis = 0>(s0, x)
            {sizes}
            all = Concat<axis = 0>({states.replace("s", "n")})
        }}>
    }}""")
    expected = np.maximum(np.arange(12)[:, None] - np.arange(count), 0) + 1
    check_model(model, {"n": i64(12), "x": f32(1)}, expected)


def test_states_that_start_alike_and_grow_apart():
    model = parse_model("""g (int64 n, float[1] x) => (gaps) {
        p, q, gaps = Loop(n, , x, x) <body = b (int64 i, bool c, a, b) => (c, a2, b2, gap) {
            a2 = Concat<axis = 0>(a, a)
            b2 = Concat<axis = 0>(b, x)
            na = Size(a)
            nb = Size(b)
            gap = Sub(na, nb)
        }>
    }""")
    check_model(model, {"n": i64(5), "x": f32(1)}, i64([0, 0, 1, 4, 11]))


def test_state_that_changes_rank_and_contents():
    model = parse_model(
        """g (int64 n) => (y, count, shape) {
        y, count = Loop(n, , one, one) <body = b (int64 i, bool c, s, k) => (c, r, k2) {
            r = Unsqueeze(s, zero)
            k2 = Add(k, one)
        }>
        shape = Shape(y)
    }""",
        one=i64([1]),
        zero=i64([0]),
    )
    check_model(model, {"n": i64(2)}, (i64([[[1]]]), i64([3]), i64([1, 1, 1])))


def test_nested_bodies_capture_from_every_level():
    model = parse_model(
        """g (int64 n, float[k] x, float[k] w) => (y, history) {
        y, history = Loop(n, , x) <body = outer (int64 i, bool c, s) => (c, r, h) {
            r = Loop(i, , s) <body = inner (int64 j, bool d, float[k] t) => (bool d, float[k] u) {
                first = Equal(j, zero)
                u = If(first) <then_branch = a () => (float[k] v) { v = Mul(t, w) },
                               else_branch = b () => (float[k] v) { v = Add(t, s) }>
            }>
            h = Sub(r, x)
        }>
    }""",
        zero=i64(0),
    )
    x, w = random(3), random(3, seed=1)
    history = [x]
    for i in range(1, 4):
        history.append(history[-1] * w + (i - 1) * history[-1])
    check_model(model, {"n": i64(4), "x": x, "w": w}, (history[-1], np.stack(history) - x))


def test_deep_nesting_compiles_quickly():
    depth = 24
    body = f"r{depth} = Concat<axis = 0>(s{depth}, x)"
    for level in range(depth, 0, -1):
        body = f"""grown{level} = Concat<axis = 0>(s{level - 1}, x)
            r{level - 1} = Loop(n, , grown{level})
            <body = b (int64 i{level}, bool c{level}, s{level}) => (c{level}, r{level}) {{ {body} }}>"""
    model = parse_model(f"g (int64 n, float[1] s0, float[1] x) => (r0) {{ {body} }}")
    start = time.process_time()
    check_model(model, {"n": i64(1), "s0": f32(1), "x": f32(1)}, np.ones(depth + 2, np.float32))
    assert time.process_time() - start < 5


def test_sequence_state_keeps_each_trips_value():
    model = parse_model("""g (int64 n, float[1] x) => (all, sizes) {
        none = SequenceEmpty()
        last, all = Loop(n, , x, none) <body = b (int64 i, bool c, s, list) => (c, r, longer) {
            twice = Add(s, s)
            r = Concat<axis = 0>(twice, x)
            longer = SequenceInsert(list, twice)
        }>
        sizes = SequenceMap(all) <body = m (e) => (size) { size = Size(e) }>
    }""")
    expected = ([f32(2), f32(4, 2), f32(8, 4, 2)], [i64(1), i64(2), i64(3)])
    check_model(model, {"n": i64(3), "x": f32(1)}, expected)
    check_model(model, {"n": i64(0), "x": f32(1)}, ([], []))


def test_optional_state_that_starts_empty():
    model = parse_model("""g (int64 n, float[2] x) => (y) {
        none = Optional<type = float[2]>()
        total = Loop(n, , none) <body = b (int64 i, bool c, s) => (c, r) {
            has = OptionalHasElement(s)
            sum = If(has) <then_branch = a () => (v) { e = OptionalGetElement(s) v = Add(e, x) },
                           else_branch = b () => (v) { v = Identity(x) }>
            r = Optional(sum)
        }>
        y = OptionalGetElement(total)
    }""")
    check_model(model, {"n": i64(3), "x": f32(1, 2)}, f32(3, 6))
    check_error(model, {"n": i64(0), "x": f32(1, 2)}, "optional is empty")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (
            "y = Loop(n, , x) <body = b (i, c) => (c, x) {}>",
            "must have 3 inputs and 2 outputs but has 2 and 2",
        ),
        (
            "y = Loop(x, , x) <body = b (i, c, s) => (c, s) {}>",
            r"trip count must be one integer but is float32\[2\]",
        ),
        ("y = Loop(n, x, x) <body = b (i, c, s) => (c, s) {}>", "condition must be one bool"),
        ("y = Loop(n, , x) <body = b (i, c, s) => (c, i) {}>", r"turns float32\[2\] into int64\[\]"),
        (
            "z, y = Loop(n, , x) <body = b (i, c, s) => (c, r, s) { r = Concat<axis = 0>(s, s) }>",
            r"is float32\[2\] at first and float32\[4\] at trip 1",
        ),
        ("y = Loop(n, , x) <body = b (i, c, s) => (c, r) { [pick] r = Gather(x, i) }>", "body/pick: .*2"),
        (
            "y = If(x) <then_branch = a () => (x) {}, else_branch = b () => (x) {}>",
            "condition must be one bool",
        ),
    ],
)
def test_errors(node, message):
    model = parse_model(f"g (int64 n, float[2] x) => (y) {{ {node} }}")
    check_error(model, {"n": i64(3), "x": f32(1, 2)}, message)


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("r = Neg(x)", (3, 2)),
        ("r = Concat<axis = 0>(x, x)", (6, 2)),
        ("r = Tile(x, repeats)", (3, 4)),
        (
            "s = Shape(x)  f = Cast<to = 1>(s)  g = Add(f, f)  t = Cast<to = 7>(g)  r = ConstantOfShape(t)",
            (6, 4),
        ),
        (
            "s = Shape(x)  f = Cast<to = 1>(s)  g = Mul(f, f)  h = Add(g, f)  t = Cast<to = 7>(h)  "
            "r = ConstantOfShape(t)",
            (12, 6),
        ),
    ],
)
def test_an_undeclared_scan_output_of_no_trips_has_the_shape_that_a_trip_would_give(body, shape):
    model = parse_model(
        f"""g (int64 n, float[a, 2] x, int64[2] repeats) => (y) {{
        y = Loop(n, "") <body = b (i, go) => (go, r) {{ {body} }}>
    }}"""
    )
    feeds = {"n": np.int64(0), "x": np.ones((3, 2), np.float32), "repeats": np.array([1, 2])}
    check_model(model, feeds, np.zeros((0, *shape), np.float32))
