"""Joining requests must not change their results. The oracle runs each by itself on the reference engine."""

import asyncio
import concurrent.futures
import os
import threading

import numpy as np
import pytest
from flow_deadline import PATIENCE, deadline  # noqa: F401

import tensorgraft as tg
from endless import BRIEF, FOREVER, counting_model, stopped_by_a_signal
from flow.small_encoder import WORDS, small_encoder, text_feeds
from harness import assert_close, parse_model, random
from random_graphs import RandomGraph

may_run = threading.Event()


@tg.operator("Hold", "batching", infer=lambda x: x)
def hold(x):
    assert may_run.wait(PATIENCE)
    return x


def with_gate(model):
    """The model with one more input, at which requests wait until `may_run` is set."""
    gate = parse_model("g (float[1] gate) => (float[1] held) { held = batching.Hold(gate) }").graph
    gated = type(model).FromString(model.SerializeToString())
    gated.opset_import.add(domain="batching", version=1)
    for field in ("input", "node", "output"):
        getattr(gated.graph, field).extend(getattr(gate, field))
    return gated


def run_together(model, requests, **options):
    """The session, and the answers to requests that have all waited while it was busy."""
    session = tg.BatchingSession(with_gate(model), runs=1, **options)

    def start(feeds):
        return asyncio.ensure_future(session.run_async(feeds | {"gate": np.float32([0])}))

    async def ask():
        may_run.clear()
        first = start(requests[0])
        while not first.done() and session.stats().batches == 0:
            await asyncio.sleep(0.001)
        tasks = list(map(start, requests))
        await asyncio.sleep(0)
        may_run.set()
        return (await asyncio.gather(first, *tasks, return_exceptions=True))[1:]

    return session, asyncio.run(ask())


def check_together(model, requests, tolerance=1e-4, **options):
    session, answers = run_together(model, requests, **options)
    oracle = tg.Session(model, engine="reference")
    for feeds, answer in zip(requests, answers):
        try:
            expected = oracle.run(feeds)
        except tg.Error as error:
            assert type(answer) is type(error)
            continue
        assert isinstance(answer, dict), answer
        for name, value in expected.items():
            assert_close(answer[name], value, tolerance, tolerance, name)
    return session, answers


def test_texts_of_different_lengths_are_one_batch():
    rng = np.random.default_rng(0)
    session, answers = check_together(small_encoder(), [text_feeds(rng, 1 + i % 3) for i in range(12)])
    assert session.joins
    assert session.stats() == (13, 2, 0)
    first, second = (answer["last_hidden_state"] for answer in answers[:2])
    assert first.ctypes.data + first.nbytes != second.ctypes.data


def test_bad_requests_fail_alone():
    rng = np.random.default_rng(1)
    requests = [text_feeds(rng) for _ in range(8)]
    requests[1]["input_ids"][0, 0] = WORDS
    requests[3] = {name: np.ones((1, 99), np.int64) for name in requests[3]}
    requests[4]["attention_mask"] = np.ones((1, 77), np.int64)
    requests[5]["attention_mask"] = np.ones((1, 1), np.int64)
    del requests[6]["input_ids"]
    _, answers = check_together(small_encoder(), requests)
    assert [index for index, answer in enumerate(answers) if isinstance(answer, tg.Error)] == [1, 3, 4, 6]
    assert f"index {WORDS}" in str(answers[1])


# Each follows `h = MatMul(x, w)`, and most would go wrong if it saw the rows of several requests.
ENDINGS = [
    "y = Softmax<axis=0>(h)",
    "y = Softmax<axis=-2>(h)",
    "y = Softmax(h)",
    "m = ReduceMean(h) y = Sub(h, m)",
    "m = ReduceMean(h, first) y = Sub(h, m)",
    "m = ReduceMean(h, last) y = Sub(h, m)",
    "y = ReduceMax<keepdims=0>(h, last)",
    "y = LayerNormalization<axis=0>(h, bias)",
    "y = LayerNormalization<axis=-2>(h, bias)",
    "y = CumSum(h, zero)",
    "y = Add(h, pair)",
    "y = Mul(h, bias)",
    "y = Concat<axis=0>(h, h)",
    "y = Concat<axis=-1>(h, h)",
    "y = Gather(h, first)",
    "y = Gather<axis=-1>(h, last)",
    "y = Slice(h, first, last)",
    "y = Slice(h, first, last, last)",
    "y = ArgMax(h)",
    "y = Transpose(h)",
    "y = Flatten<axis=0>(h)",
    "f = Flatten(h) y = Relu(f)",
    "u = Unsqueeze(h, last) y = Mul(u, bias)",
    "u = Unsqueeze(h, first) y = Add(u, h)",
    "f = Flatten(h) t = Transpose(f) y = MatMul(f, t)",
    "f = Flatten<axis=-1>(h) y = Gemm<transA=1>(f, pair)",
    "y = MatMul(square, h)",
    "s = Shape(h) c = Cast<to=1>(s) n = ReduceProd(c) y = Div(h, n)",
    "q, s, o = DynamicQuantizeLinear(x) d = DequantizeLinear(q, s, o) y = MatMul(d, w)",
    "y = Identity(x)",
]


@pytest.mark.parametrize("sizes", ["n,4", "2,4", "1,2,4", "n,2,4", "n,m,4"])
def test_operators_that_mix_rows_see_one_request(sizes):
    constants = {"first": np.array([0]), "last": np.array([-1]), "zero": np.array(0), "w": random(4, 8)}
    constants |= {"bias": random(8), "pair": random(2, 8), "square": random(2, 2)}
    shapes = [[{"n": n, "m": m}.get(size) or int(size) for size in sizes.split(",")] for n, m in PAIRS]
    requests = [{"x": random(*shape, seed=seed) * (1 + seed)} for seed, shape in enumerate(shapes)]
    joined = 0
    for ending in ENDINGS:
        text = f"g (float[{sizes}] x) => (y, z) {{ h = MatMul(x, w) {ending} z = MatMul(x, w) }}"
        model = parse_model(text, **constants)
        joined += check_together(model, requests)[0].joins
    assert joined > len(ENDINGS) * 0.8


PAIRS = [(2, 2), (1, 3), (3, 1), (2, 2), (1, 1)]


def test_nan_and_empty_requests_stay_in_their_rows():
    model = parse_model(
        """g (float[n,3,8,8] x) => (float[n,5] y) {
            c = Conv<pads=[1,1,1,1]>(x, filters) r = Relu(c) m = MaxPool<kernel_shape=[2,2]>(r)
            p = GlobalAveragePool(m) f = Flatten(p) y = Gemm(f, w) }""",
        filters=random(8, 3, 3, 3),
        w=random(8, 5),
    )
    requests = [{"x": random(rows, 3, 8, 8, seed=seed)} for seed, rows in enumerate([1, 2, 0, 1, 3])]
    requests[1]["x"][1] = np.nan
    assert check_together(model, requests)[0].joins


def test_random_graphs():
    joined = 0
    for graph in map(RandomGraph, range(200)):
        shape = graph.feeds["x"].shape
        requests = [graph.feeds | {"x": random(*shape, seed=seed)} for seed in range(3)]
        joined += check_together(graph.model(), requests, 1e-3)[0].joins
    assert joined >= 20


def test_on_another_device():
    text = "g (float[n,4] x) => (y) { t = Tanh(x) h = MatMul(t, w) y = Softmax<axis=0>(h) }"
    requests = [{"x": random(rows, 4)} for rows in (2, 1, 3)]
    assert check_together(parse_model(text, w=random(4, 4)), requests, device="test")[0].joins


def test_the_memory_limit_is_for_each_request():
    model = parse_model("g (float[n,4] x) => (float[n,250] y) { y = MatMul(x, w) }", w=random(4, 250))
    requests = [{"x": random(rows, 4)} for rows in (60, 70, 200, 80)]
    _, answers = run_together(model, requests, memory_limit=150_000)
    assert list(map(type, answers)) == [dict, dict, tg.MemoryLimitError, dict]


def test_defaults_can_be_overridden():
    model = parse_model(
        "g (float[n,4] x, float[4] bias) => (y) { h = MatMul(x, w) y = Add(h, bias) }",
        w=random(4, 4),
        bias=random(4),
    )
    check_together(model, [{"x": random(1, 4)}, {"x": random(2, 4), "bias": random(4, seed=1)}] * 2)


def test_max_batch():
    rng = np.random.default_rng(2)
    requests = [text_feeds(rng) for _ in range(6)]
    assert check_together(small_encoder(), requests, max_batch=3)[0].stats().batches == 3
    assert not check_together(small_encoder(), requests, max_batch=1)[0].joins
    with pytest.raises(tg.InvalidArgumentError, match="max_batch must be 1 or more but is 0"):
        tg.BatchingSession(small_encoder(), max_batch=0)


def test_threads_get_their_own_answers():
    model, rng = small_encoder(), np.random.default_rng(3)
    requests = [text_feeds(rng) for _ in range(200)]
    session, oracle = tg.BatchingSession(model), tg.Session(model, engine="reference")
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        for feeds, answer in zip(requests, threads.map(session.run, requests)):
            assert_close(answer["last_hidden_state"], oracle.run(feeds)["last_hidden_state"], 1e-4, 1e-4)


def test_abandoned_work_stops():
    session = tg.BatchingSession(counting_model(), runs=1)
    with pytest.raises(tg.TimeLimitError):
        session.run(FOREVER, timeout=0.02)
    with stopped_by_a_signal():
        session.run(FOREVER)

    async def ask():
        running = asyncio.ensure_future(session.run_async(FOREVER))
        for _ in range(200):
            waiting = asyncio.ensure_future(session.run_async(FOREVER))
            await asyncio.sleep(0)
            waiting.cancel()
        assert session.stats().queued < 20
        running.cancel()
        return await session.run_async(BRIEF)

    assert asyncio.run(ask())["total"] == 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused():
    session = tg.BatchingSession(counting_model())
    session.run(BRIEF)
    if (child := os.fork()) == 0:
        try:
            session.run(BRIEF)
        except tg.InvalidArgumentError:
            del session
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
