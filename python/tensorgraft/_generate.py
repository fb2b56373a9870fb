"""Generates tokens with a causal language model, plainly or by speculative decoding."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tensorgraft import _native
from tensorgraft._settings import as_flag


@dataclass(frozen=True)
class GenerationProgress:
    """Each prompt's new tokens, with the end token or stop sequence that ended them."""

    tokens: list[list[int]]
    endings: list[Literal["end_token", "stop_sequence", "length"] | None]
    steps: int
    proposed: int
    accepted: int

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / self.proposed if self.proposed else 0.0


class Generation:
    """An iterator. Each item runs the target once, and holds the tokens that each row has gained."""

    def __init__(self, native: _native.Generation) -> None:
        self._native = native

    def __iter__(self) -> Generation:
        return self

    def __next__(self) -> list[list[int]]:
        gained = self._native.step()
        if gained is None:
            raise StopIteration
        return gained

    @property
    def progress(self) -> GenerationProgress:
        return GenerationProgress(*self._native.progress())


class Generator:
    """A decoder in Hugging Face's ONNX layout, made ready to generate. Threads may share one.

    `target` and `draft` are Graphs or anything that `load` takes. `positions` is the most tokens that the
    model can read, for one that has no table of positions to tell by.
    """

    def __init__(
        self,
        target: object,
        draft: object = None,
        *,
        threads: int = 0,
        engine: Literal["tuned", "reference"] = "tuned",
        positions: int | None = None,
    ) -> None:
        self._native = _native.Generator(target, draft, threads, engine, positions)
        self._has_draft = draft is not None
        self.vocabulary_size = self._native.vocabulary_size
        self.positions = self._native.positions

    def stream(
        self,
        prompts: Iterable[Iterable[int]],
        *,
        max_new_tokens: int = 64,
        end_tokens: Iterable[int] = (),
        stop_sequences: Iterable[Iterable[int]] = (),
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int = 0,
        drafts: Literal["auto", "model", "ngram"] | None = "auto",
        draft_tokens: int = 5,
        ngram_size: int = 3,
        back_off: bool = True,
    ) -> Generation:
        """Starts on a batch of prompts, which may differ in length. A temperature of 0 is greedy.

        `drafts` changes the speed and not the distribution; "auto" is the draft model if there is one, and
        otherwise None. With `back_off`, fewer than `draft_tokens` are proposed while few are accepted.
        """
        started = self._native.start(
            prompts,
            max_new_tokens=max_new_tokens,
            end_tokens=end_tokens,
            stop_sequences=stop_sequences,
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            drafts=drafts if drafts != "auto" else "model" if self._has_draft else None,
            draft_tokens=draft_tokens,
            ngram_size=ngram_size,
            back_off=as_flag("back_off", back_off),
        )
        return Generation(started)

    def generate(self, prompts: Iterable[Iterable[int]], **options: Any) -> GenerationProgress:
        """Runs `stream` to its end."""
        generation = self.stream(prompts, **options)
        for _ in generation:
            pass
        return generation.progress
