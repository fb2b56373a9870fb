"""A language model with its tokenizer, its chat template and its authors' settings."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorgraft._errors import InvalidArgumentError, InvalidModelError, UnsupportedError
from tensorgraft.text._defaults import default_options, generation_settings, length_options
from tensorgraft.text._files import ModelName
from tensorgraft.text._folder import ModelFolder, Quantization
from tensorgraft.text._reply import Alarm, Reply
from tensorgraft.text._template import ChatTemplate, Messages, as_conversation
from tensorgraft.text._tokenizer import TextStream, Tokenizer

_OPTIONS = (
    "max_new_tokens",
    "min_new_tokens",
    "temperature",
    "top_k",
    "top_p",
    "min_p",
    "repetition_penalty",
    "presence_penalty",
    "frequency_penalty",
    "no_repeat_ngram_size",
    "logit_bias",
    "seed",
    "stop",
    "logprobs",
    "drafts",
)
# For a model that has no context length, such as T5, whose memory grows with the square of its source.
_MOST_TOKENS = 4096
_LONGEST_ANSWER = 2**24


def _stop_strings(stop: object) -> list[str]:
    strings: list[Any] = list(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else [stop]
    if not all(isinstance(string, str) and string for string in strings):
        raise InvalidArgumentError(
            f"stop must be a text or a list of them, and none empty, but is {stop!r:.80}"
        )
    return strings


class LanguageModel:
    """A language model with its tokenizer and chat template. Any number of threads may use it at once.

    `model` is a file, a folder or a name on the Hub. An option of `chat` or `complete` that is None, or left
    out, comes from the model's generation_config.json.
    """

    def __init__(
        self,
        model: ModelName | ModelFolder,
        *,
        threads: int = 0,
        device: str = "cpu",
        quantize: Quantization = None,
    ) -> None:
        folder = model if isinstance(model, ModelFolder) else ModelFolder(model)
        if folder.is_whisper:
            raise InvalidArgumentError(f"{folder.name} is a speech model, which can only transcribe")
        self.name = folder.name
        """The name or path that it was loaded by."""
        self._tokenizer = Tokenizer(folder)
        self._template = ChatTemplate(folder, self._tokenizer.config)
        self.has_chat_template = self._template.exists
        """Whether it can take a conversation. Without a template, `chat` takes one message."""
        self._settings = generation_settings(folder)
        self._defaults = default_options(self._settings)
        if not self._defaults["end_tokens"]:
            end = self._tokenizer.number_of(self._template.special_tokens.get("eos_token", ""))
            self._defaults["end_tokens"] = [] if end is None else [end]
        self.generator = folder.generator(threads, device, quantize)
        """The Generator that runs it."""
        self.positions = self.generator.positions
        """The most tokens that it can read, or None if that is unknown."""
        # Settings that were inherited from a larger model may name tokens that cannot occur.
        for key in ("end_tokens", "suppress_tokens", "begin_suppress_tokens"):
            self._defaults[key] = [
                t for t in self._defaults[key] if t in range(self.generator.vocabulary_size)
            ]
        self._source_positions = folder.config.get("max_position_embeddings", int, _MOST_TOKENS)

    def encode(self, text: str) -> list[int]:
        """The token ids of a text, with the special tokens that the tokenizer puts around it."""
        return self._tokenizer.encode(text)

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of these token ids, without the special tokens."""
        return self._tokenizer.decode(tokens)

    def chat(
        self, messages: Messages, *, template_variables: Mapping[str, Any] | None = None, **options: Any
    ) -> Reply:
        """Starts to answer a user's text, or a list of dicts with "role" and "content", and returns at once.

        `template_variables`, such as `tools` or `enable_thinking`, go to the chat template.
        """
        conversation = as_conversation(messages)
        if self.has_chat_template:
            text = self._template.render(conversation, template_variables or {})
            return self._start(self._tokenizer.encode(text, add_special_tokens=False), (), options)
        if [message["role"] for message in conversation] != ["user"] or template_variables:
            raise UnsupportedError(
                f"{self.name} has no chat template, so it takes one message from the user, alone"
            )
        return self.complete(conversation[0]["content"], **options)

    def complete(self, prompt: str | Sequence[int], **options: Any) -> Reply:
        """Starts to continue a text or a list of tokens. For T5, that is the encoder's input."""
        if isinstance(prompt, str):
            tokens = self.encode(prompt)
        elif isinstance(prompt, Sequence | np.ndarray) and all(
            isinstance(t, int | np.integer) for t in prompt
        ):
            tokens = [int(token) for token in prompt]
        else:
            raise InvalidArgumentError(f"a prompt must be a text or a list of tokens, not {prompt!r:.80}")
        tokens = tokens or self._settings.tokens("bos_token_id")
        return self._start(tokens, () if self.generator.encoder_inputs else tokens, options)

    def _start(self, tokens: list[int], after: Sequence[int], given: Mapping[str, Any]) -> Reply:
        if unknown := sorted(given.keys() - _OPTIONS):
            raise InvalidArgumentError(
                f"there is no option '{unknown[0]}'; the options are {', '.join(_OPTIONS)}"
            )
        given = {key: value for key, value in given.items() if value is not None}
        if self._settings.get("num_beams", int, 1) > 1 and "temperature" not in given:
            raise UnsupportedError(
                f"{self._settings.file} sets num_beams, and TensorGraft has no beam search; "
                "give a temperature to do without, which is 0 for greedy decoding"
            )
        prompt, inputs = (
            (self._decoder_start(), self._source(tokens)) if self.generator.encoder_inputs else (tokens, None)
        )
        options: dict[str, Any] = {
            "max_new_tokens": min(self.positions or _MOST_TOKENS, _LONGEST_ANSWER),
            "seed": secrets.randbits(64),
            **length_options(self._settings, len(prompt)),
            **self._defaults,
            **given,
        }
        stop, alarm = _stop_strings(options.pop("stop")), Alarm()
        request = self.generator.submit(prompt, inputs=inputs, on_update=alarm, **options)
        return Reply(request, alarm, self._tokenizer, TextStream(self._tokenizer, after), tokens, stop)

    def _decoder_start(self) -> list[int]:
        start = self._settings.tokens("decoder_start_token_id")
        if not start:
            raise InvalidModelError(f"{self._settings.file} has no decoder_start_token_id")
        return start + self._settings.tokens("forced_bos_token_id")

    def _source(self, tokens: list[int]) -> dict[str, Any]:
        if not 0 < len(tokens) <= self._source_positions:
            raise InvalidArgumentError(
                f"the prompt has {len(tokens)} tokens, but must have 1 to {self._source_positions}"
            )
        if strays := [token for token in tokens if not 0 <= token < self.generator.vocabulary_size]:
            raise InvalidArgumentError(
                f"the prompt holds {strays[0]}, which is not in the model's vocabulary"
            )
        return {"input_ids": np.array([tokens], np.int64)}
