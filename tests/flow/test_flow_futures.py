"""`submit`, from threads and from asyncio."""

import asyncio
import concurrent.futures
import gc
import threading
import weakref

import numpy as np
import pytest
from flow_deadline import PATIENCE, deadline, wait_until  # noqa: F401

import tensorgraft as tg
from endless import BRIEF, FOREVER, counting_model
from tensorgraft import flow


def halve(number):
    if number % 2:
        raise ValueError(f"{number} is odd")
    return number // 2


class Gate:
    """A stage that holds each item until it is opened."""

    def __init__(self):
        self.opened = threading.Event()
        self.seen = []

    def __call__(self, item):
        self.seen.append(item)
        assert self.opened.wait(PATIENCE)
        return item


@pytest.mark.parametrize("where", ["thread", "process"])
def test_each_thread_gets_its_own_result_or_error(where):
    with flow.Pipeline(flow.stage(halve, where=where, replicas=2, capacity=2), capacity=2) as pipeline:

        def ask(number):
            try:
                return pipeline.submit(number).result(PATIENCE)
            except flow.StageError as error:
                return str(error.__cause__)

        with concurrent.futures.ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(ask, range(200)))
    assert answers == [f"{n} is odd" if n % 2 else n // 2 for n in range(200)]


def test_asyncio_awaits_more_than_the_queues_hold():
    gate = Gate()

    async def ask(pipeline):
        futures = [pipeline.submit(number) for number in range(500)]
        gate.opened.set()
        return await futures[0], await asyncio.gather(*futures)

    with flow.Pipeline(flow.stage(gate, capacity=1), capacity=1) as pipeline:
        assert asyncio.run(ask(pipeline)) == (0, list(range(500)))


def test_futures_mix_with_other_callers():
    with flow.Pipeline(flow.stage(halve, capacity=2), capacity=2) as pipeline:
        futures = []
        for number in range(0, 100, 2):
            futures.append(pipeline.submit(1000 + number))
            pipeline.feed(number)
            assert list(pipeline.map([4, 8])) == [2, 4]
            assert pipeline.fetch() == number // 2
        assert [future.result() for future in futures] == list(range(500, 550))


def test_requests_with_no_result_or_several():
    with flow.Pipeline(flow.stage(lambda count: (yield from range(count))), capacity=2) as pipeline:
        assert pipeline.submit(0).result() is flow.NOTHING
        assert pipeline.submit(0, many=True).result() == []
        assert pipeline.submit(9, many=True).result() == list(range(9))
        with pytest.raises(tg.InvalidArgumentError, match="gave 3 results; submit it with many=True"):
            pipeline.submit(3).result()
        with pytest.raises(tg.InvalidArgumentError, match="has 1 inputs but was fed 2"):
            pipeline.submit(1, 2)


def test_cancelled_requests_never_reach_a_stage():
    gate = Gate()
    with flow.Pipeline(flow.stage(gate, capacity=3)) as pipeline:
        futures = [pipeline.submit(number) for number in range(10)]
        wait_until(lambda: gate.seen)
        assert all(futures[number].cancel() for number in (2, 4, 5, 9))
        gate.opened.set()
        assert not concurrent.futures.wait(futures, PATIENCE).not_done
        assert gate.seen == [f.result() for f in futures if not f.cancelled()] == [0, 1, 3, 6, 7, 8]
        assert not futures[0].cancel()


def test_a_timeout_in_asyncio_stops_the_model():
    async def ask(pipeline):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pipeline.submit(FOREVER["trips"]), 0.05)
        return await pipeline.submit(BRIEF["trips"])

    with flow.Pipeline(flow.model(counting_model())) as pipeline:
        np.testing.assert_array_equal(asyncio.run(ask(pipeline)), [3])


def test_finish_answers_what_was_submitted_and_close_fails_it():
    with flow.Pipeline(flow.stage(lambda items: items, batch=3, batch_timeout=1e6, capacity=3)) as pipeline:
        futures = [pipeline.submit(number) for number in range(50)]
        pipeline.finish()
        assert [future.result(PATIENCE) for future in futures] == list(range(50))
        with pytest.raises(tg.InvalidArgumentError, match="after `finish`"):
            pipeline.submit(0)
    with flow.Pipeline(flow.model(counting_model(), capacity=1)) as pipeline:
        futures = [pipeline.submit(FOREVER["trips"]) for _ in range(5)]
    assert {type(future.exception(PATIENCE)) for future in futures} == {flow.EndOfStreamError}


def test_a_request_keeps_its_pipeline_alive_and_no_longer():
    gate = Gate()
    pipeline = flow.Pipeline(flow.stage(gate))
    future, alive = pipeline.submit(7), weakref.ref(pipeline)
    del pipeline
    gc.collect()
    gate.opened.set()
    assert future.result(PATIENCE) == 7
    wait_until(lambda: alive() is None)
    wait_until(lambda: "submit" not in {thread.name for thread in threading.enumerate()})
