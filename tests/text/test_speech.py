"""Reading sound, and Whisper's walk from window to window. against_transformers has real speech."""

import io

import numpy as np
import pytest
import soundfile
from scripted_models import chat_folder, whisper_folder

import tensorgraft as tg
from tensorgraft import text
from tensorgraft.text._sound import SoundReader
from tensorgraft.text._speech import split_phrases


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return text.load(whisper_folder(tmp_path_factory.mktemp("whisper")))


def tone(seconds, rate, hertz=440):
    return 0.25 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def encoded(samples, rate, form="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=form)
    return file.getvalue()


@pytest.mark.parametrize(("rate", "form"), [(8000, "WAV"), (16000, "AIFF"), (44100, "FLAC"), (96000, "WAV")])
def test_any_rate_becomes_the_models(rate, form, tmp_path):
    # One channel also has a tone that 16 kHz cannot hold, which must go and not fold down.
    high = tone(5, rate, 12000) if rate > 24000 else 0
    (tmp_path / "sound.raw").write_bytes(
        encoded(np.stack([2 * tone(5, rate), 0 * tone(5, rate) + high], 1), rate, form)
    )
    reader = SoundReader(tmp_path / "sound.raw", None, 16000)
    first = reader.peek(30000)[:20000]
    reader.skip(20000)
    samples = np.concatenate([first, reader.peek(10**6)])
    assert len(samples) == 80000
    np.testing.assert_allclose(samples[500:-500], tone(5, 16000)[500:-500], atol=1e-3)


def test_integer_samples_are_scaled():
    assert SoundReader(np.int16([16384, -32768]), 16000, 16000).peek(5).tolist() == [0.5, -1]


@pytest.mark.parametrize(
    ("tokens", "phrases", "next_start"),
    [
        ([100, 1, 2, 107], [(0, 7, [1, 2])], None),
        ([100, 1, 107, 107, 2, 109], [(0, 7, [1]), (7, 9, [2])], None),
        ([100, 1, 107, 108], [(0, 7, [1])], 7),
        ([100, 1, 107, 108, 2], [(0, 7, [1])], 7),
        ([103, 1, 2], [(3, None, [1, 2])], None),
        ([100], [], None),
    ],
)
def test_phrases(tokens, phrases, next_start):
    assert split_phrases(tokens, 100) == (phrases, next_start)


def test_each_window_starts_where_the_last_phrase_ended(model):
    transcript = model.transcribe(encoded(tone(1.3, 22050), 22050))
    assert [(s.start, s.end) for s in transcript.segments] == [(0.1, 0.5), (0.6, 1.0), (1.1, 1.3)]
    assert (transcript.text, transcript.language, transcript.duration) == ("<<<", "de", 1.3)
    assert transcript.srt().startswith("1\n00:00:00,100 --> 00:00:00,500\n<\n\n2\n")
    assert transcript.vtt().startswith("WEBVTT\n\n00:00:00.100 --> 00:00:00.500\n&lt;\n\n")


def test_silence_has_no_words(model):
    sound = np.concatenate([np.zeros(32000), tone(0.5, 16000)])
    transcript = model.transcribe(sound, sample_rate=16000, language="en-GB", prompt="Names " * 20)
    assert [(s.start, s.end, s.language) for s in transcript.segments] == [(2.1, 2.5, "en")]
    assert model.transcribe(np.zeros(0), sample_rate=8000) == text.Transcript("", "", 0, [])


@pytest.mark.parametrize(
    ("sound", "options", "message"),
    [
        (b"just some words", {}, "cannot be read as WAV"),
        (b"", {}, "cannot be read as WAV"),
        (tone(1, 8000), {}, "needs its sample_rate"),
        (tone(1, 8000), {"sample_rate": 0}, "sample rate must be"),
        (np.zeros((2, 8000)), {"sample_rate": 8000}, r"\[samples, channels\]"),
        (np.full(10, np.nan), {"sample_rate": 8000}, "NaN"),
        (np.zeros(10), {"sample_rate": 8000, "language": "Klingon"}, "its codes are: de en"),
        (np.zeros(10), {"sample_rate": 8000, "task": "sing"}, "task must be"),
        (5, {}, "not int"),
    ],
    ids=range(9),
)
def test_bad_requests(model, sound, options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        model.transcribe(sound, **options)


def test_the_other_kind_of_model(tmp_path):
    with pytest.raises(tg.InvalidArgumentError, match="cannot transcribe"):
        text.SpeechModel(chat_folder(tmp_path / "chat"))
    with pytest.raises(tg.InvalidArgumentError, match="is a speech model"):
        text.LanguageModel(whisper_folder(tmp_path / "whisper"))
