"""Text in and text out: templates, settings, streams and stop strings."""

import asyncio
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scripted_models import ANSWER, END, START, VOCABULARY, chat_folder, scripted_weights, write_json

import tensorgraft as tg
from models.tiny_models import CONFIGS, write_folder
from tensorgraft import text


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return text.load(chat_folder(tmp_path_factory.mktemp("chat")))


def test_chat(model):
    reply = model.chat([{"role": "system", "content": "Ü"}, {"role": "user", "content": "<b>&"}])
    assert reply.prompt_tokens == [START, *"[system]Ü\n[user]<b>&\n>".encode()]
    pieces = list(reply)
    assert all(pieces)
    assert "".join(pieces) == reply.text == reply.read() == ANSWER
    assert (reply.tokens, reply.ending) == ([*ANSWER.encode(), END], "end_token")


def test_content_in_parts(model):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert model.chat([{"role": "user", "content": parts}]).prompt_tokens == model.chat("a\nb").prompt_tokens


def test_completion(model):
    assert model.complete("Café 世").read() == "🙂!ok"
    assert model.complete(np.array([ord("!")])).read() == "ok"
    assert model.complete("").read() == ANSWER
    assert model.decode(model.encode("<s>" + ANSWER)) == ANSWER


def test_a_cut_character_is_marked(model):
    reply = model.chat("x", max_new_tokens=8)
    assert (reply.read(), reply.ending) == ("Café \N{REPLACEMENT CHARACTER}", "length")


@pytest.mark.parametrize(
    ("stop", "expected", "ending"),
    [
        ("世🙂", "Café ", "stop"),
        (["ok", "é"], "Caf", "stop"),
        (["fé", "afé"], "C", "stop"),
        ("C", "", "stop"),
        (["🙂?", "okay"], ANSWER, "end_token"),
    ],
)
def test_stop_strings(model, stop, expected, ending):
    reply = model.chat("x", stop=stop)
    assert ("".join(reply), reply.ending) == (expected, ending)


def test_tokens_and_their_probabilities(model):
    chunks = list(model.chat("x", logprobs=2).chunks())
    assert [chunk.ending for chunk in chunks] == [None] * (len(chunks) - 1) + ["end_token"]
    tokens = [token for chunk in chunks for token in chunk.tokens]
    assert b"".join(token.bytes for token in tokens) == ANSWER.encode()
    # The norm makes the one element of a row the root of 32, and the output layer doubles that.
    logit = 2 * math.sqrt(32)
    total = math.log(math.exp(logit) + VOCABULARY - 1)
    for token in tokens:
        assert token.alternatives[0].id == token.id
        found = [token.logprob, *(other.logprob for other in token.alternatives)]
        assert found == pytest.approx([logit - total, logit - total, -total], abs=1e-5)


def test_threads_and_tasks(model):
    prompts = ["C", "f", "!", " "] * 4
    expected = [ANSWER[ANSWER.index(prompt) + 1 :] for prompt in prompts]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda prompt: model.complete(prompt).read(), prompts)) == expected

    async def read(prompt):
        return "".join([piece async for piece in model.complete(prompt)])

    async def read_all():
        return await asyncio.gather(*map(read, prompts))

    assert asyncio.run(read_all()) == expected


def test_cancelling(tmp_path):
    folder = chat_folder(tmp_path, eos_token_id=[START])
    config = json.loads((folder / "config.json").read_text())
    endless = text.load(write_json(folder, config=config | {"max_position_embeddings": 10**6}))
    with endless.chat("x") as reply:
        next(iter(reply))
    assert (ANSWER + reply.read()).startswith(ANSWER + "C")
    assert reply.ending == "cancelled"

    async def abandon(reply):
        async def read():
            async for _ in reply:
                pass

        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(read(), 0.05)

    asyncio.run(abandon(reply := endless.chat("x")))
    assert list(reply.chunks())[-1].ending == "cancelled"


def test_an_answer_ends_with_the_context(model):
    reply = model.complete("x" * 197)
    assert (reply.read()[:3], reply.ending) == ("Caf", "length")
    with pytest.raises(tg.InvalidArgumentError, match="201 tokens.* 200"):
        model.complete("x" * 201)


@pytest.mark.parametrize(
    ("generation", "expected"),
    [
        ({"max_new_tokens": 3}, "Caf"),
        ({"max_length": 3}, "Ca"),
        ({"eos_token_id": [END, ord("f"), 50256]}, "Ca"),
        ({"eos_token_id": None}, "Café 世🙂!ok"),
        ({"stop_strings": ["!"]}, "Café 世🙂"),
        ({"temperature": 1000.0}, ANSWER),
        ({"do_sample": True, "temperature": 1000, "top_k": 1}, ANSWER),
        ({"bad_words_ids": [[ord("a")]], "max_new_tokens": 2}, "C\0"),
    ],
)
def test_generation_config(generation, expected, tmp_path):
    folder = chat_folder(tmp_path, **generation)
    write_json(folder, config=json.loads((folder / "config.json").read_text()) | {"eos_token_id": None})
    assert text.load(folder).complete("x").read() == expected


def test_options_overrule_the_generation_config(tmp_path):
    model = text.load(chat_folder(tmp_path, do_sample=True, temperature=1000.0, max_new_tokens=30))
    sampled = [model.chat("x", seed=seed, top_p=None).read() for seed in (1, 1, 2, None, None)]
    assert sampled[0] == sampled[1]
    assert len({*sampled, ANSWER}) == 5
    assert model.chat("x", temperature=0).read() == ANSWER


def test_settings_that_we_lack(tmp_path):
    with pytest.raises(tg.UnsupportedError, match="typical_p"):
        text.load(chat_folder(tmp_path, typical_p=0.5))
    with pytest.raises(tg.InvalidModelError, match="top_k must be of type int"):
        text.load(chat_folder(tmp_path, top_k="5"))
    model = text.load(chat_folder(tmp_path, num_beams=4))
    with pytest.raises(tg.UnsupportedError, match="num_beams"):
        model.chat("x")
    assert model.chat("x", temperature=0).read() == ANSWER


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        ([], {}, "one or more"),
        ([{"content": "x"}], {}, "role and content"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], {}, "parts of type 'text'"),
        ([{"role": "tool", "content": "x"}], {}, "refuses this conversation: No tools here"),
        ("\udcff", {}, "not valid Unicode"),
        ("x", {"max_tokens": 5}, "no option 'max_tokens'"),
        ("x", {"stop": [""]}, "none empty"),
        ("x", {"temperature": -1}, "temperature"),
    ],
)
def test_bad_requests(model, messages, options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        model.chat(messages, **options)


def prompt_from(folder, template, **variables):
    (folder / "chat_template.jinja").write_text(template, encoding="utf-8-sig", newline="\r\n")
    return bytes(text.load(folder).chat("é", template_variables=variables).prompt_tokens).decode()


def test_template_has_what_transformers_offers(tmp_path):
    template = """{% for tool in tools %}
{% generation %}{{ tool | tojson }}{% endgeneration %}
{% break %}
{% endfor %}
{{ strftime_now('%Y') | length }} {{ messages[0].content }} {{ think }}"""
    tools = [{"z": "<é>", "a": 1}, {}]
    assert (
        prompt_from(chat_folder(tmp_path), template, tools=tools, think=False)
        == '{"z": "<é>", "a": 1}4 é False'
    )


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "sandbox"),
        ("{{ messages.append(1) }}", "sandbox"),
        ("\n{% if %}", "line 2"),
    ],
)
def test_bad_templates(template, message, tmp_path):
    with pytest.raises(tg.InvalidModelError, match=message):
        prompt_from(chat_folder(tmp_path), template)


def test_named_templates_and_none(tmp_path):
    named = [{"name": "tool_use", "template": "T"}, {"name": "default", "template": "D"}]
    model = text.load(write_json(chat_folder(tmp_path), tokenizer_config={"chat_template": named}))
    assert model.chat("x").prompt_tokens == [ord("D")]
    assert model.chat("x", template_variables={"tools": [{}]}).prompt_tokens == [ord("T")]

    model = text.load(write_json(tmp_path, tokenizer_config={}))
    assert (model.has_chat_template, model.chat("!").read()) == (False, "ok")
    with pytest.raises(tg.UnsupportedError, match="no chat template"):
        model.chat([{"role": "system", "content": "a"}, {"role": "user", "content": "b"}])


def test_model_with_an_encoder(tmp_path):
    successors = {ord("j"): ord("a"), ord("a"): END}
    weights = scripted_weights("flan_t5", "shared.weight", "lm_head.weight", VOCABULARY, ord("j"), successors)
    folder = chat_folder(tmp_path, decoder_start_token_id=START)
    model = text.load(
        write_json(
            write_folder(folder, CONFIGS["flan_t5"] | {"vocab_size": VOCABULARY}, weights),
            tokenizer_config={},
        )
    )
    assert model.chat("j").read() == "ja"
    with pytest.raises(tg.InvalidArgumentError, match="4097 tokens, but must have 1 to 4096"):
        model.complete("x" * 4097)


@pytest.mark.parametrize("quantize", ["int8", "int4"])
def test_quantised(quantize, tmp_path):
    assert text.load(chat_folder(tmp_path), quantize=quantize).chat("x").read() == ANSWER
