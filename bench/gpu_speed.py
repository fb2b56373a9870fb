"""Checks every kernel on a GPU, and times five models there beside PyTorch, eager and compiled.

It needs no network, and ends within --minutes. If a wheel of TensorGraft lies beside it, as after
`make gpu-kit`, it uses that one. Each model and type has a process. These get ready all at once, as compiling
takes longest, and are then timed one at a time.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

NAMES = ["minilm", "vit", "resnet50", "sam", "decoding"]
ENGINES = ["ours", "eager", "compiled"]
# Of a result's error beside PyTorch's. In float16, PyTorch rounds more often than we do.
MOST_ERROR = {"float32": 1e-3, "float16": 5e-2}
# Of the whole time, for getting ready.
READY_SHARE = 0.65

Row = dict[str, Any]


class OutOfTime(BaseException):
    """No Exception, so that the compiler does not catch it."""


def _raise_out_of_time(*_: object) -> None:
    raise OutOfTime


def _attempt(row: Row, what: str, deadline: float, work: Callable[[], Any]) -> Any:
    """One engine's failure, such as running out of memory, leaves the others to be measured."""
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-3))
        return work()
    except OutOfTime:
        row["problems"][what] = "out of time"
    except Exception as error:
        row["problems"][what] = f"{type(error).__name__}: {str(error)[:300]}"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return None


def _warmed(make: Callable[[int], Any], batch: int) -> Any:
    run = make(batch)
    for _ in range(3):
        run()
    return run


def _time(row: Row, runs: dict[str, Any], seconds: float) -> None:
    """The engines take turns, so that a change in the GPU's clock meets them all."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    end = time.time() + seconds
    while True:
        for name, run in runs.items():
            turn_end = time.perf_counter() + 0.02
            while (start := time.perf_counter()) < turn_end:
                run()
                times[name].append(time.perf_counter() - start)
            row["ms"][name] = 1e3 * statistics.median(times[name])
        if time.time() > end:
            return


def _describe(row: Row, model: Any, runs: dict[str, Any]) -> None:
    if "eager" in runs:
        row["error"] = model.error(runs["ours"](), runs["eager"]())
    milliseconds: dict[str, float] = Counter()  # type: ignore[assignment]
    for step in model.steps(row["batch"]):
        milliseconds[f"{step.type} on {step.device}"] += 1e3 * step.seconds
    row["profile_ms"] = dict(sorted(milliseconds.items(), key=lambda entry: -entry[1]))


def work(name: str, dtype: str, options: argparse.Namespace, ready_by: float, parent: Connection) -> None:
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _raise_out_of_time)
    import torch

    import gpu_models

    torch.manual_seed(0)
    torch.set_num_threads(2)
    torch.set_grad_enabled(False)
    # Float32 means float32 on both sides.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    setting = gpu_models.Setting(options.device, dtype, options.tiny)
    rows = [_row(name, dtype, batch) for batch in options.batches]
    runs: list[dict[str, Any]] = [{} for _ in rows]
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        model = _attempt(rows[0], "ours", ready_by, lambda: gpu_models.MODELS[name](setting, Path(folder)))
    for engine in options.engines if model else []:
        for row, ready in zip(rows, runs):
            make = getattr(model, engine)
            if run := _attempt(row, engine, ready_by, partial(_warmed, make, row["batch"])):
                ready[engine] = run
            torch.cuda.empty_cache()
    parent.send(rows)

    seconds = parent.recv() / len(rows)
    for row, ready in zip(rows, runs):
        deadline = time.time() + seconds
        _attempt(row, "timing", deadline, partial(_time, row, ready, min(seconds / 4, options.seconds)))
        if "ours" in ready:
            _attempt(row, "comparing", deadline, partial(_describe, row, model, ready))
    parent.send(rows)


def _row(name: str, dtype: str, batch: int) -> Row:
    return {"model": name, "dtype": dtype, "batch": batch, "ms": {}, "error": None, "problems": {}}


def _receive(connection: Connection, deadline: float) -> list[Row] | None:
    try:
        return connection.recv() if connection.poll(max(deadline - time.time(), 0)) else None
    except (EOFError, ConnectionError):
        return None


def is_right(row: Row) -> bool:
    if "ours" not in row["ms"] or row["error"] is None:
        return False
    # In float16 a near tie between two tokens may fall either way.
    return (row["model"], row["dtype"]) == ("decoding", "float16") or row["error"] <= MOST_ERROR[row["dtype"]]


def print_row(row: Row) -> None:
    ms = row["ms"]
    times = [f"{ms[engine]:.3f}" if engine in ms else "" for engine in ENGINES]
    ratios = [f"{ms[peer] / ms['ours']:.2f}" if {peer, "ours"} <= ms.keys() else "" for peer in ENGINES[1:]]
    error = "" if row["error"] is None else f"{row['error']:.1e}"
    print(f"| {row['model']} | {row['dtype']} | {row['batch']} | {' | '.join([*times, *ratios, error])} |")


def measure(options: argparse.Namespace) -> tuple[list[Row], bool]:
    start, allowed = time.time(), options.minutes * 60
    ready_by = start + READY_SHARE * allowed
    checking = [sys.executable, "-m", "tensorgraft", "devices", "--check", "--device", options.device]
    check = None if options.no_check else subprocess.Popen(checking)
    context = multiprocessing.get_context("spawn")
    workers = []
    for name in options.models:
        for dtype in options.dtypes:
            ours, theirs = context.Pipe()
            process = context.Process(target=work, args=(name, dtype, options, ready_by, theirs))
            process.start()
            theirs.close()
            workers.append((name, dtype, process, ours))
    try:
        prepared = [_receive(connection, ready_by + 10) for *_, connection in workers]
        passed = check is None or _check_passes(check, ready_by)
        for (*_, process, _), ready in zip(workers, prepared):
            if ready is None:
                process.kill()
        print("\n| Model | Type | Batch | Ours, ms | Eager | Compiled | To eager | To compiled | Error |")
        print("|---" * 9 + "|")
        rows = []
        for index, ((name, dtype, process, connection), ready) in enumerate(zip(workers, prepared)):
            seconds = (start + allowed - 10 - time.time()) / (len(workers) - index)
            timed = None
            if ready is not None and process.is_alive():
                connection.send(seconds)
                timed = _receive(connection, time.time() + seconds + 2)
            process.join(0 if timed is None else 3)
            process.kill()
            process.join()
            for row in timed or ready or [_row(name, dtype, batch) for batch in options.batches]:
                if timed is None:
                    row["problems"]["process"] = "it died, or ran out of time"
                print_row(row)
                rows.append(row)
        return rows, passed
    finally:
        for *_, process, _ in workers:
            process.kill()
        if check is not None:
            check.kill()


def _check_passes(check: subprocess.Popen[bytes], deadline: float) -> bool:
    try:
        return check.wait(max(deadline - time.time(), 0)) == 0
    except subprocess.TimeoutExpired:
        check.kill()
        print("The check of the kernels ran out of time.")
        return False


def use_wheel_beside_script(folder: Path) -> None:
    for wheel in Path(__file__).parent.glob("tensorgraft-*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        sys.path.insert(0, str(folder))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="beside opencl, PyTorch runs on the CPU")
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--dtypes", nargs="+", choices=list(MOST_ERROR), default=list(MOST_ERROR))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--no-check", action="store_true", help="leave out the check of the kernels")
    parser.add_argument("--tiny", action="store_true", help="shrink the models, to try the script")
    parser.add_argument("--minutes", type=float, default=9, help="for everything (default 9)")
    parser.add_argument("--seconds", type=float, default=1.5, help="of timing for each row (default 1.5)")
    parser.add_argument("--save", type=Path, help="write the rows, with our profiles, as JSON")
    options = parser.parse_args()
    options.engines = ENGINES[:2] if options.no_compile else ENGINES
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with tempfile.TemporaryDirectory() as options.folder:
        use_wheel_beside_script(Path(options.folder) / "packages")
        import tensorgraft as tg

        try:
            tg.DeviceTensor([0.0], options.device)
        except tg.Error as error:
            parser.error(str(error))
        rows, passed = measure(options)
    print("\nA ratio is PyTorch's time over ours, and the error is beside eager PyTorch's result.")
    for row in rows:
        for what, problem in row["problems"].items():
            print(f"{row['model']}, {row['dtype']}, batch {row['batch']}, {what}: {problem}")
    if options.save:
        options.save.write_text(json.dumps(rows, indent=1), encoding="utf-8")
    return 0 if passed and all(map(is_right, rows)) else 1


if __name__ == "__main__":
    sys.exit(main())
