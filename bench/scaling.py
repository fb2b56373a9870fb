#!/usr/bin/env python3
"""Time each stage on ten times the nodes, and a run on ten times the input.

Each cell is the larger case's CPU time in ms, and how many times the usual case's that is. Linear work gives
10, and up to twice that where the larger case no longer fits the caches. Exits with 1 past `--most`.
"""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx

import tensorgraft as tg
from growing_graphs import FORMS, WIDTH, model_of

Result = TypeVar("Result")
STAGES = ("load", "optimise", "save", "compile", "first run", "run", "10x input")
ROWS = 8
INPUT_NODES = 200
INPUT_ROWS = 4096


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS), help=", ".join(FORMS))
    parser.add_argument("--nodes", type=int, default=3000, help="the usual count; SAM's encoder has 3,600")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--most", type=float, default=30, help="the largest growth that passes")
    arguments = parser.parse_args()
    if unknown := set(arguments.forms) - set(FORMS):
        parser.error(f"there is no form {min(unknown)!r}")
    return arguments


def feeds_of(rows: int) -> dict[str, np.ndarray]:
    return {"x": np.random.default_rng(0).standard_normal((rows, WIDTH), np.float32)}


def least_seconds(form: str, nodes: int, rows: int, rounds: int) -> dict[str, float]:
    seconds = dict.fromkeys(STAGES, math.inf)

    def timed(stage: str, work: Callable[[], Result]) -> Result:
        start = time.process_time()
        result = work()
        seconds[stage] = min(seconds[stage], time.process_time() - start)
        return result

    def one_round(path: Path) -> None:
        graph = timed("load", lambda: tg.load(path))
        session = timed("compile", lambda: tg.Session(graph, threads=1))
        timed("first run", lambda: session.run(feeds))
        timed("run", lambda: session.run(feeds))
        timed("optimise", lambda: tg.optimize(graph))
        timed("save", graph.to_bytes)
        timed("10x input", lambda: short.run(large_feeds))

    feeds, large_feeds = feeds_of(ROWS), feeds_of(rows)
    short = tg.Session(model_of(form, INPUT_NODES), threads=1)
    short.run(large_feeds)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model_of(form, nodes), Path(folder, "model.onnx"))
        for _ in range(rounds):
            one_round(Path(folder, "model.onnx"))
    return seconds


def main() -> int:
    arguments = parse_arguments()
    print(f"{'':15}" + "".join(f"{stage:>15}" for stage in STAGES))
    worst = 0.0
    for form in arguments.forms:
        usual, large = (
            least_seconds(form, arguments.nodes * times, INPUT_ROWS * times, arguments.rounds)
            for times in (1, 10)
        )
        growth = {stage: large[stage] / usual[stage] for stage in STAGES}
        cells = (f"{large[stage] * 1e3:9.0f} {growth[stage]:4.0f}x" for stage in STAGES)
        print(f"{form:15}" + "".join(cells), flush=True)
        worst = max(worst, *growth.values())
    return int(worst > arguments.most)


if __name__ == "__main__":
    sys.exit(main())
