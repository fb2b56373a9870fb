"""What a Generator remembers between calls."""

import numpy as np
import pytest
from tiny_decoder import HEADS, LAYERS, SIZE, TinyDecoder

import tensorgraft as tg

TARGET = TinyDecoder(positions=700)
PIECE_BYTES = 96 * 2 * LAYERS * HEADS * SIZE * 4


def tokens(count, seed=0):
    return np.random.default_rng(seed).integers(0, 11, count).tolist()


def cached(generator, prompt, count=3):
    """How much of the prompt was remembered, once its text has been checked."""
    result = generator.generate([prompt], max_new_tokens=count)
    assert result.tokens == [TARGET.greedy(prompt, count)]
    return result.cached_tokens[0]


@pytest.mark.parametrize("hides", [None, "READ", "KEEP"])
def test_a_conversation_is_read_once(hides):
    generator = tg.Generator(TinyDecoder(positions=700, hides=hides).model)
    first = tokens(200)
    assert cached(generator, first, 10) == 0
    second = first + TARGET.greedy(first, 10) + tokens(20, 1)
    assert cached(generator, second) == 209
    # One that branches off within a piece leaves the first as it was.
    assert cached(generator, [*first[:150], (first[150] + 1) % 11, *tokens(30, 2)]) == 150
    assert cached(generator, second) == len(second) - 16


def test_the_prompts_of_a_batch_share_their_start():
    prompts = [[*tokens(400), i, *tokens(20, i)] for i in range(4)]
    generator = tg.Generator(TARGET.model)
    result = generator.generate(prompts, max_new_tokens=3)
    assert result.tokens == [TARGET.greedy(prompt, 3) for prompt in prompts]
    assert result.cached_tokens == [0, 400, 400, 400]
    assert generator.statistics.cache_bytes == (4 + 4) * PIECE_BYTES


def test_the_oldest_ends_are_forgotten_first():
    generator = tg.Generator(TARGET.model, cache_bytes=5 * PIECE_BYTES)
    first, second = [0, *tokens(280, 1)], [1, *tokens(280, 2)]
    for prompt, expected in [(first, 0), (second, 0), (first, 192), (tokens(650), 0), (tokens(650), 480)]:
        assert cached(generator, prompt) == expected
        assert 0 < generator.statistics.cache_bytes <= 5 * PIECE_BYTES


def test_nothing_is_remembered_on_request():
    generator = tg.Generator(TARGET.model, cache_bytes=0)
    assert cached(generator, tokens(100)) == cached(generator, tokens(100)) == 0
    stream = generator.stream([tokens(100)])
    next(stream)
    assert generator.statistics.cache_bytes == 2 * PIECE_BYTES
    del stream
    assert generator.statistics.cache_bytes == 0
