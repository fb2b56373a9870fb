"""Runs one engine on one model in a process of its own, so that neither threads nor memory are shared."""

from __future__ import annotations

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import numpy as np

ROOT = Path(__file__).resolve().parent.parent

Feeds = dict[str, Any]
Run = Callable[[Feeds], list[Any]]
Load = Callable[[Path, int], Run]


def import_tensorgraft(
    engine: Literal["tuned", "reference"], precision: Literal["f32", "bf16"] = "f32", checkout: Path = ROOT
) -> Load:
    # A development build, if there is one, comes before an installed package.
    package = checkout / "python/tensorgraft"
    if any(package.glob("_native.*.so")):
        sys.path.insert(0, str(package.parent))
    import tensorgraft as tg

    def load(path: Path, threads: int) -> Run:
        session = tg.Session(path, threads=threads, engine=engine, precision=precision)
        return lambda feeds: list(session.run(feeds).values())

    return load


def import_baseline() -> Load:
    """TensorGraft as it is built in another checkout, such as that of the last release."""
    checkout = Path(os.environ.get("BASELINE", ""))
    if not checkout.name or not any(checkout.glob("python/tensorgraft/_native.*.so")):
        raise EngineError("set BASELINE to a checkout in which `make module` has run")
    return import_tensorgraft("tuned", checkout=checkout)


def import_onnxruntime() -> Load:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    def load(path: Path, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda feeds: list(session.run(None, feeds))

    return load


def import_openvino(precision: str = "f32") -> Load:
    # The model converter is not needed, and importing it sends telemetry.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    def load(path: Path, threads: int) -> Run:
        # Left to itself, OpenVINO computes in bfloat16 where the CPU has it, and rounds what it
        # multiplies by 4-bit weights to 8 bits.
        settings = {
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
        return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())

    return load


ENGINES: dict[str, Callable[[], Load]] = {
    "tensorgraft": lambda: import_tensorgraft("tuned"),
    "onnxruntime": import_onnxruntime,
    "openvino": import_openvino,
    "baseline": import_baseline,
    "reference": lambda: import_tensorgraft("reference"),
    "tensorgraft_bf16": lambda: import_tensorgraft("tuned", "bf16"),
    "openvino_bf16": lambda: import_openvino("bf16"),
}


class EngineError(Exception):
    """The engine refused the model, or its process ended."""


@dataclass
class Start:
    load_seconds: float
    first_run_seconds: float
    outputs: list[Any]


@dataclass
class Burst:
    seconds: float
    """The median time of a run."""
    peak_bytes: int


def peak_bytes() -> int:
    """The most resident memory so far. Unlike `getrusage`, this does not inherit the parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def burst(run: Run, feeds: Feeds, seconds: float) -> Burst:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    return Burst(statistics.median(times), peak_bytes())


def serve(pipe: Connection, engine: str, model: Path, threads: int, batch: int) -> None:
    try:
        load = ENGINES[engine]()
        feeds = dict(np.load(model.with_suffix(".npz")))
        if batch > 1:
            feeds = {name: np.concatenate([x] * batch) if x.ndim else x for name, x in feeds.items()}
        start = time.perf_counter()
        run = load(model, threads)
        loaded = time.perf_counter()
        outputs = run(feeds)
        pipe.send(Start(loaded - start, time.perf_counter() - loaded, outputs))
        del outputs
        while True:
            pipe.send(burst(run, feeds, pipe.recv()))
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())[:300]))


class Worker:
    """The process of one engine. Making one waits until the model has loaded and run once."""

    def __init__(self, engine: str, model: Path, threads: int, batch: int = 1) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=serve, args=(theirs, engine, model, threads, batch), daemon=True
        )
        self._process.start()
        theirs.close()
        self.start: Start = self._receive()

    def burst(self, seconds: float) -> Burst:
        self._pipe.send(seconds)
        result: Burst = self._receive()
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv()
        except EOFError:
            self._process.join()
            reply = EngineError(f"its process ended with status {self._process.exitcode}")
        if isinstance(reply, EngineError):
            self.close()
            raise reply
        return reply
