"""Whisper, which writes down a sound one window at a time, each from where the last whole phrase ended."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import tensorgraft as tg
from tensorgraft._errors import InvalidArgumentError, InvalidModelError
from tensorgraft.text._defaults import default_options, generation_settings
from tensorgraft.text._files import ModelName
from tensorgraft.text._folder import ModelFolder, Quantization
from tensorgraft.text._sound import Samples, Sound, SoundReader
from tensorgraft.text._tokenizer import Tokenizer
from tensorgraft.text._transcript import Segment, Transcript

Task = Literal["transcribe", "translate"]

# The thresholds of Whisper's paper. Text that compresses better than this repeats itself.
_REPETITIVE = 2.4
_DOUBTFUL = -1.0
_NO_SPEECH = 0.6
_HOTTER = (0.2, 0.4, 0.6, 0.8, 1.0)
# A few steps of 16-bit sound. Whisper makes up words for a window that is wholly below it.
_SILENT = 1e-4
_ENGLISH_VOCABULARY = 51864


@dataclass(frozen=True)
class _Attempt:
    tokens: list[int]
    avg_logprob: float
    temperature: float
    compression_ratio: float


def split_phrases(
    tokens: list[int], first_timestamp: int
) -> tuple[list[tuple[int, int | None, list[int]]], int | None]:
    """The start, end and words of each phrase in a window, and where the next starts, in steps of time.

    A phrase is a timestamp, words and a timestamp. One that is opened after a whole one and not closed was
    cut by the window's end, and is left to the next window. None stands for the window's end.
    """
    phrases: list[tuple[int, int | None, list[int]]] = []
    start: int | None = None
    words: list[int] = []
    for token in tokens:
        if token < first_timestamp:
            words.append(token)
        elif words:
            phrases.append((start or 0, token - first_timestamp, words))
            start, words = None, []
        else:
            start = token - first_timestamp
    if phrases and phrases[-1][1] and (words or start is not None):
        return phrases, phrases[-1][1]
    return [*phrases, (start or 0, None, words)] if words else phrases, None


class SpeechModel:
    """A Whisper model from a file, a folder or a name on the Hub. Any number of threads may use it."""

    def __init__(
        self,
        model: ModelName | ModelFolder,
        *,
        threads: int = 0,
        device: str = "cpu",
        quantize: Quantization = None,
    ) -> None:
        folder = model if isinstance(model, ModelFolder) else ModelFolder(model)
        if not folder.is_whisper:
            raise InvalidArgumentError(f"{folder.name} is not a Whisper model, so it cannot transcribe")
        self.name = folder.name
        """The name or path that it was loaded by."""
        self._tokenizer = Tokenizer(folder)
        self._start, self._end = self._special("startoftranscript"), self._special("endoftext")
        no_timestamps = self._special("notimestamps")
        # Its name differs among the versions.
        self._no_speech = no_timestamps - 1
        settings = generation_settings(folder)
        has_many = folder.config.get("vocab_size", int) != _ENGLISH_VOCABULARY
        between = range(self._start + 1, self._special("translate"))
        self._language_tokens = {self._tokenizer.spelling_of(token)[2:-2]: token for token in between}
        if not settings.get("is_multilingual", bool, has_many):
            self._language_tokens = {}
        self.languages = list(self._language_tokens) or ["en"]
        """The codes of the languages that it knows, such as "en"."""

        defaults = default_options(settings)
        self._first_timestamp = no_timestamps + 1
        latest_start = settings.get("max_initial_timestamp_index", int, 50)
        self._options: dict[str, Any] = {
            "end_tokens": [self._end],
            "suppress_tokens": [*defaults["suppress_tokens"], *range(self._start, self._first_timestamp)],
            "begin_suppress_tokens": defaults["begin_suppress_tokens"],
            "timestamps": tg.TimestampRules(self._first_timestamp, self._end, latest_start),
            "logprobs": 0,
            "raw_logprobs": False,
        }
        features = folder.features()
        self.sample_rate = int(features._metadata()["custom_metadata_map"]["sample_rate"])
        """The rate in Hz to which it converts every sound."""
        self._features = tg.Session(features, threads=threads, device=device)
        self._window = int((features.inputs[0].shape or ())[1] or 0)
        self._samples_in_step = self._window // folder.config.get("max_source_positions", int)
        self.generator = folder.generator(threads, device, quantize)
        """The Generator that runs it."""
        # Half of the decoder's positions are for a prompt.
        self._most_tokens = (self.generator.positions or 448) // 2

    def transcribe(
        self,
        sound: Sound,
        *,
        sample_rate: int | None = None,
        language: str | None = None,
        task: Task = "transcribe",
        prompt: str | None = None,
        temperature: float = 0.0,
    ) -> Transcript:
        """Writes down a sound: a path, bytes, an open file, or an array with its `sample_rate`.

        Without a `language`, that of the first speech is taken. "translate" writes English. A `prompt`
        shows names and spellings. A window whose text is doubtful is tried again at higher temperatures.
        """
        reader = SoundReader(sound, sample_rate, self.sample_rate)
        language = self._checked(language, task)
        segments = list(self._segments(reader, language, task, prompt, temperature, None))
        return Transcript.of(segments, reader.position / self.sample_rate, language)

    def segments(
        self,
        sound: Sound,
        *,
        sample_rate: int | None = None,
        language: str | None = None,
        task: Task = "transcribe",
        prompt: str | None = None,
        temperature: float = 0.0,
        progress: Callable[[float, float], object] | None = None,
    ) -> Iterator[Segment]:
        """Does what `transcribe` does, but gives each phrase as soon as it is found.

        `progress` is called with the seconds of sound that are done, and the seconds in all.
        """
        reader = SoundReader(sound, sample_rate, self.sample_rate)
        return self._segments(reader, self._checked(language, task), task, prompt, temperature, progress)

    def _special(self, name: str) -> int:
        token = self._tokenizer.number_of(f"<|{name}|>")
        if token is None:
            raise InvalidModelError(f"the tokenizer of {self.name} lacks Whisper's token <|{name}|>")
        return token

    def _checked(self, language: str | None, task: str) -> str | None:
        if task not in ("transcribe", "translate"):
            raise InvalidArgumentError(f"task must be 'transcribe' or 'translate', not {task!r}")
        if task == "translate" and not self._language_tokens:
            raise InvalidArgumentError(f"{self.name} knows only English, so it cannot translate")
        if language is None:
            return None if self._language_tokens else "en"
        code = str(language).lower().replace("_", "-").partition("-")[0]
        if code not in self.languages:
            codes = " ".join(sorted(self.languages))
            raise InvalidArgumentError(f"{self.name} has no language {language!r}; its codes are: {codes}")
        return code

    def _segments(
        self,
        reader: SoundReader,
        language: str | None,
        task: Task,
        prompt: str | None,
        temperature: float,
        progress: Callable[[float, float], object] | None,
    ) -> Iterator[Segment]:
        before = []
        if prompt:
            words = self._tokenizer.encode(" " + prompt.strip(), add_special_tokens=False)
            before = [self._special("startofprev"), *words[1 - self._most_tokens :]]
        while len(samples := reader.peek(self._window)):
            loud = np.flatnonzero(np.abs(samples) > _SILENT)
            segments: list[Segment] = []
            if len(loud) == 0:
                used = len(samples)
            elif loud[0] > self.sample_rate:
                # Whisper starts a window's first phrase within a second, even if the speech comes later.
                used = int(loud[0]) - self.sample_rate // 4
            else:
                segments, used = self._read_window(
                    samples, reader.position, language, task, before, temperature
                )
            # Words that Whisper hears in noise do not settle the language.
            if segments and segments[0].no_speech_prob <= _NO_SPEECH:
                language = segments[0].language
            yield from segments
            reader.skip(used)
            if progress is not None:
                progress(reader.position / self.sample_rate, reader.stated_duration)

    def _read_window(
        self,
        samples: Samples,
        offset: int,
        language: str | None,
        task: Task,
        before: list[int],
        temperature: float,
    ) -> tuple[list[Segment], int]:
        """Its phrases, and how many of its samples are done with."""
        inputs = self._features.run({"samples": np.pad(samples, (0, self._window - len(samples)))[None]})
        watched = [self._no_speech, *self._language_tokens.values()]
        with self.generator.submit(
            [self._start], inputs=inputs, max_new_tokens=1, watched_tokens=watched
        ) as request:
            no_speech, *languages = request.result().logprobs[0].watched
        language = language or self.languages[int(np.argmax(languages))]
        prompt = [*before, self._start]
        if self._language_tokens:
            prompt += [self._language_tokens[language], self._special(task)]

        attempts = []
        for heat in [temperature, *(hotter for hotter in _HOTTER if hotter > temperature)]:
            attempts.append(best := self._attempt(prompt, inputs, heat))
            if best.avg_logprob < _DOUBTFUL and math.exp(no_speech) > _NO_SPEECH:
                return [], len(samples)
            if best.avg_logprob >= _DOUBTFUL and best.compression_ratio <= _REPETITIVE:
                break
        else:
            best = max(attempts, key=lambda one: (one.compression_ratio <= _REPETITIVE, one.avg_logprob))

        def sample_at(step: int | None) -> int:
            return len(samples) if step is None else min(step * self._samples_in_step, len(samples))

        phrases, next_start = split_phrases(best.tokens, self._first_timestamp)
        segments = []
        for start, end, words in phrases:
            if (text := self._tokenizer.decode(words)).strip() and sample_at(start) < len(samples):
                times = ((offset + sample_at(step)) / self.sample_rate for step in (start, end))
                scores = (best.avg_logprob, math.exp(no_speech), best.temperature, best.compression_ratio)
                segments.append(Segment(next(times), next(times), text, words, language, *scores))
        return segments, sample_at(next_start)

    def _attempt(self, prompt: list[int], inputs: dict[str, Any], temperature: float) -> _Attempt:
        options: Any = self._options | {"max_new_tokens": self._most_tokens, "temperature": temperature}
        with self.generator.submit(prompt, inputs=inputs, **options) as request:
            result = request.result()
        tokens = [token for token in result.tokens if token != self._end]
        text = self._tokenizer.decode(token for token in tokens if token < self._end).strip().encode()
        mean = sum(step.logprob for step in result.logprobs) / (len(tokens) + 1)
        return _Attempt(tokens, mean, temperature, len(text) / len(zlib.compress(text)))
