"""What was said, and when."""

from __future__ import annotations

import html
from dataclasses import dataclass


@dataclass(frozen=True)
class Segment:
    """A phrase, with its times in seconds. Its text starts with a space where the language has one.

    The last four fields describe the window of up to 30 seconds that it was found in.
    """

    start: float
    """When it starts, in seconds."""
    end: float
    """When it ends, in seconds."""
    text: str
    """What was said."""
    tokens: list[int]
    """The ids of its tokens."""
    language: str
    """The code of its language, such as "en"."""
    avg_logprob: float
    """The mean log-probability of the window's tokens."""
    no_speech_prob: float
    """How likely Whisper thinks it is that the window has no speech."""
    temperature: float
    """The temperature of the attempt that was kept."""
    compression_ratio: float
    """How well the window's text compresses. It is high if the text repeats itself."""


def clock_time(seconds: float, point: str = ".") -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


@dataclass(frozen=True)
class Transcript:
    """All that was said in a sound."""

    text: str
    """The whole text."""
    language: str
    """A code such as "en". It is empty if none was given and no speech was found."""
    duration: float
    """The length of the sound in seconds."""
    segments: list[Segment]
    """The phrases, with their times."""

    @classmethod
    def of(cls, segments: list[Segment], duration: float, language: str | None = None) -> Transcript:
        """Joins phrases, such as those from `SpeechModel.segments`, into a Transcript."""
        text = "".join(segment.text for segment in segments).strip()
        return cls(text, segments[-1].language if segments else language or "", duration, segments)

    def srt(self) -> str:
        """The text as SubRip subtitles."""
        cues = (
            f"{i}\n{_times(segment, ',')}\n{_line(segment).replace('-->', '->')}\n\n"
            for i, segment in enumerate(self.segments, 1)
        )
        return "".join(cues)

    def vtt(self) -> str:
        """The text as WebVTT subtitles."""
        cues = (
            f"{_times(segment, '.')}\n{html.escape(_line(segment), quote=False)}\n\n"
            for segment in self.segments
        )
        return "WEBVTT\n\n" + "".join(cues)


def _times(segment: Segment, point: str) -> str:
    return f"{clock_time(segment.start, point)} --> {clock_time(segment.end, point)}"


def _line(segment: Segment) -> str:
    return " ".join(segment.text.split())
