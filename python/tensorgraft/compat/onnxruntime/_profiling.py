"""`enable_profiling`: a session's runs and steps, in the trace format that ONNX Runtime writes."""

import datetime
import json
import os
import threading
import time
import warnings
from collections.abc import Iterable
from typing import Any

import tensorgraft as tg

_MOST_EVENTS = 1_000_000  # As in ONNX Runtime.

Step = tuple[str, str, str, float, float]
"""Its name, operator and device, and its start within the run and its length in seconds."""


class Trace:
    """The file is made at once, so that a bad path is found before the runs and not after them."""

    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self.start_ns = time.time_ns()
        self._origin = time.perf_counter()
        self._events: list[dict[str, Any]] = []
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._path = _new_file(os.fspath(prefix))
        self._place = os.path.abspath(self._path)

    @property
    def is_open(self) -> bool:
        return bool(self._path)

    def add(self, name: str, start: float, steps: Iterable[Step] = ()) -> None:
        """Something that began at `start`, by `time.perf_counter`, and has just ended."""
        whole = self._event("Session", name, start, time.perf_counter() - start, {})
        events = [
            self._event("Node", f"{step}_kernel_time", start + offset, seconds, _arguments(op, device))
            for step, op, device, offset, seconds in steps
        ]
        with self._lock:
            if self._path and len(self._events) < _MOST_EVENTS:
                self._events += [*events, whole]
                if len(self._events) >= _MOST_EVENTS:
                    warnings.warn(f"the profile has {_MOST_EVENTS} events, and takes no more", stacklevel=4)

    def close(self) -> str:
        """Writes the file and returns its path, which is empty the second time."""
        if os.getpid() != self._process:
            return ""
        with self._lock:
            path, events = self._path, self._events
            self._path, self._events = "", []
        if path:
            try:
                with open(self._place, "w", encoding="utf-8") as file:
                    file.write("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n")
            except OSError as error:
                raise tg.FileError(f"cannot write the profile '{path}': {error.strerror}") from None
        return path

    def _event(self, kind: str, name: str, start: float, seconds: float, args: object) -> dict[str, Any]:
        times = {"dur": round(seconds * 1e6), "ts": round((start - self._origin) * 1e6)}
        place = {"pid": self._process, "tid": threading.get_native_id()}
        return {"cat": kind, **place, **times, "ph": "X", "name": name, "args": args}


def _arguments(op: str, device: str) -> dict[str, str]:
    return {"op_name": op, "provider": "CPUExecutionProvider" if device == "cpu" else "CUDAExecutionProvider"}


def _new_file(prefix: str) -> str:
    moment = datetime.datetime.now()
    while True:
        path = f"{prefix}_{moment:%Y-%m-%d_%H-%M-%S}_{moment.microsecond // 1000:03}.json"
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write("[]\n")
            return path
        except FileExistsError:
            moment += datetime.timedelta(milliseconds=1)
        except OSError as error:
            raise tg.FileError(f"cannot write the profile '{path}': {error.strerror}") from None
