"""A Generator whose cache lies on the device."""

import numpy as np
import pytest
from on_device import DEVICE, counted

import tensorgraft as tg
from generate.tiny_decoder import TinyDecoder


def tokens(count, seed=0):
    return np.random.default_rng(seed).integers(0, 11, count).tolist()


@pytest.mark.parametrize("hides", [None, "READ", "KEEP"])
def test_prompts_of_several_lengths_and_a_second_turn(hides):
    model = TinyDecoder(positions=400, hides=hides)
    generator = tg.Generator(model.model, device=DEVICE)
    first = tokens(200)
    for prompts in ([first, tokens(3, 1), tokens(95, 2)], [[*first[:150], *tokens(30, 3)]]):
        assert generator.generate(prompts, max_new_tokens=6).tokens == [
            model.greedy(one, 6) for one in prompts
        ]


def test_speculation():
    model = TinyDecoder()
    generator = tg.Generator(model.model, TinyDecoder(noise=0.05).model, device=DEVICE)
    assert generator.generate([tokens(20)], max_new_tokens=30).tokens == [model.greedy(tokens(20), 30)]


def test_a_step_fetches_only_its_logits():
    generator = tg.Generator(TinyDecoder().model, device=DEVICE, cache_bytes=0)

    def generate(count):
        return counted(lambda: generator.generate([tokens(20)], max_new_tokens=count))

    generate(40)
    short, long = generate(20), generate(40)
    assert [long[name] - short[name] for name in ("downloads", "waits", "allocations")] == [20, 20, 0]
