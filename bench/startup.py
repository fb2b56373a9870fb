#!/usr/bin/env python3
"""Time from opening a model to its first result, in a new process each time, beside the peers.

The engines take turns, and each process ends before the next starts, so all find the same free memory. A
virtual machine's host may take that memory back within seconds, and is slow to return it: `--pause 10`
measures that case. Importing an engine is not timed. A ratio above 1 means that TensorGraft is faster.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from engines import EngineError, Start, Worker
from measure import ORACLE, OURS, PEERS, Check, checked_error


def start(engine: str, model: Path, threads: int) -> Start:
    with closing(Worker(engine, model, threads)) as worker:
        return worker.start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="NAME.onnx, with its inputs in NAME.npz")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--pause", type=float, default=0, help="seconds to wait before each process")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1 or not arguments.pause >= 0:
        parser.error("--rounds and --threads must be at least 1, and --pause at least 0")

    seconds: dict[str, list[float]] = {engine: [] for engine in (OURS, *arguments.peers)}
    engine = ORACLE
    try:
        # This also brings the file into the page cache.
        expected = start(engine, arguments.model, arguments.threads).outputs
        for _ in range(arguments.rounds):
            for engine, times in seconds.items():
                time.sleep(arguments.pause)
                first = start(engine, arguments.model, arguments.threads)
                checked_error(first.outputs, expected, Check.of(arguments.model))
                times.append(first.load_seconds + first.first_run_seconds)
    except EngineError as failure:
        print(f"{engine} failed: {failure}", file=sys.stderr)
        return 1
    for engine, times in seconds.items():
        ratio = statistics.median(theirs / ours for theirs, ours in zip(times, seconds[OURS]))
        print(f"{engine:12} {statistics.median(times) * 1e3:7.0f} ms   ratio {ratio:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
