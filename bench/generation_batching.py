"""Times what a Generator saves by remembering prefixes, and how it batches prompts of different lengths."""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

import tensorgraft as tg


class Timer:
    """Each prompt has fresh tokens, so that only what is meant to be remembered is."""

    def __init__(self, generator: tg.Generator) -> None:
        self.generator = generator
        self.random = np.random.default_rng(0)

    def tokens(self, count: int) -> list[int]:
        return list(map(int, self.random.integers(0, self.generator.vocabulary_size, count)))

    def run(self, prompts: list[list[int]], count: int) -> tuple[float, list[list[int]]]:
        start = time.perf_counter()
        tokens = self.generator.generate(prompts, max_new_tokens=count).tokens
        return time.perf_counter() - start, tokens

    def turns(self, length: int) -> tuple[float, float]:
        """The times to the first token of a long turn, and of a short one after it."""
        prompt = self.tokens(length)
        first, answers = self.run([prompt], 1)
        return first, self.run([prompt + answers[0] + self.tokens(20)], 1)[0]

    def batch(self, count: int) -> tuple[float, float]:
        """The times for a long prompt and seven short ones, together and one after another."""
        lengths = [512] + [16] * 7
        together, _ = self.run([self.tokens(length) for length in lengths], count)
        return together, sum(self.run([self.tokens(length)], count)[0] for length in lengths)


def report(title: str, pairs: list[tuple[float, float]]) -> None:
    first, second = (1000 * statistics.median(times) for times in zip(*pairs))
    print(f"{title:<52}{first:7.0f} ms {second:7.0f} ms {statistics.median(a / b for a, b in pairs):7.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a decoder's ONNX file")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--length", type=int, default=1500, help="of the first turn")
    arguments = parser.parse_args()
    timer = Timer(tg.Generator(arguments.model, threads=arguments.threads, device=arguments.device))
    timer.run([timer.tokens(16)], 2)
    rounds = range(arguments.rounds)
    report(
        f"A turn of {arguments.length} tokens, and 20 more", [timer.turns(arguments.length) for _ in rounds]
    )
    for count in (1, 16):
        report(f"512 + 7 x 16 together and apart, {count} new each", [timer.batch(count) for _ in rounds])


if __name__ == "__main__":
    main()
