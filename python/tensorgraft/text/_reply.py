"""The text that a model writes, as it comes."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tensorgraft._generate import Request
from tensorgraft._generate_types import TokenLogprobs, Update
from tensorgraft.text._tokenizer import TextStream, Tokenizer, unfinished_start

Ending = Literal["end_token", "stop", "length", "cancelled"]


@dataclass(frozen=True)
class Token:
    """One token of a reply."""

    id: int
    """Its number in the vocabulary."""
    text: str
    """Its text. A part of a character appears as U+FFFD."""
    bytes: bytes
    """Its bytes in UTF-8, which may be part of a character."""
    logprob: float | None = None
    """Its log-probability, if `logprobs` was asked for."""
    alternatives: list[Token] = field(default_factory=list)
    """The likeliest tokens at its place, as many as `logprobs` asked for."""


@dataclass(frozen=True)
class Chunk:
    """A piece of a reply, with its tokens."""

    text: str
    """The text that these tokens have completed. It may be empty."""
    tokens: list[Token]
    """The new tokens, without an end token."""
    ending: Ending | None = None
    """Why the reply ended, in the last Chunk, and otherwise None."""


class Alarm:
    """Wakes a task that waits for a request. If the request held the Reply, that could never be dropped."""

    def __init__(self) -> None:
        self.wake: Callable[[], object] | None = None

    def __call__(self) -> None:
        # The task's loop may have closed.
        with contextlib.suppress(RuntimeError):
            if wake := self.wake:
                wake()


class Reply:
    """An iterator of pieces of text, for one reader at a time. The model writes ahead, on another thread.

    A piece is never empty, and never holds part of a character or of a stop string. Dropping the Reply, or
    leaving a `with` block, cancels it.
    """

    def __init__(
        self,
        request: Request,
        alarm: Alarm,
        tokenizer: Tokenizer,
        stream: TextStream,
        prompt: list[int],
        stop: Sequence[str],
    ) -> None:
        self._request, self._alarm, self._tokenizer, self._stream, self._stop = (
            request,
            alarm,
            tokenizer,
            stream,
            stop,
        )
        self._pieces: list[str] = []
        self._held = ""
        self.prompt_tokens = prompt
        """The token ids of the prompt."""
        self.tokens: list[int] = []
        """The ids of the tokens that you have read so far, including the one that ended them."""
        self.ending: Ending | None = None
        """Why the reply ended, or None until you have read its end."""

    @property
    def text(self) -> str:
        """The text that you have read so far."""
        return "".join(self._pieces)

    @property
    def cached_tokens(self) -> int:
        """How many of the prompt's tokens the model remembered, and did not read again."""
        return self._request.cached_tokens

    def read(self) -> str:
        """Waits for the end, and gives the whole text."""
        with self:
            for _ in self.chunks():
                pass
        return self.text

    def cancel(self) -> None:
        """Stops the reply. Any thread may call it."""
        self._request.cancel()

    def chunks(self) -> Iterator[Chunk]:
        """Iterates over the pieces together with their tokens. Here a piece's text may be empty."""
        while self.ending is None and (update := self._request.poll(None)) is not None:
            yield self._take(update)

    async def achunks(self) -> AsyncIterator[Chunk]:
        """Does what `chunks` does, for `async for`. Cancelling the task cancels the reply."""
        loop, has_news = asyncio.get_running_loop(), asyncio.Event()
        self._alarm.wake = lambda: loop.call_soon_threadsafe(has_news.set)
        while self.ending is None:
            has_news.clear()
            if (update := self._request.poll()) is not None:
                yield self._take(update)
                continue
            try:
                await has_news.wait()
            except asyncio.CancelledError:
                self.cancel()
                raise

    def __iter__(self) -> Iterator[str]:
        return (chunk.text for chunk in self.chunks() if chunk.text)

    def __aiter__(self) -> AsyncIterator[str]:
        return (chunk.text async for chunk in self.achunks() if chunk.text)

    def __enter__(self) -> Reply:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def _take(self, update: Update) -> Chunk:
        tokens, text = [], ""
        for i, number in enumerate(update.tokens):
            self.tokens.append(number)
            if update.ending == "end_token" and i == len(update.tokens) - 1:
                break
            tokens.append(self._describe(number, update.logprobs[i] if update.logprobs else None))
            text += self._release(self._stream.push(number))
            if self.ending is not None:
                break
        if self.ending is None and update.ending is not None:
            text += self._release(self._stream.finish()) + self._held
            self.ending = self.ending or ("stop" if update.ending == "stop_sequence" else update.ending)
        self._pieces.append(text)
        return Chunk(text, tokens, self.ending)

    def _release(self, text: str) -> str:
        """What can be shown now that `text` has come: up to a stop string, or to what may become one."""
        text = self._held + text
        if found := [at for stop in self._stop if (at := text.find(stop)) >= 0]:
            self.cancel()
            self.ending, self._held = "stop", ""
            return text[: min(found)]
        start = unfinished_start(text, self._stop)
        self._held = text[start:]
        return text[:start]

    def _describe(self, number: int, logprobs: TokenLogprobs | None) -> Token:
        def token(number: int, logprob: float | None, alternatives: Sequence[Token] = ()) -> Token:
            spelled = self._tokenizer.bytes_of(number, self._stream.previous)
            return Token(number, spelled.decode(errors="replace"), spelled, logprob, list(alternatives))

        if logprobs is None:
            return token(number, None)
        return token(number, logprobs.logprob, [token(*pair) for pair in logprobs.top])
