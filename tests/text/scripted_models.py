"""Folders of models whose weights make them say a given thing: each token is followed by its successor."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import tensorgraft as tg
from models.tiny_models import CONFIGS, weights_of, write_folder
from programs import launch

# No byte occurs twice, and the characters have one to four bytes.
ANSWER = "Café 世🙂!ok"
START, END, VOCABULARY = 256, 257, 260
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
    {% if message.role == 'tool' %}{{ raise_exception('No tools here') }}{% endif %}
[{{ message.role }}]{{ message.content }}
{% endfor %}
{% if add_generation_prompt %}>{% endif %}"""


def byte_spellings():
    """As in GPT-2's encoder: the bytes that are not printable in Latin-1 move to 256 and up."""
    moved = iter(range(256, 512))
    return [chr(b if chr(b).isprintable() and b != 32 else next(moved)) for b in range(256)]


def tokenizer_json(model, specials, first_special, **parts):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    added = [{"id": i, "content": token} | flags for i, token in enumerate(specials, first_special)]
    return json.dumps({"version": "1.0", "added_tokens": added, "model": model} | parts)


def byte_tokenizer(specials, **parts):
    """A token for each byte, and then the special ones."""
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    model = {
        "type": "BPE",
        "vocab": {spelling: i for i, spelling in enumerate(byte_spellings())},
        "merges": [],
    }
    return tokenizer_json(model, specials, 256, pre_tokenizer=level, decoder=level, **parts)


def scripted_weights(name, table, head, vocabulary, first, successors):
    """The layers add nothing, so the output layer sees the last token. One not given leads to `first`."""
    weights = {
        key: np.full_like(array, array.ndim == 1 and key.endswith("weight"))
        for key, array in weights_of(name).items()
    }
    width = weights[table].shape[1]
    slots = np.zeros(vocabulary, int)
    slots[list(successors)] = 1 + np.arange(len(successors))
    weights[table] = np.eye(width)[slots]
    weights[head] = np.zeros((vocabulary, width))
    for slot, successor in enumerate([first, *successors.values()]):
        weights[head][successor, slot] = 2
    return weights


def write_json(folder, **files):
    for name, values in files.items():
        (folder / f"{name}.json").write_text(json.dumps(values, indent=2))
    return folder


def chat_folder(folder, answer=ANSWER, **generation):
    tokens = [*answer.encode(), END]
    table, head = "model.embed_tokens.weight", "lm_head.weight"
    weights = scripted_weights("llama", table, head, VOCABULARY, tokens[0], dict(pairwise(tokens)))
    sizes = {"vocab_size": VOCABULARY, "max_position_embeddings": 200, "rms_norm_eps": 1e-9}
    write_folder(folder, CONFIGS["llama"] | sizes, weights)
    cut = {"max_length": 4, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    (folder / "tokenizer.json").write_text(byte_tokenizer(["<s>", "</s>"], truncation=cut))
    return write_json(
        folder,
        tokenizer_config={"chat_template": TEMPLATE, "bos_token": {"content": "<s>"}, "eos_token": "</s>"},
        generation_config={"eos_token_id": END, "bos_token_id": START} | generation,
    )


WHISPER_NAMES = (
    "endoftext startoftranscript en de translate transcribe startoflm startofprev nospeech notimestamps"
)
WHISPER = {name: 256 + i for i, name in enumerate(WHISPER_NAMES.split())}
FIRST_TIMESTAMP = 266


def whisper_folder(folder):
    """In each window of a second it hears German: "<" from 0.1 to 0.5 s, then a phrase without an end."""
    said = [
        FIRST_TIMESTAMP + 5,
        ord("<"),
        FIRST_TIMESTAMP + 25,
        FIRST_TIMESTAMP + 26,
        ord("b"),
        WHISPER["endoftext"],
    ]
    successors = dict(pairwise(said)) | {WHISPER["startoftranscript"]: WHISPER["de"]}
    vocabulary = FIRST_TIMESTAMP + 51
    table = "model.decoder.embed_tokens.weight"
    weights = scripted_weights("whisper", table, "proj_out.weight", vocabulary, said[0], successors)
    weights["model.encoder.embed_positions.weight"] = np.zeros((50, 32))
    write_folder(folder, CONFIGS["whisper"] | {"vocab_size": vocabulary, "max_source_positions": 50}, weights)
    (folder / "tokenizer.json").write_text(byte_tokenizer([f"<|{name}|>" for name in WHISPER]))
    return write_json(
        folder, preprocessor_config={"chunk_length": 1}, generation_config={"is_multilingual": True}
    )


def python_command(*arguments, variables=(), **options):
    """What the installed command does."""
    environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])} | dict(variables)
    return launch("-m", "tensorgraft", *arguments, program=sys.executable, env=environment, **options)
