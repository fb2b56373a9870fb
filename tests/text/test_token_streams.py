"""Text from one token at a time is what the tokenizers library gives for all of them at once."""

import json

import numpy as np
import pytest
import tokenizers
from scripted_models import byte_tokenizer, tokenizer_json, write_json

from tensorgraft.text import Tokenizer
from tensorgraft.text._tokenizer import TextStream

WORDS = ["<unk>", "▁", "▁the", "sea", "▁.", ".", "'", "s", "n't", "é", "▁世", ","]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
LLAMA_DECODERS = [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
]
FILES = {
    "bytes": byte_tokenizer(["<s>"]),
    "byte_fallback": tokenizer_json(
        {
            "type": "BPE",
            "vocab": {word: i for i, word in enumerate(WORDS + BYTES)},
            "merges": [],
            "byte_fallback": True,
        },
        ["<s>"],
        len(WORDS + BYTES),
        decoder={"type": "Sequence", "decoders": LLAMA_DECODERS},
    ),
    "unigram": tokenizer_json(
        {"type": "Unigram", "unk_id": 0, "vocab": [[word, -1.0] for word in WORDS]},
        ["<s>"],
        len(WORDS),
        pre_tokenizer=METASPACE,
        decoder=METASPACE,
    ),
}


def both_tokenizers(folder, kind):
    (folder / "tokenizer.json").write_text(FILES[kind])
    peer = tokenizers.Tokenizer.from_str(FILES[kind])
    return Tokenizer(folder), peer.compile() if hasattr(peer, "compile") else peer


@pytest.mark.parametrize("kind", FILES)
def test_random_tokens(kind, tmp_path):
    ours, peer = both_tokenizers(tmp_path, kind)
    special = json.loads(FILES[kind])["added_tokens"][0]["id"]
    groups = [[token] for token in range(256 if kind == "bytes" else len(WORDS))] + [[special]]
    if kind != "unigram":
        groups += [[special - 256 + byte for byte in character.encode()] for character in "ü界🙂\n"]
    random = np.random.default_rng(0)
    for _ in range(300):
        tokens = [token for i in random.integers(len(groups), size=6) for token in groups[i]]
        assert ours.decode(tokens) == peer.decode(tokens), tokens


@pytest.mark.parametrize("kind", ["byte_fallback", "unigram"])
def test_a_continuation_keeps_its_space(kind, tmp_path):
    ours, _ = both_tokenizers(tmp_path, kind)
    the = WORDS.index("▁the")
    assert (TextStream(ours).push(the), TextStream(ours, [WORDS.index("sea")]).push(the)) == ("the", " the")


def test_characters_come_whole(tmp_path):
    stream = TextStream(both_tokenizers(tmp_path, "bytes")[0])
    assert [stream.push(token) for token in [*"é🙂".encode(), 256, 999]] == [
        "",
        "é",
        "",
        "",
        "",
        "🙂",
        "",
        "",
    ]


def test_spaces_are_cleaned_up_if_asked(tmp_path):
    write_json(tmp_path, tokenizer_config={"clean_up_tokenization_spaces": True})
    ours, _ = both_tokenizers(tmp_path, "unigram")
    words = ["sea", "▁", "'", "s", "▁the", "▁", ",", "▁the", "▁.", "▁"]
    assert ours.decode(WORDS.index(word) for word in words) == "sea's the, the. "
