"""Loops whose carried values are extended in place, and whose invariants run once."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import check_error, check_model, parse_model, random


def loop(body, results="last", outputs="grown", **constants):
    return parse_model(
        f"""g (int64 trips, float[2, n, 3] first, float[2, m, k] piece) => ({results}) {{
            {results} = Loop <body = b (int64 i, bool go, float[2, ?, 3] cache) => (more, {outputs}) {{
                more = Identity(go) {body} }}> (trips, , first) }}""",
        **constants,
    )


def feeds(trips, length=0, width=3):
    return {"trips": np.int64(trips), "first": random(2, length, 3), "piece": random(2, 1, width, seed=1)}


GROW = "step = Cast <to = 1> (i) new = Add(piece, step) grown = Concat <axis = -2> (cache, new)"


@pytest.mark.parametrize(("trips", "length"), [(0, 2), (1, 0), (70, 0), (40, 5)])
def test_a_cache_and_what_each_trip_reads_of_it(trips, length):
    given = feeds(trips, length)
    body = f"""{GROW} old = ReduceSum <keepdims = 0> (cache)
        turned = Transpose <perm = [0, 2, 1]> (grown) gram = MatMul(turned, grown)"""
    caches = [given["first"].astype(np.float64)]
    for i in range(trips):
        caches.append(np.concatenate([caches[-1], given["piece"] + np.float32(i)], 1))
    sums = np.float32([cache.sum() for cache in caches[:-1]])
    grams = np.float32([cache.transpose(0, 2, 1) @ cache for cache in caches[1:]]).reshape(trips, 2, 3, 3)
    model = loop(body, "last, sums, grams", "grown, old, gram")
    check_model(model, given, (np.float32(caches[-1]), sums, grams))


def test_a_second_concat_of_the_cache_does_not_disturb_it():
    body = f"{GROW} other = Concat <axis = 1> (cache, piece) both = Sub(grown, other) total = ReduceSum(both)"
    check_model(loop(body, "last, totals", "grown, total"), feeds(30), atol=1e-4)


def test_an_inner_loop_starts_from_its_own_value_each_time():
    body = """grown = Loop <body = inner (int64 j, bool on, float[2, ?, 3] held) => (again, longer) {
        again = Identity(on) step = Cast <to = 1> (j) new = Add(piece, step)
        longer = Concat <axis = 1> (held, new) }> (trips, , cache)"""
    check_model(loop(body), feeds(6, 1))


def test_pieces_that_do_not_fit_are_refused():
    check_error(loop(GROW), feeds(2, 1, width=4), "Concat.*4")


def test_an_invariant_runs_once_and_only_if_a_trip_does():
    body = "[pick] row = Gather <axis = 1> (first, far) [add] grown = Add(cache, row)"
    model = loop(body, far=np.int64([3]))
    check_model(model, feeds(0, 2), random(2, 2, 3))
    check_error(model, feeds(1, 2), "pick.*3")
    check_model(model, feeds(5, 4))
    steps = {step.type: step for step in tg.Session(model).profile(feeds(5, 4)).steps}
    assert steps["Add"].bytes == 5 * (24 + 6 + 24) * 4
    once = loop("row = Tanh(piece) grown = Mul(cache, row)")
    steps = {step.type: step for step in tg.Session(once).profile(feeds(5, 4)).steps}
    assert steps["Tanh"].bytes == 2 * 6 * 4
