#!/usr/bin/env python3
"""Time what a call costs apart from its arithmetic, beside ONNX Runtime, in turns.

A ratio above 1 means that TensorGraft is faster.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx.parser

import tensorgraft as tg
import tensorgraft.compat.onnxruntime
from growing_graphs import WIDTH, model_of

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], object]
ONE_NODE = '<ir_version: 9, opset_import: ["": 17]> g (float[n] x) => (float[n] y) { y = Relu(x) }'
TRANSFORMER_NODES = 600


def seconds_for_each(run: Run, calls: list[Feeds]) -> float:
    start = time.perf_counter()
    for feeds in calls:
        run(feeds)
    return (time.perf_counter() - start) / len(calls)


def opened_as_onnxruntime(module: Any, model: bytes) -> Run:
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    return partial(module.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run, None)


def report(title: str, ours: Run, theirs: Run, calls: list[Feeds], rounds: int) -> None:
    times = [(seconds_for_each(ours, calls), seconds_for_each(theirs, calls)) for _ in range(rounds)]
    our_us, their_us = (statistics.median(column) * 1e6 for column in zip(*times))
    print(f"{title:44}{our_us:10.1f}{their_us:14.1f}{statistics.median(b / a for a, b in times):8.2f}")


def report_new_size(model: bytes, peer: Any, rounds: int) -> None:
    """Each round has a new Session, so that it has seen none of the sizes."""
    calls = [{"x": np.ones((8 * groups, WIDTH), np.float32)} for groups in range(8, 0, -1)]
    compiling, first, again, theirs = [], [], [], []
    for _ in range(rounds):
        start = time.perf_counter()
        ours = tg.Session(model, threads=1).run
        compiling.append(time.perf_counter() - start)
        other = opened_as_onnxruntime(peer, model)
        for run in (ours, other):
            run({"x": np.ones((72, WIDTH), np.float32)})
        first.append(seconds_for_each(ours, calls))
        again.append(seconds_for_each(ours, calls))
        theirs.append(seconds_for_each(other, calls))
    compile_us, first_us, again_us, their_us = (
        statistics.median(column) * 1e6 for column in (compiling, first, again, theirs)
    )
    title = f"{TRANSFORMER_NODES} small nodes, at a new size"
    print(f"{title:44}{first_us:10.1f}{their_us:14.1f}{their_us / first_us:8.2f}")
    extra = first_us - again_us
    print(f"A new size adds {extra:.0f} us: {extra / compile_us:.0%} of compiling's {compile_us:.0f} us.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    model = onnx.parser.parse_model(ONE_NODE).SerializeToString()
    ours, theirs = tg.Session(model, threads=1).run, opened_as_onnxruntime(onnxruntime, model)
    adapted = opened_as_onnxruntime(tensorgraft.compat.onnxruntime, model)
    same = [{"x": np.ones(4, np.float32)}] * 2000
    changing = [{"x": np.ones(1 + call % 100, np.float32)} for call in range(2000)]
    print(f"{'us for each call':44}{'ours':>10}{'ONNX Runtime':>14}{'ratio':>8}")
    report("One node", ours, theirs, same, rounds)
    report("One node, through compat.onnxruntime", adapted, theirs, same, rounds)
    report("One node, with limits", partial(ours, timeout=1, memory_limit=10**6), theirs, same, rounds)
    report("One node, at a new size", ours, theirs, changing, rounds)
    report_new_size(model_of("transformer", TRANSFORMER_NODES).SerializeToString(), onnxruntime, rounds)


if __name__ == "__main__":
    main()
