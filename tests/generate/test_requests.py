"""Requests that join and leave a running batch."""

import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from tiny_decoder import TinyDecoder

import tensorgraft as tg

TARGET = TinyDecoder(positions=700)
ENDLESS = TinyDecoder(positions=100_000).model
PROMPTS = [np.random.default_rng(n).integers(0, 11, n).tolist() for n in (1, 300, 20, 7, 130, 40, 17, 2)]


@pytest.mark.parametrize("hides", [None, "READ", "KEEP"], ids=["packed", "whole rows", "copied out"])
@pytest.mark.parametrize("settings", [{}, {"max_batch": 3, "chunk_tokens": 50}, {"chunk_tokens": 1}])
def test_each_request_gets_its_own_text(hides, settings):
    model = TinyDecoder(positions=700, hides=hides).model
    generator = tg.Generator(model, TinyDecoder(noise=0.05, positions=310).model, **settings)

    def ask(index):
        drafts = [None, "ngram", "model"][index % 3]
        updates = list(generator.submit(PROMPTS[index], max_new_tokens=5 + 3 * index, drafts=drafts))
        assert [update.ending for update in updates] == [None] * (len(updates) - 1) + ["length"]
        return [token for update in updates for token in update.tokens]

    with ThreadPoolExecutor(6) as pool:
        texts = list(pool.map(ask, range(len(PROMPTS))))
    assert texts == [TARGET.greedy(prompt, 5 + 3 * i) for i, prompt in enumerate(PROMPTS)]
    statistics = generator.statistics
    assert (statistics.running, statistics.waiting) == (0, 0)
    assert (statistics.prompt_tokens, statistics.new_tokens) == (sum(map(len, PROMPTS)), sum(map(len, texts)))


@pytest.mark.parametrize("drafts", [None, "ngram", "model"])
def test_a_sampled_text_does_not_depend_on_its_neighbours(drafts):
    generator = tg.Generator(TARGET.model, TinyDecoder(noise=0.1, positions=700).model)
    options = {"max_new_tokens": 30, "temperature": 1.2, "seed": 5, "drafts": drafts}
    alone = [generator.submit(prompt, **options).result().tokens for prompt in PROMPTS]
    assert generator.generate(PROMPTS, **options).tokens == alone
    assert generator.generate(PROMPTS[::-1], **options).tokens == alone[::-1]


@pytest.mark.parametrize(("hides", "drafts"), [(None, None), (None, "ngram"), ("READ", None)])
def test_requests_of_any_lengths_share_their_runs(hides, drafts):
    generator, prompts = tg.Generator(TinyDecoder(hides=hides).model), [PROMPTS[i] for i in (0, 2, 3, 5)]
    result = generator.generate(prompts, max_new_tokens=20, drafts=drafts, back_off=False)
    # Unless tokens can be packed, each length of prompt has a run.
    assert generator.statistics.runs == result.steps + (len(prompts) - 1 if hides else 0)


def test_short_prompts_pass_a_long_one_which_holds_nobody_up():
    generator = tg.Generator(TARGET.model, chunk_tokens=30)
    order, gate = [], threading.Event()
    running = generator.submit(
        [1], on_update=lambda: gate.wait() and order.append("running"), max_new_tokens=30
    )
    long = generator.submit(PROMPTS[1], on_update=lambda: order.append("long"), max_new_tokens=1)
    short = generator.submit(PROMPTS[2], on_update=lambda: order.append("short"), max_new_tokens=1)
    gate.set()
    assert running.result().ending == long.result().ending == short.result().ending == "length"
    assert order.index("short") <= 3 < 10 <= order.index("long")


def test_cancelling():
    generator = tg.Generator(ENDLESS, max_batch=1)
    first, second, third = (generator.submit([i], max_new_tokens=99_000) for i in range(3))
    last = generator.submit([4], max_new_tokens=3)
    seen = first.poll(None).tokens
    assert last.poll(0.01) is None
    assert (generator.statistics.running, generator.statistics.waiting) == (1, 3)
    second.cancel()
    assert list(second) == [tg.Update([], [], "cancelled")]
    del third
    with first:
        pass
    assert first.result().ending == "cancelled"
    assert first.result().tokens == seen + first.poll().tokens
    assert first.poll(None) is None
    assert last.result().ending == "length"
    last.cancel()
    assert last.result().ending == "length"


def test_on_update_tells_of_tokens_and_of_the_end():
    generator, calls = tg.Generator(TARGET.model), queue.Queue()
    for count in (4, 0):
        request = generator.submit([1], on_update=lambda: calls.put(None), max_new_tokens=count)
        for _ in range(max(count, 1)):
            calls.get(timeout=60)
        assert request.poll() == tg.Update(TARGET.greedy([1], count), [], "length")


def test_a_failure_is_one_requests_alone():
    broken = TinyDecoder()
    broken.weights["wte"][3] = np.nan
    model = broken.model
    next(t for t in model.graph.initializer if t.name == "wte").raw_data = broken.weights["wte"].tobytes()
    generator = tg.Generator(model)
    options = {"max_new_tokens": 20, "suppress_tokens": [3]}
    expected = generator.generate([[1, 2]], **options).tokens[0]
    good = generator.submit([1, 2], **options)
    failures = {
        "logits are not finite": generator.submit([1, 3]),
        "on_update raised ZeroDivisionError": generator.submit([1], on_update=lambda: 1 / 0, **options),
        "cannot wait": generator.submit([1], on_update=lambda: generator.generate([[1]]), **options),
    }
    for message, request in failures.items():
        with pytest.raises(tg.Error, match=message):
            list(request)
    assert good.result().tokens == expected


def test_a_stream_runs_only_as_far_as_it_is_read():
    generator = tg.Generator(TARGET.model)
    stream = generator.stream([[1]])
    generator.generate([[2]], max_new_tokens=10)
    assert generator.statistics.new_tokens == 10
    first = next(stream)
    generator.generate([[2]], max_new_tokens=10)
    assert generator.statistics.new_tokens <= 23
    assert [gained[0][0] for gained in (first, *stream)] == TARGET.greedy([1], 64)


def test_a_request_outlives_its_generator():
    request = tg.Generator(TARGET.model).submit([1, 2], max_new_tokens=40)
    assert request.result().tokens == TARGET.greedy([1, 2], 40)


def test_a_prompt_past_the_context():
    with pytest.raises(
        tg.InvalidArgumentError, match="the prompt has 9 tokens, but the model has 8 positions"
    ):
        tg.Generator(TARGET.model, positions=8).submit([1] * 9)


SCRIPT = """
import os, sys, tensorgraft as tg
generator = tg.Generator(sys.argv[1])

def in_child(action):
    if os.fork() == 0:
        try:
            print(action(), flush=True)
        except tg.Error as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

generator.submit([1]).result()
in_child(lambda: generator.submit([1]).result().ending)
endless = generator.submit([1], on_update=lambda: None, max_new_tokens=99_000)
endless.poll(None)
in_child(lambda: generator.generate([[1]]))
"""


def test_forking_and_exiting_while_a_request_runs(tmp_path):
    onnx.save(ENDLESS, tmp_path / "model.onnx")
    command = [sys.executable, "-c", SCRIPT, tmp_path / "model.onnx"]
    lines = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120
    ).stdout.splitlines()
    assert lines[0] == "length"
    assert "forked while the Generator was at work" in lines[1]
