"""Signals that come in the middle of a Generator's step."""

import pytest
from tiny_decoder import TinyDecoder

import tensorgraft as tg
from endless import signals_calling, stopped_by_a_signal


def test_ctrl_c_ends_a_step_and_the_generator_goes_on():
    decoder = TinyDecoder()
    generator = tg.Generator(decoder.model, engine="reference", threads=1)
    generation = generator.stream([[1, 2] * 10] * 20_000, max_new_tokens=3)
    with stopped_by_a_signal():
        next(generation)
    assert generation.progress.steps == 0
    with pytest.raises(tg.InterruptedRunError):
        next(generation)
    assert generator.generate([[1, 2]], max_new_tokens=3).tokens == [decoder.greedy([1, 2], 3)]


def test_a_stopped_step_is_done_again_for_the_other_requests():
    decoder = TinyDecoder()
    generator = tg.Generator(decoder.model, decoder.model, engine="reference", threads=1)
    options = {"max_new_tokens": 20, "temperature": 1, "seed": 3}
    expected = generator.generate([[3, 4]], **options).tokens
    bystander = generator.stream([[3, 4]], **options)
    next(bystander)
    with stopped_by_a_signal():
        generator.generate([[1, 2] * 10] * 20_000)
    list(bystander)
    assert bystander.progress.tokens == expected
    assert (generator.statistics.running, generator.statistics.waiting) == (0, 0)


def test_ctrl_c_ends_a_wait_but_not_the_request():
    generator = tg.Generator(TinyDecoder(positions=9000).model, engine="reference", threads=1)
    with generator.submit([1], max_new_tokens=9000) as request:
        with stopped_by_a_signal():
            request.result()
        assert request.poll(None).ending is None


def test_a_handler_cannot_wait_for_the_step_that_it_interrupts():
    generator = tg.Generator(TinyDecoder().model, engine="reference", threads=1)
    with pytest.raises(tg.Error, match="cannot wait"), signals_calling(lambda: generator.generate([[1]])):
        generator.generate([[1, 2] * 10] * 20_000)
