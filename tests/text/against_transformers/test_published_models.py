"""Published models give the text that transformers gives in float32. `make test-transformers` runs these."""

import re
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers

from tensorgraft import text

QUESTIONS = [
    "Why is the sea salty?",
    "Write a Python function that adds  12345 and 678.\n\tKeep it short.",
    "Répète : 你好 🙂 naïve",
]
STORY = (
    "The morning train was late again, so we walked along the river to the old market. "
    "My brother bought some apples and a loaf of bread. After lunch it started to rain. "
    "We went into the library and read about the history of the city. "
    "Many years ago there was a great fire, and half of the houses were lost. "
    "The people built them again with stone from the mountains. "
    "In the evening we had dinner with our friends, and talked about the next summer. "
    "They want to travel to the south and see the ocean. "
    "We would rather stay at home and work in the garden. "
    "It was nearly midnight when we said good night."
)


def peer_of(kind, name):
    return kind.from_pretrained(name, dtype=torch.float32), transformers.AutoTokenizer.from_pretrained(name)


def test_chat():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    ours, (peer, _) = text.load(name), peer_of(transformers.AutoModelForCausalLM, name)
    # AutoTokenizer would replace the pre-tokenizer of tokenizer.json, which splits digits off first.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name)
    messages = []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = peer.generate(**inputs, max_new_tokens=24)[0, inputs["input_ids"].shape[1] :]
        reply = ours.chat(messages, max_new_tokens=24)
        assert reply.prompt_tokens == inputs["input_ids"][0].tolist()
        assert reply.read() == tokenizer.decode(tokens, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": reply.text})


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small", "google/flan-t5-small"])
def test_completion(name):
    has_encoder = "t5" in name
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    ours, (peer, tokenizer) = text.load(name), peer_of(kind, name)
    for prompt in ["translate English to German: The house isn't big, is it?", "summarize: " + STORY]:
        inputs = tokenizer(prompt, return_tensors="pt")
        tokens = peer.generate(**inputs, max_new_tokens=24)[
            0, 0 if has_encoder else inputs["input_ids"].shape[1] :
        ]
        assert ours.complete(prompt, max_new_tokens=24).read() == tokenizer.decode(
            tokens, skip_special_tokens=True
        )


@pytest.fixture(scope="module")
def whisper():
    return text.load("openai/whisper-tiny")


def spoken(words, voice, folder):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", folder / "speech.wav", words], check=True)
    return folder / "speech.wav"


@pytest.mark.parametrize(
    ("words", "voice", "task"),
    [
        (STORY[:165], "en-us", "transcribe"),
        ("Buenos días. Hoy vamos a hablar de la historia de nuestra ciudad.", "es", "transcribe"),
        ("Buenos días. Hoy vamos a hablar de la historia de nuestra ciudad.", "es", "translate"),
    ],
)
def test_one_window(whisper, words, voice, task, tmp_path):
    sound = spoken(words, voice, tmp_path)
    peer, tokenizer = peer_of(transformers.AutoModelForSpeechSeq2Seq, whisper.name)
    samples = soxr.resample(*soundfile.read(sound, dtype="float32"), 16000)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(whisper.name)(
        samples, sampling_rate=16000, return_tensors="pt"
    )
    expected = peer.generate(**inputs, task=task, return_timestamps=True, return_segments=True)["segments"][0]

    transcript = whisper.transcribe(sound, task=task)
    assert f"<|{transcript.language}|>" == tokenizer.decode(peer.detect_language(inputs["input_features"]))
    assert transcript.language == voice[:2]
    words = [tokenizer.decode(segment["tokens"], skip_special_tokens=True) for segment in expected]
    assert [segment.text for segment in transcript.segments] == words
    times = np.minimum([(float(s["start"]), float(s["end"])) for s in expected], transcript.duration)
    np.testing.assert_allclose([(s.start, s.end) for s in transcript.segments], times, atol=1e-6)


def test_several_windows(whisper, tmp_path):
    transcript = whisper.transcribe(spoken(f"{STORY} {STORY}", "en-us", tmp_path))
    said, heard = (re.findall("[a-z]+", words.lower()) for words in (STORY * 2, transcript.text))
    # The edit distance in words, a row at a time. The smallest Whisper mishears a synthetic voice at times.
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        previous, row = row, [i]
        for j, other in enumerate(heard):
            row.append(min(previous[j] + (word != other), previous[j + 1] + 1, row[j] + 1))
    assert row[-1] < 0.15 * len(said)
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times)
    assert 60 < transcript.duration - 2 < times[-1] <= transcript.duration
