"""Generates tokens with a language model, plainly or by speculative decoding, for many requests at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tensorgraft import _native
from tensorgraft._generate_types import GenerateOptions, GenerationProgress, GeneratorStatistics, Update
from tensorgraft._settings import as_flag

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Generation:
    """What `Generator.stream` returns. Iterating over it gives each prompt's new tokens at each step."""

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
        """The result so far."""
        return GenerationProgress(*self._native.progress())


class Request:
    """One prompt that runs in the background. Iterating over it gives Updates as they come.

    It is cancelled when it is dropped, and at the end of a `with` block.
    """

    def __init__(self, native: _native.Request) -> None:
        self._native = native

    def __iter__(self) -> Iterator[Update]:
        while (update := self.poll(None)) is not None:
            yield update

    def __enter__(self) -> Request:
        return self

    def __exit__(self, *details: object) -> None:
        self.cancel()

    def poll(self, timeout: float | None = 0) -> Update | None:
        """The tokens that came since the last read. It is None if none come in time, or after the end."""
        update = self._native.next(timeout)
        return None if update is None else Update(*update)

    def result(self) -> Update:
        """Waits for the end, and returns all the tokens, read or not."""
        return Update(*self._native.result())

    def cancel(self) -> None:
        """Ends it at once, unless it has ended. Any thread may call it."""
        self._native.cancel()

    @property
    def cached_tokens(self) -> int:
        """How many tokens of the prompt did not have to be read. It is known once there is a new token."""
        return self._native.counts()[0]

    @property
    def proposed(self) -> int:
        """How many tokens speculative decoding has proposed."""
        return self._native.counts()[1]

    @property
    def accepted(self) -> int:
        """How many of the proposed tokens the model accepted."""
        return self._native.counts()[2]


class Generator:
    """Runs a language model token by token, for many requests at once. Threads may share one.

    `target` is the model, and `draft` a smaller one for speculative decoding. T5 and Whisper also need their
    `encoder`, and an export whose decoder is not merged needs its decoder without a cache as `first_decoder`.
    Each is a Graph, or anything that `load` takes.

    `positions` is the context length, for a model that does not state it. `cache_bytes` limits the KV cache
    that is kept for later prompts. `max_batch` is the most requests in one step, and `chunk_tokens` is how
    much of a long prompt one step reads. The other options are as for a Session.
    """

    def __init__(
        self,
        target: object,
        draft: object = None,
        *,
        encoder: object = None,
        first_decoder: object = None,
        device: str = "cpu",
        threads: int = 0,
        engine: Literal["tuned", "reference"] = "tuned",
        positions: int | None = None,
        cache_bytes: int | None = None,
        max_batch: int = 128,
        chunk_tokens: int | None = None,
    ) -> None:
        self._native = _native.Generator(
            target=target,
            draft=draft,
            encoder=encoder,
            first_decoder=first_decoder,
            device=device,
            threads=threads,
            engine=engine,
            positions=positions,
            cache_bytes=cache_bytes,
            max_batch=max_batch,
            chunk_tokens=chunk_tokens,
        )
        self._has_draft = draft is not None
        self.vocabulary_size = self._native.vocabulary_size
        """The number of different tokens."""
        self.positions = self._native.positions
        """The most tokens that the model can read, or None if that is unknown."""
        self.encoder_inputs = [info.name for info in self._native.encoder_inputs]
        """The names of the encoder's inputs, if there is an encoder."""

    @property
    def statistics(self) -> GeneratorStatistics:
        """The requests and the memory of this moment, and totals so far."""
        return GeneratorStatistics(*self._native.statistics())

    def submit(
        self,
        prompt: Iterable[int],
        inputs: Mapping[str, Any] | None = None,
        on_update: Callable[[], object] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Request:
        """Starts on one prompt in the background, beside any others. `inputs` are the encoder's.

        `on_update` is called whenever there is more to poll. It runs between two steps, so it must be quick.
        """
        return Request(self._native.submit(prompt, inputs, on_update, self._settled(options)))

    def stream(
        self,
        prompts: Iterable[Iterable[int]],
        inputs: Iterable[Mapping[str, Any]] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Generation:
        """Starts a batch of prompts of any lengths, which run only as far as you iterate over the result."""
        return Generation(self._native.start(prompts, inputs, self._settled(options)))

    def generate(
        self,
        prompts: Iterable[Iterable[int]],
        inputs: Iterable[Mapping[str, Any]] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> GenerationProgress:
        """Runs a batch of prompts of any lengths to their ends. `inputs` has the encoder's feeds for each."""
        return GenerationProgress(*self._native.generate(prompts, inputs, self._settled(options)))

    def _settled(self, options: GenerateOptions) -> dict[str, Any]:
        for name in options.keys() - GenerateOptions.__annotations__.keys():
            raise TypeError(f"a request has no option '{name}'")
        settled: dict[str, Any] = dict(options)
        if settled.get("drafts", "auto") == "auto":
            settled["drafts"] = "model" if self._has_draft else None
        return settled | {
            name: as_flag(name, settled.get(name, True)) for name in ("back_off", "raw_logprobs")
        }
