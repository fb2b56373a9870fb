"""Writes down the speech in a sound file of any length, with Whisper. The text comes a phrase to a line."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import sys

from tensorgraft import text
from tensorgraft._commands._arguments import add_model_arguments, model_options
from tensorgraft._commands._terminal import prepare_output, status_line, write
from tensorgraft._errors import FileError
from tensorgraft.text._transcript import clock_time

EXAMPLES = [
    "transcribe openai/whisper-small talk.mp3",
    "transcribe openai/whisper-small film.wav --language de --format srt > film.srt",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("sound", metavar="SOUND", help="WAV, FLAC, MP3, Ogg or AIFF; - reads standard input")
    parser.add_argument("--language", metavar="CODE", help="such as en or de (default: detect it)")
    parser.add_argument("--translate", action="store_true", help="write English, whatever is spoken")
    parser.add_argument("--prompt", metavar="TEXT", help="names and spellings to expect")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--format", choices=["text", "timestamps", "srt", "vtt", "json"], default="text")
    for name, meaning in (
        ("timestamps", "start each line with its times"),
        ("json", "write all that is known"),
    ):
        form.add_argument(f"--{name}", action="store_const", dest="format", const=name, help=meaning)


def run(arguments: argparse.Namespace) -> int:
    if arguments.sound != "-" and not os.path.exists(arguments.sound):
        raise FileError(f"{arguments.sound} does not exist")
    segments, duration = [], 0.0
    with status_line() as show:

        def progress(done: float, total: float) -> None:
            nonlocal duration
            duration = done
            show(f"transcribed {done:.0f} of {total:.0f} s")

        show("loading the model")
        model = text.SpeechModel(arguments.model, **model_options(arguments))
        prepare_output()
        show("transcribing")
        for segment in model.segments(
            sys.stdin.buffer if arguments.sound == "-" else arguments.sound,
            language=arguments.language,
            task="translate" if arguments.translate else "transcribe",
            prompt=arguments.prompt,
            progress=progress,
        ):
            segments.append(segment)
            if arguments.format in ("text", "timestamps"):
                show("")
                times = f"[{clock_time(segment.start)} --> {clock_time(segment.end)}] "
                write(f"{times if arguments.format == 'timestamps' else ''}{segment.text.strip()}\n")
    transcript = text.Transcript.of(segments, duration, arguments.language)
    if arguments.format == "json":
        write(json.dumps(dataclasses.asdict(transcript), indent=2) + "\n")
    elif arguments.format in ("srt", "vtt"):
        write(transcript.srt() if arguments.format == "srt" else transcript.vtt())
    return 0
