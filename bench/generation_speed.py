#!/usr/bin/env python3
"""Time greedy generation beside onnxruntime-genai, on a folder that its model builder wrote.

A ratio above 1 means that TensorGraft is faster. Exits with 1 if the two do not agree on the tokens.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines import EngineError
from generation_engines import LOADERS, Generation, GenerationWorker
from measure import OURS, PAUSE_SECONDS

PEER = "onnxruntime-genai"
# Both engines round to 8 bits, so a last-bit difference may change the choice between two close tokens.
LEAST_AGREEMENT = 0.8
CHECKED_TOKENS = 24


@dataclass
class Case:
    title: str
    rows: int
    prompt_tokens: int
    steps: int
    """That are timed in each round, which goes on from the last. With none, the prompt is timed."""


CASES = {
    "prompt": Case("prompt of 512", 1, 512, 0),
    "decoding": Case("decoding after 128", 1, 128, 32),
    "long": Case("decoding after 1,500", 1, 1500, 16),
    "batch": Case("batch of 8 after 128", 8, 128, 12),
}


@dataclass
class Result:
    case: str
    tokens_per_second: dict[str, float]
    ratio: float
    """The peer's time over ours: the median over the rounds."""


def agreement(workers: dict[str, GenerationWorker]) -> float:
    """The share of the peer's tokens that we choose too, given those before."""
    prompt = list(range(1000, 1008))
    tokens = workers[PEER].call(Generation.continuation, prompt, CHECKED_TOKENS)
    ours = [
        workers[OURS].call(Generation.continuation, prompt + tokens[:i], 1)[0] for i in range(len(tokens))
    ]
    return statistics.fmean(a == b for a, b in zip(ours, tokens))


def measure(
    workers: dict[str, GenerationWorker], case: Case, rounds: int, vocabulary: int, rng: np.random.Generator
) -> Result:
    seconds: dict[str, list[float]] = {engine: [] for engine in workers}
    # The first round is not counted: it binds the model, and touches new memory.
    for number in range(rounds + 1):
        # Fresh tokens, so that no engine finds a prompt in its cache. The lowest ids are special ones.
        prompts = rng.integers(100, vocabulary // 2, (case.rows, case.prompt_tokens)).tolist()
        for engine, worker in workers.items():
            time.sleep(PAUSE_SECONDS)
            if case.steps == 0 or number == 0:
                taken = worker.call(Generation.start, prompts, 1 + (rounds + 1) * case.steps)
            if case.steps > 0:
                taken = worker.call(Generation.advance, case.steps)
            if number > 0:
                seconds[engine].append(taken)
    tokens = case.rows * (case.steps or case.prompt_tokens)
    return Result(
        case.title,
        {engine: tokens / statistics.median(times) for engine, times in seconds.items()},
        statistics.median(theirs / ours for theirs, ours in zip(seconds[PEER], seconds[OURS])),
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with model.onnx and genai_config.json")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if not (arguments.folder / "genai_config.json").exists():
        parser.error(f"{arguments.folder} has no genai_config.json; `make bench-generation` writes a model")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    config = json.loads((arguments.folder / "genai_config.json").read_bytes())
    workers = {engine: GenerationWorker(engine, arguments.folder, arguments.threads) for engine in LOADERS}
    agreed = agreement(workers)
    if agreed < LEAST_AGREEMENT:
        raise EngineError(f"only {agreed:.0%} of the greedy tokens are those of {PEER}")

    def show(title: str, figures: dict[str, float], ratio: float) -> None:
        if not arguments.json:
            print(f"{title:32}{figures[OURS]:12.0f}{figures[PEER]:19.0f}{ratio:7.2f}", flush=True)

    if not arguments.json:
        print(f"{arguments.folder.name}. Threads: {arguments.threads}. Same tokens: {agreed:.0%}.\n")
        print(f"{'':32}{OURS:>12}{PEER:>19}{'ratio':>7}")
    rng = np.random.default_rng(0)
    results = []
    for name in arguments.cases:
        results.append(measure(workers, CASES[name], arguments.rounds, config["model"]["vocab_size"], rng))
        show(f"{results[-1].case}, tokens/s", results[-1].tokens_per_second, results[-1].ratio)
    peaks = {engine: worker.call(Generation.peak_mb) for engine, worker in workers.items()}
    show("peak memory, MB", peaks, peaks[PEER] / peaks[OURS])
    if arguments.json:
        cases = [dataclasses.asdict(result) for result in results]
        print(json.dumps({"agreement": agreed, "cases": cases, "peak_mb": peaks}, indent=2))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(str(error))
