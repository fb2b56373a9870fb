"""Chat, completions and transcriptions with OpenAI's own client, on models that say a known thing."""

import concurrent.futures
import io
import math

import numpy as np
import openai
import pytest
import soundfile
from served import ThreadServer, check_with_schemathesis, expect_refusal, no_proxy  # noqa: F401

from flow.flow_deadline import wait_until
from models.tiny_models import CONFIGS
from text.scripted_models import ANSWER, END, VOCABULARY, chat_folder, whisper_folder

# The client marks /v1/completions so.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

HELLO = [{"role": "user", "content": "Hi"}]
PROMPT_TOKENS = 1 + len("[user]Hi\n>")
ANSWER_TOKENS = len(ANSWER.encode()) + 1
# The logit of the scripted token. All the others are 0.
LEAD = 2 * math.sqrt(CONFIGS["llama"]["hidden_size"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadServer(chat_folder(tmp_path_factory.mktemp("chat")), name="m") as server:
        yield server


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@pytest.fixture(scope="module")
def client(server):
    return client_of(server)


def reply(client, **fields):
    """The text and the ending, which must be the same whether or not they are streamed."""
    (whole,) = client.chat.completions.create(model="m", messages=HELLO, **fields).choices
    chunks = client.chat.completions.create(model="m", messages=HELLO, stream=True, **fields)
    pieces = [chunk.choices[0] for chunk in chunks]
    assert [piece.delta.role for piece in pieces] == ["assistant"] + [None] * (len(pieces) - 1)
    assert [piece.finish_reason for piece in pieces] == [None] * (len(pieces) - 1) + [whole.finish_reason]
    assert "".join(piece.delta.content for piece in pieces) == whole.message.content
    return whole.message.content, whole.finish_reason


def test_endings(client):
    assert reply(client) == (ANSWER, "stop")
    assert reply(client, max_tokens=3) == reply(client, max_completion_tokens=3) == ("Caf", "length")
    assert reply(client, stop=["never", "世🙂"]) == reply(client, stop="世") == ("Café ", "stop")
    assert reply(client, logit_bias={str(END): 100}) == ("", "stop")


def test_what_cannot_change_the_answer_is_accepted(client):
    fields = {"user": "u", "store": False, "metadata": {"a": "b"}, "tools": [], "n": 1, "audio": None}
    assert reply(client, response_format={"type": "text"}, **fields)[0] == ANSWER
    earlier = client.chat.completions.create(model="m", messages=HELLO).choices[0].message.model_dump()
    parts = {"role": "developer", "content": [{"type": "text", "text": "Hi"}]}
    usage = client.chat.completions.create(model="m", messages=[parts, earlier, *HELLO]).usage
    assert usage.prompt_tokens == PROMPT_TOKENS + len(f"[system]Hi\n[assistant]{ANSWER}\n".encode())


def test_usage_and_choices(client):
    answer = client.chat.completions.create(model="m", messages=HELLO, n=3)
    assert [(choice.index, choice.message.content) for choice in answer.choices] == list(
        enumerate([ANSWER] * 3)
    )
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(model="m", messages=HELLO, n=3, **streamed)
    assert (last.choices, {chunk.id for chunk in chunks}) == ([], {last.id})
    assert last.usage == answer.usage
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (PROMPT_TOKENS, 3 * ANSWER_TOKENS)


def test_a_seed_fixes_each_choice(client):
    def sample(**fields):
        flat = {"logit_bias": {str(ord("C")): -100}, "temperature": 2, "max_tokens": 9, "n": 2}
        answer = client.chat.completions.create(model="m", messages=HELLO, **flat, **fields)
        return [choice.message.content for choice in answer.choices]

    first, second = sample(seed=-1)
    assert first != second
    assert sample(seed=-1) == [first, second] != sample(seed=7)
    assert reply(client, temperature=2, top_p=0)[0] == ANSWER


def test_logprobs(client):
    rest = -math.log(math.exp(LEAD) + VOCABULARY - 1)
    (choice,) = client.chat.completions.create(
        model="m", messages=HELLO, logprobs=True, top_logprobs=2
    ).choices
    assert b"".join(bytes(token.bytes) for token in choice.logprobs.content) == ANSWER.encode()
    for token in choice.logprobs.content:
        found = [token.logprob, *(each.logprob for each in token.top_logprobs)]
        np.testing.assert_allclose(found, [LEAD + rest, LEAD + rest, rest], atol=1e-4)
    (choice,) = client.completions.create(model="m", prompt="xy", max_tokens=3, logprobs=0).choices
    assert choice.logprobs.tokens == ["C", "a", "f"]
    np.testing.assert_allclose(choice.logprobs.token_logprobs, LEAD + rest, atol=1e-4)


def test_each_prompt_gets_its_own_completion(client):
    def complete(start):
        chunks = client.completions.create(model="m", prompt=ANSWER[:start], stream=True)
        return "".join(chunk.choices[0].text for chunk in chunks)

    starts = list(range(1, len(ANSWER))) * 3
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(complete, starts)) == [ANSWER[start:] for start in starts]
    answer = client.completions.create(model="m", prompt=[[ord("!")], [ord("o")]], n=2)
    assert [choice.text for choice in answer.choices] == ["ok", "ok", "k", "k"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tools": [{"type": "function"}]}, "'tools' is supported only as"),
        ({"tool_choice": "required"}, "'tool_choice' is supported only as"),
        ({"response_format": {"type": "json_object"}}, "'response_format' is supported only as"),
        ({"reasoning_effort": "low"}, "'reasoning_effort' is not supported"),
        ({"temprature": 1}, "the nearest is 'temperature'"),
        ({"temperature": math.nan}, "'temperature' must be from 0 to 2"),
        ({"max_tokens": True}, "must be an integer, not a boolean"),
        ({"top_logprobs": 1}, "needs 'logprobs'"),
        ({"logit_bias": {"a": 1}}, "numbers of tokens"),
        ({"logit_bias": {"9999": 1}}, "9999"),
        ({"messages": []}, "at least 1"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 'only as "text"'),
        ({"messages": [{"role": "user", "content": "x" * 5000}], "stream": True}, "200 positions"),
    ],
    ids=range(13),
)
def test_bad_requests(server, fields, message):
    expect_refusal(server.ask("/v1/chat/completions", {"messages": HELLO} | fields), 400, message)


def test_errors_name_the_model_and_not_its_path(tmp_path):
    (chat_folder(tmp_path) / "tokenizer_config.json").unlink()
    with ThreadServer(tmp_path, name="base") as server:
        answer = server.ask("/v1/chat/completions", {"messages": HELLO * 2})
    expect_refusal(answer, 400, "^base has no chat template")


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_reply(tmp_path, stream):
    config = chat_folder(tmp_path) / "config.json"
    config.write_text(config.read_text().replace(": 200", ": 100000"))
    with ThreadServer(tmp_path) as server:
        generator = server.app._served.language.generator
        endless = {"messages": HELLO, "logit_bias": {str(END): -100}, "n": 2, "stream": stream}
        connection = server.send("/v1/chat/completions", endless)
        wait_until(lambda: generator.statistics.running == 2)
        connection.close()
        wait_until(lambda: generator.statistics.running == 0)
        assert generator.statistics.new_tokens < 100_000


def test_transcriptions(tmp_path):
    soundfile.write(file := io.BytesIO(), 0.25 * np.sin(np.arange(8000)), 16000, format="WAV")
    sound = ("../../name.wav", file.getvalue())
    with ThreadServer(whisper_folder(tmp_path), name="w") as server:
        create = client_of(server).audio.transcriptions.create
        assert create(model="w", file=sound).text == "<"
        assert create(model="w", file=sound, response_format="text", temperature=0) == "<\n"
        assert (
            create(model="w", file=sound, response_format="srt") == "1\n00:00:00,100 --> 00:00:00,500\n<\n\n"
        )
        whole = create(
            model="w", file=sound, response_format="verbose_json", timestamp_granularities=["segment"]
        )
        assert (whole.language, whole.duration, whole.segments[0].start) == ("de", 0.5, 0.1)
        assert create(model="w", file=sound, response_format="verbose_json", language="en").language == "en"
        for fields, message in [
            ({"file": b"no sound"}, "cannot be read as WAV"),
            ({"language": "xx"}, "w has no language 'xx'"),
            ({"timestamp_granularities": ["word"]}, 'only as "segment"'),
            ({"stream": True}, "'stream' is supported only as"),
        ]:
            with pytest.raises(openai.BadRequestError) as raised:
                create(**{"model": "w", "file": sound} | fields)
            assert message in raised.value.body["message"]
        path, form = "/v1/audio/transcriptions", {"Content-Type": "multipart/form-data; boundary=b"}
        named = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nsound.wav\r\n--b--\r\n'
        expect_refusal(server.ask(path, named, form), 400, "must be an uploaded file")
        expect_refusal(server.ask(path, b"no form", form), 400, "not a form")
        expect_refusal(server.ask(path, {"file": "sound.wav"}), 415, "multipart/form-data")
        check_with_schemathesis(server, 10)


def test_schemathesis_finds_no_server_error(server):
    check_with_schemathesis(server, 10)
