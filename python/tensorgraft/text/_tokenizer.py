"""A model's tokenizer, and the text of tokens that come one at a time."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Sequence

from tensorgraft._errors import InvalidArgumentError, InvalidModelError
from tensorgraft.text._extra import library
from tensorgraft.text._files import ModelName
from tensorgraft.text._folder import ModelFolder

# Byte-level BPE spells a printable byte as itself, and the others as the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + i): byte for i, byte in enumerate(_UNPRINTABLE)
}
_BYTE_TOKEN = re.compile("<0x([0-9A-Fa-f]{2})>")

# What clean_up_tokenization_spaces takes the spaces out of.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def unfinished_start(text: str, wholes: Iterable[str]) -> int:
    """Where the longest end of the text starts that could still become one of the wholes."""
    start = len(text)
    for whole in wholes:
        at = text.find(whole[0], max(0, len(text) - len(whole) + 1))
        while 0 <= at < start and not whole.startswith(text[at:]):
            at = text.find(whole[0], at + 1)
        start = min(start, at) if at >= 0 else start
    return start


class Tokenizer:
    """Turns text into a model's token ids and back, for use with a Session or a Generator.

    `model` is a file, a folder or a name on the Hugging Face Hub that has a `tokenizer.json`. No weights are
    read or downloaded. Texts are never padded or cut short.
    """

    def __init__(self, model: ModelName | ModelFolder) -> None:
        folder = model if isinstance(model, ModelFolder) else ModelFolder(model)
        tokenizers, text = library("tokenizers"), folder.text("tokenizer.json")
        self.config = folder.settings("tokenizer_config.json")
        """The settings in the model's tokenizer_config.json."""
        # Before version 1 its errors are plain Exceptions.
        try:
            inner = tokenizers.Tokenizer.from_str(text)
            decoder = inner.decoder.__getstate__() if inner.decoder is not None else b""
            is_bpe = type(inner.model).__name__ == "BPE"
            if hasattr(inner, "compile"):
                inner.padding = inner.truncation = None
                inner = inner.compile()
                self._added = inner.added_tokens
            else:
                inner.no_padding()
                inner.no_truncation()
                self._added = inner.get_added_tokens_decoder()
        except Exception as error:
            raise InvalidModelError(f"tokenizer.json of {folder.name} cannot be read: {error}") from error
        self._inner = inner
        self._is_byte_level, self._has_byte_tokens = b'"ByteLevel"' in decoder, b'"ByteFallback"' in decoder
        # As in transformers, which has found that it corrupts the text of a BPE.
        self.cleans_spaces: bool = self.config.get("clean_up_tokenization_spaces", bool, False) and not is_bpe
        """Whether decoding removes the spaces before punctuation."""

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        """The ids of a text's tokens, by default with the special ones that go around it, such as [CLS]."""
        if not isinstance(text, str):
            raise InvalidArgumentError(f"a text must be a str, not {type(text).__name__}")
        try:
            text.encode()
        except UnicodeError as error:
            raise InvalidArgumentError(f"the text is not valid Unicode: {error}") from error
        return list(self._inner.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of these ids, without the special tokens."""
        stream = TextStream(self)
        return "".join(map(stream.push, tokens)) + stream.finish()

    def number_of(self, spelling: str) -> int | None:
        """The id of the token that is spelled so in the vocabulary, or None if there is none."""
        number: int | None = self._inner.token_to_id(spelling)
        return number

    def spelling_of(self, token: int) -> str:
        """How the vocabulary spells a token. It is empty for the rows with which a model pads that."""
        if not 0 <= token < 2**32:
            raise InvalidArgumentError(f"{token} is not the number of a token")
        return self._inner.id_to_token(token) or ""

    def is_hidden(self, token: int) -> bool:
        """Whether a token adds nothing to a text, as special tokens do."""
        return self._added[token].special if token in self._added else not self.spelling_of(token)

    def bytes_of(self, token: int, previous: int | None) -> bytes:
        """The bytes that a token adds to a text after `previous`. They may be part of a character."""
        spelling = self.spelling_of(token)
        if self.is_hidden(token):
            return spelling.encode()
        if self._is_byte_level:
            is_spelled = token not in self._added and all(character in _BYTES for character in spelling)
            return bytes(_BYTES[character] for character in spelling) if is_spelled else spelling.encode()
        if (byte := self._byte_in(token)) is not None:
            return byte
        # Part of a character is no text to follow, so the token stands in for it.
        before = [] if previous is None else [previous if self._byte_in(previous) is None else token]
        text: str = self._inner.decode([*before, token])
        return text[len(self._inner.decode(before)) :].encode()

    def _byte_in(self, token: int) -> bytes | None:
        match = _BYTE_TOKEN.fullmatch(self.spelling_of(token)) if self._has_byte_tokens else None
        return bytes.fromhex(match[1]) if match else None


class TextStream:
    """Gives text in whole characters, without special tokens. It continues that of the tokens `after`."""

    def __init__(self, tokenizer: Tokenizer, after: Sequence[int] = ()) -> None:
        self._tokenizer = tokenizer
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self.previous = next((token for token in reversed(after) if not tokenizer.is_hidden(token)), None)

    def push(self, token: int) -> str:
        if self._tokenizer.is_hidden(token):
            return ""
        text = self._characters.decode(self._tokenizer.bytes_of(token, self.previous))
        self.previous = token
        if not self._tokenizer.cleans_spaces:
            return text
        text = self._held + text
        for spaced in _SPACED:
            text = text.replace(spaced, spaced.strip())
        start = unfinished_start(text, _SPACED)
        self._held = text[start:]
        return text[:start]

    def finish(self) -> str:
        return self._held + self._characters.decode(b"", final=True)
