"""Signals that come in the middle of a Generator's step."""

import pytest
from tiny_decoder import TinyDecoder

import tensorgraft as tg
from endless import stopped_by_a_signal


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
