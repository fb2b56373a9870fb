"""Streams text from a model that export_decoder.py wrote.

pip install tokenizers
python examples/export_decoder.py openai-community/gpt2 gpt2
python examples/stream_text.py gpt2 "The ferry leaves the harbour at dawn"
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

import tensorgraft as tg


def pieces(tokenizer: Any, prompt: list[int], steps: Iterable[list[int]]) -> Iterator[str]:
    """The text of each step's tokens. They are decoded after the ones before, which decide on spaces."""
    shown, waiting = list(prompt), []
    for tokens in steps:
        waiting += tokens
        before, text = (tokenizer.decode(ids, skip_special_tokens=True) for ids in (shown, shown + waiting))
        # A token may end in the middle of a character, which is held back until it is whole.
        if len(text) > len(before) and not text.endswith("\N{REPLACEMENT CHARACTER}"):
            yield text[len(before) :]
            shown, waiting = waiting, []
    if waiting:
        yield text[len(before) :]


def main(command_line: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--draft", type=Path, help="a smaller model's folder; without one, n-grams draft")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--temperature", type=float, default=0)
    arguments = parser.parse_args(command_line)

    tokenizer: Any = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
        tokenizer = tokenizer.compile()
        added_tokens = tokenizer.added_tokens
    else:
        added_tokens = tokenizer.get_added_tokens_decoder()
    prompt = tokenizer.encode(arguments.prompt).ids
    generator = tg.Generator(
        arguments.folder / "model.onnx", arguments.draft and arguments.draft / "model.onnx"
    )
    generation = generator.stream(
        [prompt],
        max_new_tokens=arguments.tokens,
        end_tokens=[token for token, added in added_tokens.items() if added.special],
        temperature=arguments.temperature,
        drafts="model" if arguments.draft else "ngram",
    )
    start = time.perf_counter()
    print(arguments.prompt, end="")
    for piece in pieces(tokenizer, prompt, (tokens for (tokens,) in generation)):
        print(piece, end="", flush=True)
    progress = generation.progress
    speed = len(progress.tokens[0]) / (time.perf_counter() - start)
    print(f"\n\n{speed:.0f} tokens a second; {progress.acceptance_rate:.0%} of proposals accepted")


if __name__ == "__main__":
    main()
