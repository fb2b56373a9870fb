"""Loops whose carried values are extended in place, and whose invariants run once."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import check_error, check_model, check_op_error, parse_model, random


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


@pytest.mark.parametrize("length", [1, "m"])
def test_large_pieces_get_little_room_to_spare(length):
    model = parse_model(
        f"""g (int64 trips, float[0, 1000000] first, float[{length}, 1000000] piece) => (last) {{
            last = Loop <body = b (int64 i, bool go, held) => (go, grown) {{
                grown = Concat <axis = 0> (held, piece) }}> (trips, , first) }}"""
    )
    piece = random(1, 10**6)
    given = {"trips": np.int64(4), "first": piece[:0], "piece": piece}
    last = tg.Session(model).run(given, memory_limit=16 * piece.nbytes)["last"]
    np.testing.assert_array_equal(last, piece.repeat(4, 0))


def test_keys_and_values_of_very_different_sizes_grow_together():
    model = parse_model(
        """g (int64 trips, float[n, 4] keys, float[n, 300000] values, float[1, 300000] y) => (k3, v3, y3) {
            k3, v3, y3 = Loop <body = b (int64 i, bool go, k, v, past) => (go, k2, v2, mixed) {
                step = Cast <to = 1> (i) key = Mul(query, step) value = Cos(past)
                k2 = Concat <axis = 0> (k, key) v2 = Concat <axis = 0> (v, value)
                turned = Transpose(k2) scores = MatMul(query, turned)
                weights = Softmax(scores) mixed = MatMul(weights, v2) }> (trips, , keys, values, y) }""",
        query=random(1, 4),
    )
    y = random(1, 300000)
    check_model(model, {"trips": np.int64(6), "keys": random(0, 4), "values": y[:0], "y": y})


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


def decoder(extra="", controls="trips, ", outputs="", results=""):
    """Attends to two caches, and feeds on the last row of a third."""
    return parse_model(
        f"""g (int64 trips, float[2, n, 4] keys, float[2, m, 4] values, float[2, r, 4] rows)
            => (all_keys, all_values, all_rows{results}) {{
          all_keys, all_values, all_rows{results} = Loop <body = b (int64 i, bool go, k, v, past)
              => (more, k2, v2, past2{outputs}) {{
            more = Less(i, stop)
            last = Slice(past, back, far, one)
            x = Reshape(last, row)
            key = Tanh(x) value = Cos(x)
            k2 = Concat <axis = 1> (k, key) v2 = Concat <axis = -2> (v, value)
            turned = Transpose <perm = [0, 2, 1]> (k2) scores = MatMul(x, turned)
            weights = Softmax(scores) mixed = MatMul(weights, v2) y = Sub(mixed, key)
            past2 = Concat <axis = 1> (past, y) {extra} }}> ({controls}, keys, values, rows) }}""",
        stop=np.int64(89),
        back=np.int64([-1]),
        far=np.int64([2**62]),
        one=np.int64([1]),
        row=np.int64([2, 1, 4]),
    )


def decoded(given, trips):
    keys, values, rows = (np.float64(given[name]) for name in ("keys", "values", "rows"))
    for _ in range(trips):
        x = rows[:, -1:]
        keys, values = np.concatenate([keys, np.tanh(x)], 1), np.concatenate([values, np.cos(x)], 1)
        weights = np.exp(x @ keys.transpose(0, 2, 1))
        rows = np.concatenate([rows, weights / weights.sum(-1, keepdims=True) @ values - np.tanh(x)], 1)
    return np.float32(keys), np.float32(values), np.float32(rows)


def same_lengths(model):
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "n"
    return model


def decoder_feeds(trips, keys=0, values=0):
    caches = {"keys": random(2, keys, 4), "values": random(2, values, 4, seed=1)}
    return {"trips": np.int64(trips), **caches, "rows": random(2, 3, 4, seed=2)}


def bindings(model, given, folder):
    tg.Session(model).profile(given).save_trace(folder / "trace.json")
    return (folder / "trace.json").read_text().count('"(binding)"')


@pytest.mark.parametrize(("trips", "length"), [(0, 2), (1, 0), (2, 1), (3, 0), (65, 0), (66, 0), (120, 5)])
def test_caches_that_only_attention_reads(trips, length):
    given = decoder_feeds(trips, length, length)
    check_model(same_lengths(decoder()), given, decoded(given, trips), atol=1e-3)


def test_such_caches_are_bound_only_as_their_memory_grows(tmp_path):
    given = decoder_feeds(120)
    assert bindings(same_lengths(decoder()), given, tmp_path) < 12
    assert bindings(decoder(), given, tmp_path) > 120


def test_the_condition_ends_a_loop_without_a_count():
    given = decoder_feeds(0)
    check_model(same_lengths(decoder(controls=", ")), given, decoded(given, 90), atol=1e-3)


def test_caches_beside_a_scan_output():
    given = decoder_feeds(40)
    keys, values, rows = decoded(given, 40)
    model = same_lengths(decoder(outputs=", y", results=", ys"))
    check_model(model, given, (keys, values, rows, rows[:, 3:].transpose(1, 0, 2)[:, :, None]), atol=1e-3)


def test_caches_of_unequal_lengths_are_named():
    for model in (decoder(), same_lengths(decoder())):
        check_error(model, decoder_feeds(5, 2, 3), r"2,[14],3\].*\[2,4,4\]")


@pytest.mark.parametrize("trips", [1, 2, 3, 50])
def test_states_that_swap_and_count(trips):
    model = parse_model(
        """g (int64 trips, int64[2] a0, int64[2] b0) => (a9, b9, c9, d9, e9) {
          a9, b9, c9, d9, e9 = Loop <body = body (int64 i, bool go, a, b, c, d, e)
              => (more, b, sum, a, i, e2) {
            sum = Add(a, b) more = Less(i, three)
            e2 = If <then_branch = t () => (yes) { yes = Identity(e) },
                     else_branch = f () => (no) { no = Identity(d) }> (go)
          }> (trips, , a0, b0, b0, trips, trips) }""",
        three=np.int64(3),
    )
    given = {"trips": np.int64(trips), "a0": np.int64([0, 2]), "b0": np.int64([1, 1])}
    a, b, c, d, e = given["a0"], given["b0"], given["b0"], trips, trips
    for i in range(trips):
        a, b, c, d, e = b, a + b, a, i, e if i <= 3 else d
    check_model(model, given, (a, b, c, np.int64(d), np.int64(e)))
    assert given["a0"].tolist() == [0, 2]


def test_a_file_cannot_append_in_place():
    cache = np.zeros((1, 1, 4, 1), np.float32)
    inputs = [cache, cache[:, :, :1] + 1, np.int64(0), None, cache]
    check_op_error("AppendToCache", inputs, "4 inputs", domain="tensorgraft.engine", opset=1)


GROUPED = """y, k2, v2 = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (
    q, new, new, k, v, last, total)"""


@pytest.mark.parametrize(
    ("room", "extra"),
    [(5, ""), (100, ""), (100, "seen = Slice(k2, zero, one)")],
    ids=["growing", "with room to spare", "kept by another reader"],
)
def test_group_query_attention_extends_and_shortens_each_row(room, extra):
    trips = 90
    lasts = np.int32([[5 + i, (2 + i) % 7] for i in range(trips)])
    cache = "float[2, 1, ?, 8]"
    model = parse_model(
        f"""g (float[2, 1, n, 8] keys, float[2, 1, n, 8] values) => (k3, v3, ys, all_seen) {{
          k3, v3, ys, all_seen = Loop <body = b (int64 i, bool go, {cache} k, {cache} v)
              => (go, k2, v2, y, seen) {{
            q = Gather(queries, i) new = Gather(entries, i) last = Gather(lasts, i) total = Gather(totals, i)
            {GROUPED} {extra or "seen = Identity(new)"} }}> (trips, , keys, values) }}""",
        trips=np.int64(trips),
        queries=(queries := random(trips, 2, 1, 16)),
        entries=(entries := random(trips, 2, 1, 8)),
        lasts=lasts,
        totals=lasts[:, 0] + 1,
        zero=np.int64([0]),
        one=np.int64([1]),
    )
    given = {"keys": random(2, 1, room, 8), "values": random(2, 1, room, 8, seed=1)}
    caches, ys, seen = np.float64([given["keys"], given["values"]])[:, :, 0], [], []
    for q, new, last in zip(queries.reshape(-1, 2, 2, 8), entries, lasts):
        caches = np.pad(caches, [(0, 0), (0, 0), (0, max(0, last[0] + 1 - caches.shape[2])), (0, 0)])
        for row, end in enumerate(last + 1):
            caches[:, row, end - 1], caches[:, row, end:] = new[row], 0
            weights = np.exp(q[row] @ caches[0, row, :end].T / np.sqrt(8))
            ys.append(weights / weights.sum(1, keepdims=True) @ caches[1, row, :end])
        seen.append(caches[0, :1, None].copy() if extra else new)
    expected = (*np.float32(caches[:, :, None]), np.float32(ys).reshape(trips, 2, 1, 16), np.float32(seen))
    check_model(model, given, expected)
    np.testing.assert_array_equal(given["keys"], random(2, 1, room, 8))
