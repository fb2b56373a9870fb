"""The options that shape each choice, against their definitions in NumPy, with each kind of draft."""

from collections import Counter

import numpy as np
import pytest
from tiny_decoder import TinyDecoder

import tensorgraft as tg

TARGET = TinyDecoder()
GENERATOR = tg.Generator(TARGET.model, TinyDecoder(noise=0.05).model)
PROMPTS = [np.random.default_rng(n).integers(0, 11, n).tolist() for n in (1, 3, 9)]
DRAFTS = pytest.mark.parametrize("drafts", [None, "ngram", "model"])
RULES = {
    "repetition": {"repetition_penalty": 3.0},
    "presence": {"presence_penalty": 1.5},
    "frequency": {"frequency_penalty": 0.4},
    "bias": {"logit_bias": {2: 1.5, 4: -np.inf, 7: -1.0}},
    "no repeats": {"no_repeat_ngram_size": 3},
    "suppressed": {"suppress_tokens": [0, 1, 2, 3], "begin_suppress_tokens": [4, 5, 6, 7, 8]},
    "minimum": {"min_new_tokens": 7, "end_tokens": [0, 2, 4, 6, 8]},
    "timestamps": {"timestamps": tg.TimestampRules(first=6, end_token=4, max_initial=1)},
    "together": {"repetition_penalty": 1.3, "frequency_penalty": 0.2, "logit_bias": {5: 1.0}},
}


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores)


def follow_timestamps(scores, new, rules):
    times = [token for token in new if token >= rules.first]
    is_time = [token >= rules.first for token in new]
    if not new:
        scores[: rules.first] = scores[rules.first + rules.max_initial + 1 :] = -np.inf
    elif is_time[-2:] == [False, True]:
        scores[: rules.end_token] = scores[rules.first : times[-1]] = -np.inf
    else:
        scores[rules.first : None if is_time[-1] else times[-1] + 1] = -np.inf
    if np.logaddexp.reduce(scores[rules.first :]) > scores[: rules.first].max():
        scores[: rules.first] = -np.inf


def ruled_logits(prompt, new, options):
    text = prompt + new
    scores = TARGET.logits(text)
    for token, bias in options.get("logit_bias", {}).items():
        scores[token] += bias
    scores[text] *= options.get("repetition_penalty", 1.0) ** -np.sign(scores[text])
    for token, count in Counter(new).items():
        scores[token] -= options.get("presence_penalty", 0) + count * options.get("frequency_penalty", 0)
    if size := options.get("no_repeat_ngram_size"):
        seen = set(zip(*(text[i:] for i in range(size))))
        scores[[token for token in range(11) if (*text[1 - size :], token) in seen]] = -np.inf
    scores[options.get("suppress_tokens", [])] = -np.inf
    scores[[] if new else options.get("begin_suppress_tokens", [])] = -np.inf
    scores[options["end_tokens"] if len(new) < options.get("min_new_tokens", 0) else []] = -np.inf
    if "timestamps" in options:
        follow_timestamps(scores, new, options["timestamps"])
    return scores


def greedy(prompt, count, options):
    new = []
    while len(new) < count and not set(new) & set(options.get("end_tokens", [])):
        new.append(int(ruled_logits(prompt, new, options).argmax()))
    return new


@DRAFTS
@pytest.mark.parametrize("rule", RULES)
def test_rules_and_logprobs(rule, drafts):
    options = RULES[rule]
    expected = [greedy(prompt, 20, options) for prompt in PROMPTS]
    assert expected != [TARGET.greedy(prompt, 20, options.get("end_tokens", ())) for prompt in PROMPTS]
    for raw in (True, False):
        asked = {"logprobs": 2, "watched_tokens": [9, 4], "raw_logprobs": raw}
        result = GENERATOR.generate(
            PROMPTS, max_new_tokens=20, drafts=drafts, back_off=False, **asked, **options
        )
        assert result.tokens == expected
        assert drafts != "model" or result.accepted > 0
        for prompt, new, logprobs in zip(PROMPTS, expected, result.logprobs):
            for i, (token, found) in enumerate(zip(new, logprobs, strict=True)):
                wanted = log_softmax(ruled_logits(prompt, new[:i], {} if raw else options))
                top = np.argsort(-wanted, kind="stable")[:2].tolist()
                assert [token for token, _ in found.top] == top
                values = [found.logprob, *found.watched, *(value for _, value in found.top)]
                np.testing.assert_allclose(values, wanted[[token, 9, 4, *top]], atol=1e-4)


def distribution(prompt, new, options):
    probs = np.exp(log_softmax(ruled_logits(prompt, new, options) / options["temperature"]))
    order = np.argsort(-probs)
    probs[order[options.get("top_k", 11) :]] = 0
    probs[order[np.cumsum(probs[order]) - probs[order] >= options.get("top_p", 1) * probs.sum()]] = 0
    probs[probs < options.get("min_p", 0) * probs.max()] = 0
    return probs / probs.sum()


@DRAFTS
@pytest.mark.parametrize(
    "limits",
    [{"top_k": 3}, {"min_p": 0.4}, {"top_k": 5, "top_p": 0.8, "min_p": 0.2, "presence_penalty": 1.0}],
)
def test_sampled_tokens_follow_the_options(limits, drafts):
    options, prompt, rows = {"temperature": 1.7, **limits}, [1, 5, 1, 2, 1], 3000
    result = GENERATOR.generate([prompt] * rows, max_new_tokens=3, drafts=drafts, back_off=False, **options)
    # The second token is the one that a draft proposes.
    seen = np.zeros((11, 11))
    np.add.at(seen, tuple(np.array(result.tokens).T[:2]), 1)
    second = np.array([distribution(prompt, [token], options) for token in range(11)])
    expected = rows * distribution(prompt, [], options)[:, None] * second
    assert not seen[expected == 0].any()
    cells = expected > 0
    assert ((seen - expected)[cells] ** 2 / expected[cells]).sum() < cells.sum() + 4 * np.sqrt(
        2 * cells.sum()
    )


def test_a_huge_bias_decides():
    result = GENERATOR.generate([[1]], max_new_tokens=2, temperature=1, logit_bias={3: 1e300})
    assert result.tokens == [[3, 3]]


def test_options_that_leave_no_token():
    with pytest.raises(tg.Error, match="rule out every token"):
        GENERATOR.generate([[1]], suppress_tokens=range(11))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": -1}, "top_k must be from 0"),
        ({"min_p": 1.5}, "min_p must be from 0 to 1"),
        ({"repetition_penalty": 0}, "repetition_penalty must be above 0"),
        ({"presence_penalty": np.inf}, "presence_penalty must be finite"),
        ({"logit_bias": {11: 1}}, "logit_bias holds the token 11"),
        ({"logit_bias": {1: np.nan}}, "bias of token 1 must be"),
        ({"logit_bias": [1]}, "logit_bias must be a dict"),
        ({"logprobs": 12}, "logprobs must be from 0 to 11"),
        ({"watched_tokens": [-1]}, "watched_tokens holds the token -1"),
        ({"suppress_tokens": 3}, "suppress_tokens must be a list"),
        ({"timestamps": tg.TimestampRules(11, 2)}, "first timestamp must be from 1 to 10"),
        ({"timestamps": True}, "timestamps must be TimestampRules"),
        ({"inputs": {"x": [1]}}, "there is none"),
        ({"on_update": 1}, "on_update must be callable"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        GENERATOR.submit([1], **options)


def test_an_unknown_option():
    with pytest.raises(TypeError, match="no option 'topk'"):
        GENERATOR.generate([[1]], topk=3)
