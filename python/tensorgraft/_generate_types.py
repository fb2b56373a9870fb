"""What a Generator takes and gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

Ending = Literal["end_token", "stop_sequence", "length", "cancelled"]


@dataclass(frozen=True)
class TimestampRules:
    """Whisper's rules for timestamps.

    `first` is the token of the time 0, and the tokens before `end_token` are text. The first timestamp is at
    most `max_initial` tokens after `first`.
    """

    first: int
    end_token: int
    max_initial: int | None = None


class GenerateOptions(TypedDict, total=False):
    """The options of a request, which docs/generation.md describes."""

    max_new_tokens: int
    min_new_tokens: int
    end_tokens: Iterable[int]
    stop_sequences: Iterable[Iterable[int]]
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    seed: int
    logit_bias: Mapping[int, float]
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    no_repeat_ngram_size: int
    suppress_tokens: Iterable[int]
    begin_suppress_tokens: Iterable[int]
    timestamps: TimestampRules | None
    logprobs: int | None
    watched_tokens: Iterable[int]
    raw_logprobs: bool
    drafts: Literal["auto", "model", "ngram"] | None
    draft_tokens: int
    ngram_size: int
    back_off: bool


@dataclass(frozen=True)
class TokenLogprobs:
    """The log-probabilities of the chosen token, of the likeliest ones, and of the `watched_tokens`."""

    logprob: float
    """That of the token that was chosen."""
    top: list[tuple[int, float]]
    """The likeliest tokens, each with its log-probability."""
    watched: list[float]
    """Those of the `watched_tokens`, in their order."""


@dataclass(frozen=True)
class Update:
    """Some of a request's new tokens. The last Update has an ending."""

    tokens: list[int]
    """The new tokens."""
    logprobs: list[TokenLogprobs]
    """One for each of those tokens, if the request asked for them."""
    ending: Ending | None
    """Why the request ended, or None while it goes on."""


@dataclass(frozen=True)
class GenerationProgress:
    """The result of a batch of prompts. Each list has an entry for each prompt."""

    tokens: list[list[int]]
    """The new tokens, including the end token or stop sequence that ended them."""
    endings: list[Ending | None]
    """Why each prompt ended, or None for one that goes on."""
    steps: int
    """How many steps the batch has taken."""
    proposed: int
    """How many tokens speculative decoding has proposed."""
    accepted: int
    """How many of the proposed tokens the model accepted."""
    logprobs: list[list[TokenLogprobs]] = field(default_factory=list)
    """One for each new token, if they were asked for."""
    cached_tokens: list[int] = field(default_factory=list)
    """How many tokens of each prompt were remembered."""

    @property
    def acceptance_rate(self) -> float:
        """The fraction of the proposed tokens that were accepted."""
        return self.accepted / self.proposed if self.proposed else 0.0


@dataclass(frozen=True)
class GeneratorStatistics:
    """The requests and the memory of the moment, and totals since the Generator was made."""

    running: int
    """The requests that are in the batch now."""
    waiting: int
    """The requests that are waiting for a place in it."""
    cache_bytes: int
    """The memory that the KV cache takes now."""
    prompt_tokens: int
    """The tokens of all prompts so far."""
    cached_tokens: int
    """How many of those were remembered."""
    new_tokens: int
    """The tokens that have been written so far."""
    runs: int
    """How often the model has run."""
