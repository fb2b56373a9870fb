"""Streams text from a model that export_decoder.py wrote.

pip install "tokenizers>=1"
python examples/export_decoder.py openai-community/gpt2 gpt2
python examples/stream_text.py gpt2 "The ferry leaves the harbour at dawn"
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

import tensorgraft as tg


def main(command_line: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--draft", type=Path, help="a smaller model's folder; without one, n-grams draft")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--temperature", type=float, default=0)
    arguments = parser.parse_args(command_line)

    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
    generator = tg.Generator(
        arguments.folder / "model.onnx", arguments.draft and arguments.draft / "model.onnx"
    )
    generation = generator.stream(
        [tokenizer.encode(arguments.prompt).ids],
        max_new_tokens=arguments.tokens,
        end_tokens=[token for token, added in tokenizer.added_tokens.items() if added.special],
        temperature=arguments.temperature,
        drafts="model" if arguments.draft else "ngram",
    )
    # A token may end in the middle of a character, which the decoder holds back.
    decoder = tokenizer.decode_stream(skip_special_tokens=True)
    start = time.perf_counter()
    print(arguments.prompt, end="")
    for (tokens,) in generation:
        print(decoder.step(tokens) or "", end="", flush=True)
    progress = generation.progress
    speed = len(progress.tokens[0]) / (time.perf_counter() - start)
    print(f"\n\n{speed:.0f} tokens a second; {progress.acceptance_rate:.0%} of proposals accepted")


if __name__ == "__main__":
    main()
