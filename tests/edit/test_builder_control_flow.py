import numpy as np
import pytest
from built import check_built

import tensorgraft as tg
from harness import random
from tensorgraft import ops

X = random(3, 4)


@pytest.mark.parametrize("flag", [True, False])
def test_if_captures_and_returns_anything(flag):
    def choose(x, flag):
        y = x * 2
        return ops.if_(flag, lambda: (x, x, 0), lambda: (y + 1, y, x[0, 0]))

    check_built(choose, [X, flag], (X, X, np.float32(0)) if flag else (X * 2 + 1, X * 2, X[0, 0]))


@pytest.mark.parametrize("trips", [1, 3])
def test_a_counted_loop_grows_a_state_and_stacks(trips):
    def build(x, n):
        return ops.loop(lambda i, rows: (ops.concat([rows, x[i, None]], 0), rows[-1]), [x[:1]], trips=n)

    rows = np.concatenate([X[:1], X[:trips]])
    check_built(build, [X, np.int64(trips)], (rows, rows[:-1]))


@pytest.mark.parametrize(("start", "steps"), [(1, 0), (6, 8), (27, 111)])
def test_while_with_a_nested_if(start, steps):
    def collatz(n, three):
        def step(_, n, count):
            return ops.if_(ops.equal(n % 2, 0), lambda: n // 2, lambda: n * three + 1), count + 1

        return ops.loop(step, [n, 0], while_=lambda n, count: n > 1)[1]

    check_built(collatz, [np.int64(start), np.int64(3)], np.int64(steps))


def test_the_trip_count_bounds_a_while():
    check_built(lambda x: ops.loop(lambda _, y: y * 2, [x], trips=3, while_=lambda y: y > 0), [1.0], 8.0)


def test_scan():
    def running_sum(x):
        return ops.scan(lambda total, row: (total + row,) * 2, [np.zeros(4, np.float32)], [x])

    check_built(running_sum, [X], (X.sum(0), X.cumsum(0)), dynamic=False)


def test_sequence_map():
    def scale_rows(x):
        rows = ops.sequence_map(lambda row: row * x[0], [ops.split_to_sequence(x)])
        return ops.concat_from_sequence(rows, 0)

    check_built(scale_rows, [X], X * X[0])


def test_errors_name_the_path_to_the_node():
    b = tg.Builder()
    x = b.input("x", "float32", [3, 4])
    with b.scope("decode"), pytest.raises(tg.InvalidArgumentError, match=r"^decode/Loop_0/body/MatMul_0: "):
        ops.loop(lambda _, y: y @ y, [x], trips=2)


def test_a_bodys_value_stays_inside_it():
    b = tg.Builder()
    flag, leaked = b.input("flag", "bool", []), []
    result = ops.if_(flag, lambda: leaked.append(~flag) or flag, lambda: flag)
    with pytest.raises(tg.Error, match="is inside a body"):
        b.output("y", leaked[0])
    with pytest.raises(tg.Error, match="runs before it is made"):
        leaked[0] & result


def crash(*values):
    values[-1] + 1
    raise ZeroDivisionError("from the user's code")


REFUSED = [
    (lambda b, x, c: ops.if_(x, lambda: x, lambda: x), "condition must be one bool"),
    (lambda b, x, c: ops.if_(c, lambda: x, lambda: c), "must agree on result 0"),
    (lambda b, x, c: ops.if_(c, lambda: x, lambda: (x, x)), "return 1 and 2"),
    (lambda b, x, c: ops.if_(c, lambda: None, lambda: x), "but got nothing"),
    (lambda b, x, c: ops.if_(c, lambda: (), lambda: ()), "at least one value"),
    (lambda b, x, c: ops.if_(c, lambda: b.output("y", x), lambda: x), "while a body is being built"),
    (lambda b, x, c: ops.if_(c, lambda: ops.if_(c, lambda: crash(x), lambda: x), lambda: x), "user's code"),
    (lambda b, x, c: ops.loop(lambda _, y: y, [x]), "would never end"),
    (lambda b, x, c: ops.loop(lambda _, y: y > 0, [x], trips=2), "state 0 must keep its type"),
    (lambda b, x, c: ops.loop(lambda _, y, z: y, [x, 1], trips=2), "next 2 states but returns 1"),
    (lambda b, x, c: ops.loop(lambda _, y: y, [x], trips=x), "'trips' must be one int64"),
    (lambda b, x, c: ops.loop(lambda _, y: y, [x], while_=lambda y: y > 0), "condition must be one bool"),
    (lambda b, x, c: ops.loop(crash, [x], while_=lambda y: y[0] > 0), "user's code"),
    (lambda b, x, c: ops.loop(lambda _, y: y, [x], while_=crash), "user's code"),
    (lambda b, x, c: ops.scan(lambda row: row, [], [c]), "has no first axis"),
    (lambda b, x, c: ops.sequence_map(lambda item: item, [x]), "cannot be a tensor"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_refused_call_changes_nothing(call, message):
    b = tg.Builder()
    x, c = b.input("x", "float32", [4]), b.input("c", "bool", [])
    before = b.graph.to_bytes()
    with pytest.raises((tg.Error, ZeroDivisionError), match=message):
        call(b, x, c)
    assert b.graph.to_bytes() == before
    assert (-x).body == b.graph.body
