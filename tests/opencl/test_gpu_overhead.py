"""What a run asks of the driver, once its sizes are known."""

import numpy as np
from on_device import DEVICE, counted, work_of

import tensorgraft as tg
from harness import assert_close, parse_model, random, run, run_onnxruntime
from loop_decoder import loop_decoder


def transferred_bytes(session, feeds):
    return sum(step.bytes for step in session.profile(feeds).steps if step.type == "(transfer)")


def test_a_second_run_sends_the_feeds_launches_and_waits_once():
    text = """g (int64[n] ids, float[n,32] x) => (y, z) {
        e = Gather(table, ids)  count = Shape<end=1>(x)  places = Slice(positions, zero, count)
        s = Add(e, places)  p = MatMul(x, w)  t = Add(p, s)  y = Softmax(t)  z = ArgMax<axis=1>(t) }"""
    model = parse_model(
        text, table=random(50, 32), positions=random(99, 32), zero=np.int64([0]), w=random(32, 32)
    )
    feeds = {"ids": np.arange(40), "x": random(40, 32)}
    session = tg.Session(model, device=DEVICE)
    assert_close(list(session.run(feeds).values()), run(model, feeds, "reference"), 1e-4, 1e-4)
    assert counted(lambda: session.run(feeds)) == {
        "launches": len(work_of(session, feeds)),
        "uploads": 2,
        "downloads": 2,
        "waits": 1,
        "allocations": 0,
        "compilations": 0,
    }


def test_other_sizes_compile_nothing():
    model = parse_model("g (float[n,32] x) => (y) { p = MatMul(x, w)  y = Softmax(p) }", w=random(32, 32))
    session = tg.Session(model, device=DEVICE)
    session.run({"x": random(40, 32)})
    counts = counted(lambda: session.run({"x": random(77, 32)}))
    assert (counts["compilations"], counts["uploads"]) == (0, 1)


def test_a_weight_that_two_layers_share_is_sent_once():
    text = "g (float[20,32] x) => (y) { p = MatMul(x, w)  r = Relu(p)  y = MatMul(r, w) }"
    model = parse_model(text, w=random(32, 32))
    assert counted(lambda: tg.Session(model, device=DEVICE))["uploads"] == 1


def test_a_loops_caches_stay_on_the_device():
    feeds = {"image": random(1, 1, 384, 384)}
    moved, waits = [], []
    for tokens in (20, 30, 40):
        model = loop_decoder(max_tokens=tokens, width=32, heads=4, vocab=200)
        session = tg.Session(model, device=DEVICE)
        assert_close(list(session.run(feeds).values()), run_onnxruntime(model, feeds))
        moved.append(transferred_bytes(session, feeds))
        waits.append(counted(lambda session=session: session.run(feeds))["waits"])
    # A trip moves a few numbers, however long the caches are.
    assert 0 < moved[1] - moved[0] == moved[2] - moved[1] < 10 * 32 * 4
    assert waits[2] - waits[1] == 10


def test_a_large_carried_value_and_a_capture_are_sent_once():
    text = """g (int64 n, float[128,128] x, float[128,128] w) => (y) {
        y = Loop(n, "", x) <body = b (i, go, v) => (go, next) { p = MatMul(v, w)  next = Tanh(p) }> }"""
    session = tg.Session(parse_model(text), device=DEVICE)
    x, w = random(128, 128), random(128, 128, seed=1) / 20
    expected = x.astype(np.float64)
    for _ in range(6):
        expected = np.tanh(expected @ w)
    feeds = {"n": np.int64(6), "x": x, "w": w}
    assert_close(session.run(feeds)["y"], expected.astype(np.float32), 1e-4, 1e-4)
    counts = counted(lambda: session.run(feeds))
    assert (counts["uploads"], counts["downloads"], counts["allocations"]) == (2, 1, 0)
