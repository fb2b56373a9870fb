#!/usr/bin/env python3
"""Run one Session from many threads on changing shapes, check every result, and watch the memory.

Exits with 1 if a result is wrong, or if the memory grows after the first tenth of the runs.
"""

from __future__ import annotations

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import tensorgraft as tg
from tensorgraft import ops

WIDTH = 32
MOST_ROWS = 400
MOST_KEYS = 40
STRETCHES = 10
# What the C library's heaps may gain as threads meet larger shapes together.
SLACK_BYTES = 8 * 10**6

RANDOM = np.random.default_rng(0)
QUERIES = RANDOM.standard_normal((MOST_ROWS, WIDTH), np.float32)
KEYS = RANDOM.standard_normal((MOST_KEYS, WIDTH), np.float32)
WEIGHT = RANDOM.standard_normal((WIDTH, WIDTH), np.float32) / WIDTH


def build() -> tg.Graph:
    """Products that the pool shares out, and a size that depends on the data."""
    b = tg.Builder("soak")
    x = b.input("x", "float32", ["rows", WIDTH])
    keys = b.input("keys", "float32", ["keys", WIDTH])
    mixed = ops.softmax(ops.relu(x @ WEIGHT) @ ops.transpose(keys)) @ keys
    b.output("y", ops.tanh(ops.compress(mixed + x, x[:, 0] > 0, axis=0)))
    return b.graph


def expected_for(keys: np.ndarray) -> np.ndarray:
    """The result for every row of QUERIES, in float64."""
    weights = np.exp(np.maximum(QUERIES.astype(np.float64) @ WEIGHT, 0) @ keys.T)
    return np.asarray(np.tanh(weights / weights.sum(1, keepdims=True) @ keys + QUERIES))


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def count_wrong(session: tg.Session, expected: list[np.ndarray], runs: int, seed: int) -> int:
    random = np.random.default_rng(seed)
    wrong = 0
    for ends, count in zip(random.integers(0, MOST_ROWS, (runs, 2)), random.integers(0, MOST_KEYS, runs)):
        rows = slice(ends.min(), ends.max() + 1)
        got = session.run({"x": QUERIES[rows], "keys": KEYS[: count + 1]})["y"]
        want = expected[count][rows][QUERIES[rows, 0] > 0]
        wrong += got.shape != want.shape or not np.abs(got - want).max(initial=0) < 1e-5
    return wrong


def soak(runs: int, threads: int) -> tuple[int, list[int]]:
    """The count of wrong results, and the resident bytes after each stretch of the runs."""
    expected = [expected_for(KEYS[: count + 1]) for count in range(MOST_KEYS)]
    share = partial(count_wrong, tg.Session(build()), expected, -(-runs // (STRETCHES * threads)))
    wrong, resident = 0, []
    with ThreadPoolExecutor(threads) as pool:
        for stretch in range(STRETCHES):
            wrong += sum(pool.map(share, range(stretch * threads, (stretch + 1) * threads)))
            resident.append(resident_bytes())
    return wrong, resident


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=8)
    arguments = parser.parse_args()
    if min(arguments.runs, arguments.threads) < 1:
        parser.error("--runs and --threads must be 1 or more")
    wrong, resident = soak(arguments.runs, arguments.threads)
    print(f"{arguments.runs} runs on {arguments.threads} threads; {wrong} wrong")
    print("Resident MB after each tenth:", *(f"{size / 1e6:.1f}" for size in resident))
    return int(wrong > 0 or resident[-1] > resident[0] + SLACK_BYTES)


if __name__ == "__main__":
    sys.exit(main())
