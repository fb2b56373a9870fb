"""Several callers on one pipeline, and the sources of `map`."""

import contextvars
import itertools
import queue
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from flow_deadline import PATIENCE, deadline, wait_until  # noqa: F401

from tensorgraft import flow


@flow.stage(capacity=2)
def same(x):
    return x


@pytest.fixture
def pipeline():
    with flow.Pipeline(lambda x: same(same(x)), capacity=2) as made:
        yield made


@pytest.fixture
def other_thread():
    """Calls a function on one thread, which lives on between the calls."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *call: pool.submit(*call).result(PATIENCE)


def on_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_threads_that_feed_and_fetch_get_their_own_results(pipeline):
    def work(caller):
        answers = []
        for index in range(100):
            pipeline.feed((caller, index))
            answers.append(pipeline.fetch())
        return answers

    assert on_threads(8, work) == [[(caller, index) for index in range(100)] for caller in range(8)]


def test_a_thread_whose_request_gave_nothing_takes_no_other_result(other_thread):
    with flow.Pipeline(flow.stage(lambda x: x or flow.NOTHING)) as pipeline:
        other_thread(pipeline.feed, 7)
        pipeline.feed(0)
        with pytest.raises(flow.TimedOutError):
            pipeline.fetch(0.1)
        assert other_thread(pipeline.fetch) == 7


@pytest.mark.parametrize("warmer", ["nobody", "the feeder", "the fetcher"])
@pytest.mark.parametrize("timeout", [None, PATIENCE])
def test_one_thread_feeds_and_another_fetches(pipeline, warmer, timeout):
    def warm_up(who):
        if warmer == who:
            assert (pipeline.feed("warm"), pipeline.fetch()) == (1, "warm")

    def feed():
        for index in range(100):
            pipeline.feed(index)
        pipeline.finish()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(warm_up, "the feeder").result()
        warm_up("the fetcher")
        pool.submit(feed)
        assert [pipeline.fetch(timeout) for _ in range(50)] + list(pipeline) == list(range(100))


def test_maps_on_one_thread_stay_apart(pipeline):
    pipeline.feed("fed")
    up, down = range(100), range(0, -100, -1)
    assert list(zip(pipeline.map(up), pipeline.map(iter(down)))) == list(zip(up, down))
    assert list(pipeline.map(pipeline.map(up))) == list(up)
    assert pipeline.fetch() == "fed"


def test_a_paused_map_holds_nobody_up_and_reads_no_further(pipeline):
    source = itertools.count()
    paused = pipeline.map(source)
    assert next(paused) == 0
    assert list(pipeline.map(range(500))) == list(range(500))
    assert list(itertools.islice(paused, 3)) == [1, 2, 3]
    paused.close()
    assert next(source) < 30


def test_leaving_a_map_cancels_only_its_own_requests():
    parts = flow.stage(lambda x: ((x, part) for part in range(x[1] % 3)), capacity=2, replicas=2)
    rows = flow.stage(lambda rows: [(row, row) for row in rows], batch=4, outputs=2)
    join = flow.stage(lambda a, b, c: (a, b, c), capacity=2)

    def work(caller):
        chance = random.Random(caller)
        for _ in range(30):
            requests = [(caller, index) for index in range(chance.randrange(20))]
            expected = [((x, part), (x, part), x) for x in requests for part in range(x[1] % 3)]
            count = chance.choice([1, 5, None])
            results = pipeline.map(chance.choice([list, iter])(requests))
            assert list(itertools.islice(results, count)) == expected[:count]
            results.close()

    with flow.Pipeline(lambda x: join(*rows(parts(x)), x), capacity=2) as pipeline:
        on_threads(4, work)


def test_map_answers_while_its_source_waits(pipeline):
    questions = queue.Queue()
    questions.put(0)
    answers = []
    for answer in pipeline.map(iter(questions.get, 20)):
        answers.append(answer)
        questions.put(answer + 1)
    assert answers == list(range(20))


@pytest.mark.parametrize("same_thread", [False, True])
def test_results_come_before_the_error_of_the_source(pipeline, same_thread):
    def source():
        yield from range(20)
        raise OSError("damaged")

    results = []
    with pytest.raises(OSError, match="damaged"):
        results.extend(pipeline.map(source(), same_thread=same_thread))
    assert results == list(range(20))


def test_a_waiting_source_goes_on_in_the_next_map(pipeline):
    questions, asked = queue.Queue(), threading.Event()

    def source():
        yield "first"
        asked.set()
        yield from iter(questions.get, None)

    live = source()
    results = pipeline.map(live)
    assert next(results) == "first" and asked.wait(PATIENCE)
    results.close()
    for question in ("second", "third", None):
        questions.put(question)
    assert list(pipeline.map(live)) == ["second", "third"]
    wait_until(lambda: all(thread.name != "map source" for thread in threading.enumerate()))


def test_sources_that_depend_on_the_calling_thread(pipeline):
    database = sqlite3.connect(":memory:")
    query = "select 1 union select 2"
    local, variable = threading.local(), contextvars.ContextVar("variable")
    local.value = "local"
    variable.set("variable")

    def rows():
        yield from database.execute(query)

    assert list(pipeline.map(database.execute(query))) == list(pipeline.map(rows())) == [(1,), (2,)]
    assert list(pipeline.map(row[0] for _, row in enumerate(database.execute(query)))) == [1, 2]
    assert list(pipeline.map(local.value for _ in "x")) == ["local"]
    assert list(pipeline.map(variable.get() for _ in "x")) == ["variable"]
    here = (threading.get_ident() for _ in "x")
    assert list(pipeline.map(here, same_thread=True)) == [threading.get_ident()]
    database.close()
