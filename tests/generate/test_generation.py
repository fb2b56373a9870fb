import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import stream_text
from tiny_decoder import POSITIONS, TinyDecoder
from tokenizers import Tokenizer, models, pre_tokenizers

import tensorgraft as tg
from harness import ENGINES, parse_model

TARGET = TinyDecoder()
DRAFT = TinyDecoder(noise=0.05)
GENERATOR = tg.Generator(TARGET.model, DRAFT.model)
PROMPTS = [np.random.default_rng(n).integers(0, 11, n).tolist() for n in (1, 30, 2, 7, 19)]
DRAFTS = pytest.mark.parametrize("drafts", [None, "ngram", "model"])


@DRAFTS
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("hides", [None, "READ", "KEEP"], ids=["in pieces", "whole rows", "copied out"])
def test_greedy_text_is_the_models_own(drafts, engine, hides):
    generator = tg.Generator(TinyDecoder(hides=hides).model, DRAFT.model, engine=engine)
    # Long enough for the cache to outgrow its first storage.
    expected = [TARGET.greedy(prompt, 100) for prompt in PROMPTS]
    for rows in (slice(0, 1), slice(None)):
        result = generator.generate(PROMPTS[rows], max_new_tokens=100, drafts=drafts, back_off=False)
        assert result.tokens == expected[rows]
        assert set(result.endings) == {"length"}
        assert (0 < result.acceptance_rate < 1) == (drafts is not None)


@DRAFTS
@pytest.mark.parametrize("seed", range(8))
def test_rows_end_at_different_times(drafts, seed):
    text = TARGET.greedy(PROMPTS[seed % 5], 30)
    ends, stops = [seed], [text[seed : seed + 3], text[20:22]]
    result = GENERATOR.generate(
        PROMPTS, max_new_tokens=25, end_tokens=ends, stop_sequences=stops, drafts=drafts, back_off=False
    )
    assert result.tokens == [TARGET.greedy(prompt, 25, ends, stops) for prompt in PROMPTS]
    for tokens, ending in zip(result.tokens, result.endings):
        is_stop = any(tokens[-len(stop) :] == stop for stop in stops)
        assert ending == ("stop_sequence" if is_stop else "end_token" if tokens[-1] == seed else "length")


@DRAFTS
def test_a_row_ends_where_the_positions_do(drafts):
    prompts = [[3] * POSITIONS, [1, 2] * (POSITIONS // 2 - 4), [5]]
    result = GENERATOR.generate(prompts, max_new_tokens=20, drafts=drafts, back_off=False)
    assert GENERATOR.positions == POSITIONS
    assert result.tokens == [TARGET.greedy(prompt, count) for prompt, count in zip(prompts, (1, 9, 20))]


@DRAFTS
def test_a_sliding_window_is_never_shown_gaps(drafts):
    model = TinyDecoder(window=6)
    generator = tg.Generator(model.model, DRAFT.model)
    result = generator.generate(PROMPTS[1:2], drafts=drafts, back_off=False)
    assert result.tokens == [model.greedy(PROMPTS[1], 64)] != [TARGET.greedy(PROMPTS[1], 64)]
    result = generator.generate(PROMPTS, max_new_tokens=20, drafts=drafts, back_off=False)
    assert result.tokens == [model.greedy(prompt, 20) for prompt in PROMPTS]


def test_streaming_gives_the_same_tokens_step_by_step():
    stream = GENERATOR.stream(PROMPTS, max_new_tokens=12, back_off=False)
    assert stream.progress.endings == [None] * len(PROMPTS)
    steps = list(stream)
    assert len(steps) == stream.progress.steps
    assert [list(itertools.chain(*row)) for row in zip(*steps)] == [TARGET.greedy(p, 12) for p in PROMPTS]
    assert list(GENERATOR.stream(PROMPTS, max_new_tokens=0)) == []


@DRAFTS
@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 1.0), (1.5, 0.8)])
def test_sampling_keeps_the_targets_distribution(drafts, temperature, top_p):
    target, prompt, rows, length = TinyDecoder(4), [0, 1, 2, 3, 1, 0, 2], 10000, 4
    generator = tg.Generator(target.model, TinyDecoder(4, noise=0.5).model)
    result = generator.generate(
        [prompt] * rows,
        max_new_tokens=length,
        temperature=temperature,
        top_p=top_p,
        drafts=drafts,
        back_off=False,
    )
    assert drafts is None or 0.05 < result.acceptance_rate < 0.9
    counts = Counter(map(tuple, result.tokens))
    texts = list(itertools.product(range(4), repeat=length))
    seen = np.array([counts[text] for text in texts])
    expected = rows * np.array(
        [
            np.prod(
                [
                    target.distribution([*prompt, *text[:i]], temperature, top_p)[text[i]]
                    for i in range(length)
                ]
            )
            for text in texts
        ]
    )
    assert not seen[expected == 0].any()
    common = expected >= 5
    # Pearson's statistic, within four of its standard deviations.
    statistic = ((seen - expected)[common] ** 2 / expected[common]).sum()
    assert common.sum() > 10
    assert statistic < common.sum() + 4 * np.sqrt(2 * common.sum())


def test_a_seed_decides_the_text():
    def sample(seed, drafts):
        return GENERATOR.generate(PROMPTS, temperature=1, seed=seed, drafts=drafts).tokens

    assert sample(1, "model") == sample(1, "model") != sample(2, "model")
    assert sample(1, "ngram") == sample(1, None)


def test_drafting_backs_off():
    generator = tg.Generator(TARGET.model, TinyDecoder(noise=3).model)
    eager, careful = (
        generator.generate(PROMPTS[:1], max_new_tokens=120, back_off=flag) for flag in (False, True)
    )
    assert careful.tokens == eager.tokens
    assert 0 < careful.proposed < eager.proposed / 20


def test_threads_share_a_generator():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda prompt: GENERATOR.generate([prompt], max_new_tokens=30).tokens[0], PROMPTS)
    assert list(results) == [TARGET.greedy(prompt, 30) for prompt in PROMPTS]


@pytest.mark.parametrize(
    ("prompts", "options", "message"),
    [
        (
            [[1] * (POSITIONS + 1)],
            {},
            f"prompt 0 has {POSITIONS + 1} tokens, but the model has {POSITIONS} positions",
        ),
        ([[1], []], {}, "prompt 1 is empty"),
        ([], {}, "no prompts"),
        ([1, 2], {}, "each prompt must be a list of tokens, not int"),
        ("text", {}, "prompts must be a list of lists of tokens, not str"),
        ([[1.5]], {}, "a token must be an integer"),
        ([[11]], {}, "token 11, but the vocabulary has 11"),
        ([[1]], {"temperature": float("nan")}, "temperature must be"),
        ([[1]], {"top_p": 0}, "top_p must be"),
        ([[1]], {"max_new_tokens": -1}, "max_new_tokens must be"),
        ([[1]], {"stop_sequences": [[]]}, "cannot be empty"),
        ([[1]], {"drafts": "guess"}, "drafts must be"),
    ],
)
def test_bad_requests(prompts, options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        GENERATOR.stream(prompts, **options)


def test_bad_models():
    with pytest.raises(tg.Error, match="draft's vocabulary has 4 tokens but the target's has 11"):
        tg.Generator(TARGET.model, TinyDecoder(4).model)
    with pytest.raises(tg.UnsupportedError, match="export it with its cache"):
        tg.Generator(
            parse_model("g (int64[b,n] input_ids) => (int64[b,n] logits) { logits = Neg(input_ids) }")
        )
    with pytest.raises(tg.Error, match="has no draft"):
        tg.Generator(TARGET.model).stream([[1]], drafts="model")


@pytest.mark.parametrize("temperature", [0, 1])
def test_logits_that_are_not_numbers(temperature):
    stream = tg.Generator(TinyDecoder(noise=np.nan).model).stream([[1]], temperature=temperature)
    for _ in range(2):
        with pytest.raises(tg.Error, match="logits are not finite"):
            next(stream)


def test_the_example_streams_text(tmp_path, capsys):
    letters = "abcdefghijk"
    tokenizer = Tokenizer(models.WordLevel({letter: i for i, letter in enumerate(letters)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tg.load(TARGET.model).save(tmp_path / "model.onnx")
    stream_text.main([str(tmp_path), "b c", "--tokens", "9"])
    line = capsys.readouterr().out.splitlines()[0]
    assert line.replace(" ", "") == "bc" + "".join(letters[token] for token in TARGET.greedy([1, 2], 9))
