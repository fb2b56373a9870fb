"""Random operators are held to their distributions, within five standard errors."""

import numpy as np
import onnx.parser
import pytest

import tensorgraft as tg
from harness import ENGINES, Const, check_op, check_op_error, op_model, parse_model, random, run, run_op

COUNT = 200_001
MARGIN = 5 / COUNT**0.5


@pytest.mark.parametrize(("code", "dtype"), [(1, np.float32), (11, np.float64), (10, np.float16)])
def test_normal(code, dtype):
    (y,) = run_op("RandomNormal", [], shape=[COUNT], mean=3.0, scale=2.0, seed=1.0, dtype=code)
    assert y.dtype == dtype
    z = (y.astype(np.float64) - 3) / 2
    for bound, share in [(-2, 0.02275), (-1, 0.15866), (0, 0.5), (1, 0.84134), (2, 0.97725)]:
        assert abs((z < bound).mean() - share) < MARGIN / 2
    assert abs((z[1:] * z[:-1]).mean()) < MARGIN


def test_uniform():
    (y,) = run_op("RandomUniformLike", [np.zeros((COUNT, 1), np.int8)], low=-1.0, high=3.0, seed=2.0, dtype=1)
    assert y.shape == (COUNT, 1)
    counts, _ = np.histogram(y, 8, (-1, 3))
    assert counts.sum() == COUNT
    np.testing.assert_allclose(counts / COUNT, 1 / 8, atol=MARGIN / 2)


def test_bernoulli():
    (y,) = run_op("Bernoulli", [np.tile(np.float32([0, 0.3, 1]), (COUNT, 1))], seed=3.0, dtype=9)
    assert y.dtype == bool
    assert not y[:, 0].any()
    assert y[:, 2].all()
    assert abs(y[:, 1].mean() - 0.3) < MARGIN / 2


def test_multinomial():
    logits = np.float32([[1000, -np.inf, 1000 + np.log(3), -np.inf], [0, 0, 0, 0]])
    (y,) = run_op("Multinomial", [logits], sample_size=COUNT, seed=4.0)
    assert y.dtype == np.int32
    assert set(y[0]) == {0, 2}
    shares = [np.bincount(row, minlength=4) / COUNT for row in y]
    np.testing.assert_allclose(shares, [[0.25, 0, 0.75, 0], [0.25] * 4], atol=MARGIN / 2)
    check_op_error("Multinomial", [np.float32([[-np.inf]])], "row 0 has no finite")


def test_seed_decides_on_any_count_of_threads():
    model, _ = op_model("RandomNormal", [], shape=[COUNT], seed=5.0)
    one, two = (tg.Session(model, threads=threads).run({})["y0"] for threads in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("engine", ENGINES)
def test_unseeded_nodes_differ_between_nodes_trips_and_runs(engine):
    model = parse_model(
        """g () => (a, b, c) {
        a = RandomUniform<shape = [1, 8]>()
        b = RandomUniform<shape = [1, 8]>()
        c = Loop(two, "") <body = body (i, go) => (go, r) { r = RandomUniform<shape = [8]>() }>
    }""",
        two=np.int64(2),
    )
    session = tg.Session(model, engine=engine)
    rows = np.concatenate([y for _ in range(2) for y in session.run({}).values()])
    assert len(np.unique(rows, axis=0)) == 8


def test_dropout_when_not_training():
    x = random(3, 4)
    for training in (None, Const(np.False_), np.False_):
        check_op("Dropout", [x, np.float32(0.9), training], (x, np.ones(x.shape, bool)))
    check_op("Dropout", [x], (x, np.ones_like(x)), opset=7, ratio=0.9)


@pytest.mark.parametrize("engine", ENGINES)
def test_dropout_when_training(engine):
    x = random(COUNT)
    y, mask = run(*op_model("Dropout", [x, np.float32(0.75), Const(np.True_)], outputs=2), engine)
    np.testing.assert_array_equal(y, x * mask * 4)
    assert abs(mask.mean() - 0.25) < MARGIN
    check_op_error("Dropout", [x, np.float32(1), np.True_], r"ratio must lie in \[0, 1\)")


DRAWS = {
    "uniform": "r = RandomUniform<shape = [64], seed = 1.0>()",
    "normal": "r = RandomNormal<shape = [64], seed = 1.0>()",
    "uniform like": "r = RandomUniformLike<seed = 1.0>(half)",
    "normal like": "r = RandomNormalLike<seed = 1.0>(half)",
    "bernoulli": "r = Bernoulli<seed = 1.0>(half)",
    "multinomial": "m = Multinomial<sample_size = 64, seed = 1.0>(logits)  r = Cast<to = 1>(m)",
    "dropout": "r = Dropout<seed = 1>(half, ratio, yes)",
    "function": "r = local.Draw(half)",
}
REPEATS = {
    "loop": 'y = Loop(four, "") <body = b (i, go) => (go, r) { DRAW }>',
    "carried": """s = Loop(one, "", half) <body = a (i, go, old) => (go, r) { DRAW }>
        t = Loop(four, "", half) <body = b (i, go, old) => (go, r) { DRAW }>  y = Concat<axis = 0>(s, t)""",
    "scan": "y = Scan(rows) <num_scan_inputs = 1, body = b (row) => (r) { DRAW }>",
    "map": """s = SplitToSequence(rows)  t = SequenceMap(s) <body = b (row) => (r) { DRAW }>
        y = ConcatFromSequence<axis = 0>(t)""",
    "nested": """y = Loop(four, "") <body = b (i, go) => (go, inner) {
        inner = Loop(one, "") <body = c (j, on) => (on, chosen) {
            chosen = If(on) <then_branch = t () => (r) { DRAW }, else_branch = e () => (h) { h = Neg(half) }>
        }> }>""",
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("repeat", REPEATS)
def test_a_seeded_node_moves_on_with_each_trip_and_starts_again_with_each_run(draw, repeat):
    model = parse_model(
        f"g () => (y) {{ {REPEATS[repeat].replace('DRAW', DRAWS[draw])} }}",
        one=np.int64(1),
        four=np.int64(4),
        yes=np.True_,
        ratio=np.float32(0.5),
        half=np.full(64, 0.5, np.float32),
        logits=np.zeros((1, 3), np.float32),
        rows=np.zeros((4, 1), np.float32),
    )
    header = '<domain: "local", opset_import: ["" : 23]>'
    function = header + " Draw (x) => (y) { y = RandomNormalLike<seed = 1.0>(x) }"
    model.functions.append(onnx.parser.parse_function(function))
    model.opset_import.add(domain="local", version=1)
    sessions = [tg.Session(model, engine=engine) for engine in ENGINES]
    first, *others = (session.run({})["y"].reshape(-1, 64) for session in sessions * 2)
    assert len(np.unique(first, axis=0)) == len(first) > 1
    for other in others:
        np.testing.assert_array_equal(other, first)
