"""Sound from a file or an array, as one channel at a model's rate, a piece at a time."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

from tensorgraft._errors import FileError, InvalidArgumentError
from tensorgraft.text._extra import library

Sound = str | os.PathLike[str] | bytes | BinaryIO | npt.NDArray[Any]
Samples = npt.NDArray[np.float32]

_RATES = range(1000, 1_000_001)
_MOST_CHANNELS = 64
_BLOCK = 1 << 16


def _blocks_of_array(array: npt.NDArray[Any]) -> Iterator[Samples]:
    scale = -1 / np.iinfo(array.dtype).min if array.dtype.kind == "i" else 1
    for start in range(0, len(array), _BLOCK):
        block = array[start : start + _BLOCK]
        yield block.reshape(len(block), -1).astype(np.float32) * np.float32(scale)


def _blocks_of_file(file: Any, name: str) -> Iterator[Samples]:
    with file:
        try:
            while len(block := file.read(_BLOCK, dtype="float32", always_2d=True)):
                yield block
        except library("soundfile").SoundFileError as error:
            raise InvalidArgumentError(f"{name} is damaged: {error}") from error


def _open_file(sound: str | os.PathLike[str] | bytes | BinaryIO) -> tuple[Any, str]:
    soundfile = library("soundfile")
    source: Any
    if isinstance(sound, str | os.PathLike):
        name = os.fspath(sound)
        # A descriptor, as soundfile would guess a format from the name, and hide why opening fails.
        try:
            with open(sound, "rb") as opened:
                source = os.dup(opened.fileno()) if opened.seekable() else io.BytesIO(opened.read())
        except OSError as error:
            raise FileError(f"cannot read {name}: {error.strerror}") from error
    elif isinstance(sound, bytes | bytearray) or hasattr(sound, "read"):
        name, source = (
            "the sound",
            io.BytesIO(sound if isinstance(sound, bytes | bytearray) else sound.read()),
        )
    else:
        raise InvalidArgumentError(
            f"a sound must be a path, bytes, a file or an array, not {type(sound).__name__}"
        )
    try:
        return soundfile.SoundFile(source), name
    except soundfile.LibsndfileError as error:
        raise InvalidArgumentError(
            f"{name} cannot be read as WAV, FLAC, MP3, Ogg or AIFF ({error.error_string.rstrip('.')}); "
            "`ffmpeg -i FILE sound.wav` converts other formats"
        ) from error


class SoundReader:
    """It holds little more than one window, however long the sound is."""

    def __init__(self, sound: Sound, given_rate: int | None, rate: int) -> None:
        if isinstance(sound, np.ndarray):
            is_shaped = sound.ndim == 1 or (sound.ndim == 2 and 0 < sound.shape[1] <= _MOST_CHANNELS)
            if not is_shaped or not (sound.dtype.kind == "f" or sound.dtype in (np.int16, np.int32)):
                raise InvalidArgumentError(
                    "a sound must be [samples] or [samples, channels] of floats, int16 or int32, "
                    f"not {sound.dtype}{list(sound.shape)}"
                )
            if given_rate is None:
                raise InvalidArgumentError("an array of samples needs its sample_rate")
            blocks, frames = _blocks_of_array(sound), len(sound)
        elif given_rate is not None:
            raise InvalidArgumentError("sample_rate is only for an array, as a file tells its own")
        else:
            file, name = _open_file(sound)
            blocks, frames, given_rate = _blocks_of_file(file, name), file.frames, file.samplerate
        if given_rate not in _RATES:
            raise InvalidArgumentError(
                f"the sample rate must be from {_RATES[0]} to {_RATES[-1]} Hz, not {given_rate!r}"
            )
        self.stated_duration: float = frames / given_rate
        self.position = 0
        self._pieces = self._converted(blocks, given_rate, rate)
        self._ahead = np.zeros(0, np.float32)

    @staticmethod
    def _converted(blocks: Iterator[Samples], given_rate: int, rate: int) -> Iterator[Samples]:
        resampler = library("soxr").ResampleStream(given_rate, rate, 1) if given_rate != rate else None
        for block in blocks:
            mixed = block.mean(axis=1)
            # Far beyond this, the squares of a spectrum overflow.
            if not (np.abs(mixed) < 1e10).all():
                raise InvalidArgumentError("the sound has samples that are NaN, infinite or huge")
            yield resampler.resample_chunk(mixed) if resampler else mixed
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def peek(self, count: int) -> Samples:
        """The next samples, which are fewer only at the end."""
        while len(self._ahead) < count and (piece := next(self._pieces, None)) is not None:
            self._ahead = np.concatenate([self._ahead, piece])
        return self._ahead[:count]

    def skip(self, count: int) -> None:
        """Passes samples that `peek` has given."""
        self._ahead = self._ahead[count:]
        self.position += count
