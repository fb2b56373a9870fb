"""Text generation by TensorGraft and by onnxruntime-genai behind one interface, each in its own process."""

from __future__ import annotations

import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from engines import EngineError, import_tensorgraft, peak_bytes

Prompts = list[list[int]]
Stream = Callable[[Prompts, int], Iterator[list[int]]]
"""Gives each prompt's next greedy token, so many times. It works only while it is advanced."""


def load_tensorgraft(folder: Path, threads: int) -> Stream:
    import_tensorgraft("tuned")
    import tensorgraft as tg

    generator = tg.Generator(folder / "model.onnx", threads=threads)

    def stream(prompts: Prompts, count: int) -> Iterator[list[int]]:
        waiting: Prompts = [[] for _ in prompts]
        for step in generator.stream(prompts, max_new_tokens=count, drafts=None):
            for row, tokens in zip(waiting, step):
                row.extend(tokens)
            while all(waiting):
                yield [row.pop(0) for row in waiting]

    return stream


def load_genai(folder: Path, threads: int) -> Stream:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)

    def stream(prompts: Prompts, count: int) -> Iterator[list[int]]:
        # It sets aside a cache of max_length at once, so it is told no more than it needs.
        length = len(prompts[0]) + count
        parameters = genai.GeneratorParams(model)
        parameters.set_search_options(
            max_length=length, min_length=length, batch_size=len(prompts), do_sample=False
        )
        generator = genai.Generator(model, parameters)
        generator.append_tokens(np.array(prompts, np.int32))
        for _ in range(count):
            generator.generate_next_token()
            yield generator.get_next_tokens().tolist()

    return stream


LOADERS = {"tensorgraft": load_tensorgraft, "onnxruntime-genai": load_genai}


class Generation:
    """What an engine's process does when asked."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._steps: Iterator[list[int]] = iter(())

    def continuation(self, prompt: list[int], count: int) -> list[int]:
        return [tokens[0] for tokens in self._stream([prompt], count)]

    def start(self, prompts: Prompts, count: int) -> float:
        """The seconds until each prompt has the first of its `count` new tokens."""
        self._steps = self._stream(prompts, count)
        return self.advance(1)

    def advance(self, steps: int) -> float:
        """The seconds that so many more steps take."""
        start = time.perf_counter()
        for _ in range(steps):
            next(self._steps)
        return time.perf_counter() - start

    def peak_mb(self) -> float:
        return peak_bytes() / 1e6


def serve(pipe: Connection, engine: str, folder: Path, threads: int) -> None:
    try:
        generation = Generation(LOADERS[engine](folder, threads))
        while True:
            method, arguments = pipe.recv()
            pipe.send(method(generation, *arguments))
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:
        pipe.send(EngineError(f"{engine}: {error}"))


class GenerationWorker:
    def __init__(self, engine: str, folder: Path, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, engine, folder, threads), daemon=True).start()
        theirs.close()

    def call(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Runs a method of `Generation` in the engine's process."""
        self._pipe.send((method, arguments))
        if isinstance(reply := self._pipe.recv(), EngineError):
            raise reply
        return reply
