"""Checks the engines' results on one workload, and then times them in turns.

On a shared machine a run's time can drift twofold in a minute, so only ratios within a round count.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engines import EngineError, Worker

OURS = "tensorgraft"
ORACLE = "onnxruntime"
PEERS = ("onnxruntime", "openvino")
BURST_SECONDS = 0.25
# The peers' threads spin for a while after a run, and would slow whoever comes next.
PAUSE_SECONDS = 0.1
# About 40 ms of speech.
FRAME_SAMPLES = 1024


@dataclass
class Check:
    """How results are compared. NAME.json beside a model may set these fields, as {"tolerance": 0.01}."""

    tolerance: float = 1e-4
    """Of an output's largest magnitude, or for sound of its spectrogram's norm."""
    is_sound: bool = False
    """Whether to compare magnitude spectrograms, which leave out the phases, rather than samples."""

    @staticmethod
    def of(model: Path) -> Check:
        settings = model.with_suffix(".json")
        return Check(**json.loads(settings.read_text())) if settings.exists() else Check()


@dataclass
class Figures:
    load_ms: float
    first_run_ms: float
    error: float
    """The largest relative difference from ONNX Runtime's results; see `Check`."""
    ms: float = 0
    peak_mb: float = 0
    rounds_ms: list[float] = field(default_factory=list)


@dataclass
class Result:
    workload: str
    engines: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    """Each peer's time over ours: the median over the rounds."""
    ratio: float | None = None
    """The same for the faster peer."""


def spectrogram(samples: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FRAME_SAMPLES), FRAME_SAMPLES)
    return np.abs(np.fft.rfft(frames[:: FRAME_SAMPLES // 4] * np.hanning(FRAME_SAMPLES)))


def relative_error(got: np.ndarray, want: np.ndarray, check: Check) -> float:
    if check.is_sound:
        got, want = spectrogram(got), spectrogram(want)
        return float(np.linalg.norm(got - want) / (np.linalg.norm(want) or 1))
    return float(np.abs(got - want).max() / (np.abs(want).max() or 1))


def checked_error(outputs: list[Any], expected: list[Any], check: Check) -> float:
    """The largest relative difference. Raises if it is too large, or if anything but floats differs."""
    if len(outputs) != len(expected):
        raise EngineError(f"it gave {len(outputs)} outputs for {len(expected)}")
    worst = 0.0
    for index, (got, want) in enumerate(zip(outputs, expected)):
        got, want = np.asarray(got), np.asarray(want)
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise EngineError(f"output {index} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        inexact = np.isfinite(want) if want.dtype.kind == "f" else np.zeros(want.shape, bool)
        if not np.array_equal(got[~inexact], want[~inexact], equal_nan=want.dtype.kind == "f"):
            raise EngineError(f"output {index} differs in {np.sum(got != want)} of {want.size} elements")
        if inexact.any():
            error = relative_error(got[inexact].astype(np.float64), want[inexact].astype(np.float64), check)
            if not error <= check.tolerance:
                scale = "spectrogram" if check.is_sound else "largest value"
                raise EngineError(f"output {index} is off by {error:.1e} of its {scale}")
            worst = max(worst, error)
    return worst


def start_workers(
    model: Path, engines: list[str], threads: int, batch: int, result: Result, stack: ExitStack
) -> dict[str, Worker]:
    """The workers of the engines that give the right answer."""
    workers: dict[str, Worker] = {}
    for engine in dict.fromkeys([ORACLE, *engines]):
        try:
            worker = Worker(engine, model, threads, batch)
            stack.callback(worker.close)
            start = worker.start
            error = checked_error(start.outputs, workers.get(ORACLE, worker).start.outputs, Check.of(model))
        except EngineError as failure:
            result.failures[engine] = str(failure)
            if engine == ORACLE:
                return {}
            continue
        workers[engine] = worker
        if engine in engines:
            result.engines[engine] = Figures(start.load_seconds * 1e3, start.first_run_seconds * 1e3, error)
    return {engine: workers[engine] for engine in result.engines}


def comparison_arguments(description: str | None, workloads: list[str]) -> argparse.Namespace:
    """The command line of a script that times two engines on some of the standard workloads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workloads", nargs="*", default=workloads)
    parser.add_argument("--models", type=Path, required=True, help="the workloads' folder")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return arguments


def in_turns(workers: list[Worker], rounds: int) -> list[list[float]]:
    """Each worker's time in each round, in milliseconds."""
    times: list[list[float]] = [[] for _ in workers]
    for _ in range(rounds):
        for worker, own in zip(workers, times):
            time.sleep(PAUSE_SECONDS)
            own.append(worker.burst(BURST_SECONDS).seconds * 1e3)
    return times


def measure(model: Path, engines: list[str], threads: int, rounds: int, batch: int = 1) -> Result:
    result = Result(model.stem)
    with ExitStack() as stack:
        workers = start_workers(model, engines, threads, batch, result, stack)
        for _ in range(rounds):
            for engine, worker in list(workers.items()):
                time.sleep(PAUSE_SECONDS)
                try:
                    burst = worker.burst(BURST_SECONDS)
                except EngineError as failure:
                    result.failures[engine] = str(failure)
                    del workers[engine], result.engines[engine]
                    continue
                figures = result.engines[engine]
                figures.rounds_ms.append(burst.seconds * 1e3)
                figures.ms = statistics.median(figures.rounds_ms)
                figures.peak_mb = burst.peak_bytes / 1e6
    if OURS in result.engines:
        ours = result.engines[OURS].rounds_ms
        for peer in PEERS:
            if peer in result.engines:
                theirs = result.engines[peer].rounds_ms
                result.ratios[peer] = statistics.median(a / b for a, b in zip(theirs, ours))
        result.ratio = min(result.ratios.values(), default=None)
    return result
