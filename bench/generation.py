"""Times text generation beside a loop over ONNX Runtime, on folders that examples/export_decoder.py wrote."""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer

import tensorgraft as tg
from generation_prompts import ORDINARY, QUOTING

Method = Callable[[list[int]], tuple[list[int], int, int]]


def onnxruntime_session(path: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its workers spin during a run, and would go on to take time from the method that is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def greedy_loop(session: Any, count: int, prompt: list[int]) -> tuple[list[int], int, int]:
    """The usual loop: each run's `present` outputs are the next one's `past_key_values`."""
    pasts = [value for value in session.get_inputs() if value.name.startswith("past_key_values")]
    outputs = ["logits", *(past.name.replace("past_key_values", "present") for past in pasts)]
    cache = [np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32) for past in pasts]
    text, seen = list(prompt), 0
    for _ in range(count):
        feeds = {
            "input_ids": np.array([text[seen:]]),
            "attention_mask": np.ones((1, len(text)), np.int64),
            "position_ids": np.arange(seen, len(text))[None],
        }
        logits, *cache = session.run(outputs, feeds | {past.name: array for past, array in zip(pasts, cache)})
        seen = len(text)
        text.append(int(logits[0, -1].argmax()))
    return text[len(prompt) :], 0, 0


def generate(
    generator: tg.Generator, count: int, drafts: Literal["model", "ngram"] | None, prompt: list[int]
) -> tuple[list[int], int, int]:
    progress = generator.generate([prompt], max_new_tokens=count, drafts=drafts)
    return progress.tokens[0], progress.proposed, progress.accepted


def report(title: str, methods: dict[str, Method], prompts: list[list[int]]) -> None:
    """The methods take turns on each prompt, so that a change in the machine's speed meets them all."""
    totals: dict[str, Any] = {name: np.zeros(4) for name in methods}
    for prompt in prompts:
        texts = []
        for name, method in methods.items():
            start = time.perf_counter()
            tokens, proposed, accepted = method(prompt)
            totals[name] += (time.perf_counter() - start, len(tokens), proposed, accepted)
            texts.append(tokens)
        if any(text != texts[0] for text in texts):
            raise SystemExit(f"the methods disagree on the prompt {prompt}")
    print(f"{title:<18}{'tokens/s':>10}{'to plain':>10}{'accepted':>14}")
    for name, (seconds, count, proposals, successes) in totals.items():
        rate = f"{successes:.0f} of {proposals:.0f}" if proposals else ""
        print(f"  {name:<16}{count / seconds:>10.1f}{totals['plain'][0] / seconds:>10.2f}{rate:>14}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("--draft", type=Path)
    parser.add_argument("--tokens", type=int, default=56)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prompts", choices=["quoting", "ordinary"], help="default: both")
    parser.add_argument("--only", type=int, nargs="+", default=range(len(QUOTING)), help="prompts by number")
    arguments = parser.parse_args()
    model, count = arguments.target / "model.onnx", arguments.tokens
    # Each method gets the same prompts, so none may find them in the cache.
    generator = tg.Generator(
        model, arguments.draft and arguments.draft / "model.onnx", threads=arguments.threads, cache_bytes=0
    )
    session = onnxruntime_session(model, arguments.threads)
    methods: dict[str, Method] = {
        "ONNX Runtime": partial(greedy_loop, session, count),
        "plain": partial(generate, generator, count, None),
        "n-grams": partial(generate, generator, count, "ngram"),
    }
    if arguments.draft:
        methods["draft model"] = partial(generate, generator, count, "model")
    tokenizer = Tokenizer.from_file(str(arguments.target / "tokenizer.json")).compile()
    # A Generator tries out each model on first use.
    generator.generate([[0]], max_new_tokens=3, back_off=False)
    greedy_loop(session, 2, [0])
    for title, texts in (("quoting", QUOTING), ("ordinary", ORDINARY)):
        if arguments.prompts in (None, title):
            report(title, methods, [tokenizer.encode(texts[i]).ids for i in arguments.only])


if __name__ == "__main__":
    main()
