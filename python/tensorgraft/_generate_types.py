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
    top: list[tuple[int, float]]
    watched: list[float]


@dataclass(frozen=True)
class Update:
    """Some of a request's new tokens. The last Update has an ending."""

    tokens: list[int]
    logprobs: list[TokenLogprobs]
    ending: Ending | None


@dataclass(frozen=True)
class GenerationProgress:
    """Each prompt's new tokens, with the end token or stop sequence that ended them."""

    tokens: list[list[int]]
    endings: list[Ending | None]
    steps: int
    proposed: int
    accepted: int
    logprobs: list[list[TokenLogprobs]] = field(default_factory=list)
    cached_tokens: list[int] = field(default_factory=list)

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / self.proposed if self.proposed else 0.0


@dataclass(frozen=True)
class GeneratorStatistics:
    """The requests and the memory of the moment, and totals since the Generator was made."""

    running: int
    waiting: int
    cache_bytes: int
    prompt_tokens: int
    cached_tokens: int
    new_tokens: int
    runs: int
