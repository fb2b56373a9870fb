"""/v1/chat/completions and /v1/completions"""

import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Any

from prometheus_client import Counter

from tensorgraft.serve._exchange import Exchange
from tensorgraft.serve._openai import all_or_none, read_request
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import FLAG, IGNORED, TEXT, array, either, integer, number, one_of, record
from tensorgraft.serve._served import Served
from tensorgraft.text import Reply, Token

_MOST_CHOICES = 32
# OpenAI's figure for a token that is as good as impossible.
_LEAST_LOGPROB = -9999.0

# These have the same names in `tensorgraft.text`.
_SAMPLING = {
    "temperature": number(0, 2),
    "top_p": number(0, 1),
    "top_k": integer(-1),
    "min_p": number(0, 1),
    "presence_penalty": number(-2, 2),
    "frequency_penalty": number(-2, 2),
    "repetition_penalty": number(0.01, 100),
    "stop": either(TEXT, array(TEXT, most=16)),
}
_LENGTH = integer(1, 2**24)
_COMMON = _SAMPLING | {
    "model": TEXT,
    "max_tokens": _LENGTH,
    "n": integer(1, _MOST_CHOICES),
    "seed": integer(-(2**63), 2**64 - 1),
    "logit_bias": {"type": "object", "additionalProperties": number(-100, 100)},
    "stream": FLAG,
    "stream_options": record(include_usage=FLAG, include_obfuscation=IGNORED),
    "user": IGNORED,
}
_MESSAGE = record(
    {
        "role": one_of("system", "developer", "user", "assistant"),
        "content": either(TEXT, array(record({"type": one_of("text"), "text": TEXT}))),
    },
    name=TEXT,
    tool_calls=one_of([]),
    annotations=IGNORED,
)
_BOOKKEEPING = "metadata store service_tier safety_identifier prediction parallel_tool_calls"
_CACHING = "prompt_cache_key prompt_cache_options prompt_cache_retention"
CHAT = record(
    {"messages": array(_MESSAGE, 1)},
    **_COMMON,
    **dict.fromkeys(f"{_BOOKKEEPING} {_CACHING}".split(), IGNORED),
    max_completion_tokens=_LENGTH,
    logprobs=FLAG,
    top_logprobs=integer(0, 20),
    response_format=one_of({"type": "text"}),
    modalities=one_of(["text"]),
    tools=one_of([]),
    tool_choice=one_of("none", "auto"),
    chat_template_kwargs=record(enable_thinking=FLAG),
)
_TOKENS = array(integer(), 1)
COMPLETION = record(
    {"prompt": either(TEXT, array(TEXT, 1, _MOST_CHOICES), _TOKENS, array(_TOKENS, 1, _MOST_CHOICES))},
    **_COMMON,
    logprobs=integer(0, 20),
    echo=one_of(False),
    best_of=one_of(1),
    suffix=one_of(""),
)


def _choices(request: dict[str, Any], **options: Any) -> list[dict[str, Any]]:
    """The options of each of the `n` replies to a prompt."""
    options |= {name: request[name] for name in _SAMPLING if name in request}
    if options.get("top_k") == -1:
        options["top_k"] = 0
    if options.get("top_p") == 0:
        options |= {"top_p": 1, "top_k": 1}
    biases = request.get("logit_bias", {})
    if not all(token.isascii() and token.isdigit() and len(token) < 10 for token in biases):
        raise RefusalError(400, "the keys of 'logit_bias' must be the numbers of tokens", "logit_bias")
    options["logit_bias"] = {int(token): bias for token, bias in biases.items()}
    seed = request.get("seed", secrets.randbits(64))
    return [options | {"seed": (seed + index) % 2**64} for index in range(request.get("n", 1))]


def _logprob(token: Token) -> float:
    return max(_LEAST_LOGPROB, token.logprob or 0.0)


def _chat_logprob(token: Token) -> dict[str, Any]:
    return {"token": token.text, "logprob": _logprob(token), "bytes": list(token.bytes)}


class _Chat:
    """The form of one kind of answer."""

    prefix, whole, piece = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def content(self, text: str, is_piece: bool, is_first: bool) -> dict[str, Any]:
        message = ({"role": "assistant"} if is_first else {}) | {"content": text}
        return {"delta" if is_piece else "message": message}

    def logprobs(self, tokens: list[Token], offset: int) -> dict[str, Any]:
        tops = [{"top_logprobs": list(map(_chat_logprob, token.alternatives))} for token in tokens]
        return {"content": [_chat_logprob(token) | top for token, top in zip(tokens, tops)], "refusal": None}


class _Completion(_Chat):
    prefix, whole, piece = "cmpl", "text_completion", "text_completion"

    def content(self, text: str, is_piece: bool, is_first: bool) -> dict[str, Any]:
        return {"text": text}

    def logprobs(self, tokens: list[Token], offset: int) -> dict[str, Any]:
        offsets = []
        for token in tokens:
            offsets.append(offset)
            offset += len(token.text)
        return {
            "tokens": [token.text for token in tokens],
            "token_logprobs": list(map(_logprob, tokens)),
            "top_logprobs": [
                {each.text: _logprob(each) for each in token.alternatives[::-1]} for token in tokens
            ],
            "text_offset": offsets,
        }


class _Answer:
    def __init__(self, exchange: Exchange, form: _Chat, request: dict[str, Any], name: str) -> None:
        self._exchange = exchange
        self._form = form
        self._is_streamed = request.get("stream", False)
        self._streams_usage = request.get("stream_options", {}).get("include_usage", False)
        self._has_logprobs = request.get("logprobs", False) is not False
        self._choices_of_prompt = request.get("n", 1)
        self._head = {
            "id": f"{form.prefix}-{secrets.token_hex(12)}",
            "object": form.piece if self._is_streamed else form.whole,
            "created": int(time.time()),
            "model": name,
        }
        self._choices: dict[int, dict[str, Any]] = {}

    def _choice(self, index: int, text: str, tokens: list[Token], offset: int, ending: str | None) -> Any:
        return {
            "index": index,
            **self._form.content(text, self._is_streamed, is_first=index not in self._choices),
            "logprobs": self._form.logprobs(tokens, offset) if self._has_logprobs else None,
            "finish_reason": ending and ("length" if ending == "length" else "stop"),
        }

    async def _follow(self, index: int, reply: Reply) -> None:
        tokens: list[Token] = []
        offset = 0
        async for chunk in reply.achunks():
            if self._is_streamed:
                self._choices[index] = self._choice(index, chunk.text, chunk.tokens, offset, chunk.ending)
                await self._exchange.send_event(self._head | {"choices": [self._choices[index]]})
                offset += sum(len(token.text) for token in chunk.tokens)
            elif self._has_logprobs:
                tokens += chunk.tokens
        if not self._is_streamed:
            self._choices[index] = self._choice(index, reply.text, tokens, 0, reply.ending)

    async def send(self, replies: list[Reply], tokens: Counter) -> None:
        read = sum(len(reply.prompt_tokens) for reply in replies[:: self._choices_of_prompt])
        with contextlib.ExitStack() as stack:
            for reply in replies:
                stack.enter_context(reply)
            try:
                await all_or_none(*(self._follow(index, reply) for index, reply in enumerate(replies)))
            finally:
                written = sum(len(reply.tokens) for reply in replies)
                tokens.labels("prompt").inc(read)
                tokens.labels("completion").inc(written)
        usage = {
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        }
        if not self._is_streamed:
            choices = [self._choices[index] for index in range(len(replies))]
            await self._exchange.answer_json(self._head | {"choices": choices} | usage)
            return
        if self._streams_usage:
            await self._exchange.send_event(self._head | {"choices": []} | usage)
        await self._exchange.end_events()


async def _reply(
    exchange: Exchange,
    form: _Chat,
    name: str,
    tokens: Counter,
    start: Callable[[dict[str, Any]], list[Reply]],
) -> None:
    schema = COMPLETION if isinstance(form, _Completion) else CHAT
    request, replies = await read_request(exchange, schema, name, start)
    await _Answer(exchange, form, request, name).send(replies, tokens)


async def chat(exchange: Exchange, served: Served, name: str, tokens: Counter) -> None:
    model = served.language

    def start(request: dict[str, Any]) -> list[Reply]:
        assert model is not None
        if "top_logprobs" in request and not request.get("logprobs"):
            raise RefusalError(400, "'top_logprobs' needs 'logprobs' to be true", "top_logprobs")
        messages = []
        for message in request["messages"]:
            messages.append({key: message[key] for key in ("role", "content", "name") if key in message})
            if message["role"] == "developer":
                messages[-1]["role"] = "system"
        choices = _choices(
            request,
            template_variables=request.get("chat_template_kwargs"),
            max_new_tokens=request.get("max_completion_tokens", request.get("max_tokens")),
            logprobs=request.get("top_logprobs", 0) if request.get("logprobs") else None,
        )
        return [model.chat(messages, **options) for options in choices]

    await _reply(exchange, _Chat(), name, tokens, start)


async def complete(exchange: Exchange, served: Served, name: str, tokens: Counter) -> None:
    model = served.language

    def start(request: dict[str, Any]) -> list[Reply]:
        assert model is not None
        given = request["prompt"]
        prompts = [given] if isinstance(given, str) or isinstance(given[0], int) else given
        choices = _choices(
            request, max_new_tokens=request.get("max_tokens", 16), logprobs=request.get("logprobs")
        )
        if len(prompts) * len(choices) > _MOST_CHOICES:
            raise RefusalError(400, f"a request may ask for at most {_MOST_CHOICES} completions", "n")
        return [model.complete(prompt, **options) for prompt in prompts for options in choices]

    await _reply(exchange, _Completion(), name, tokens, start)
