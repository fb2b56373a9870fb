#!/usr/bin/env python3
"""Time TensorGraft beside ONNX Runtime and OpenVINO. A ratio above 1 means that TensorGraft is faster.

Any NAME.onnx with its inputs in NAME.npz is a workload; export.py writes the standard ones. An engine is
timed only if its results agree with ONNX Runtime's. Exits with 1 if TensorGraft's do not.
"""

from __future__ import annotations

import argparse
import dataclasses
import fnmatch
import json
import sys
from pathlib import Path

from engines import ENGINES
from measure import ORACLE, OURS, PEERS, Result, measure

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = (
    ("run, ms", "ms"),
    ("load, ms", "load_ms"),
    ("first run, ms", "first_run_ms"),
    ("peak, MB", "peak_mb"),
)
NAME_WIDTH = 24
NUMBER_WIDTH = 7


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["*"], help="names or patterns; all unless given")
    parser.add_argument(
        "--models", type=Path, default=ROOT / ".cache/workloads", help="the workloads' folder"
    )
    parser.add_argument(
        "--engines",
        type=lambda text: text.split(","),
        default=[OURS, *PEERS],
        help=f"separated by commas, from {', '.join(ENGINES)}",
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1, help="repeat each input along its first axis")
    parser.add_argument("--save", type=Path, help="write every figure to this file, for report.py")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    arguments = parser.parse_args()
    if unknown := [engine for engine in arguments.engines if engine not in ENGINES]:
        parser.error(f"there is no engine '{unknown[0]}'; choose from {', '.join(ENGINES)}")
    if min(arguments.rounds, arguments.threads, arguments.batch) < 1:
        parser.error("--rounds, --threads and --batch must be at least 1")
    names = sorted(path.stem for path in arguments.models.glob("*.onnx") if path.with_suffix(".npz").exists())
    if not names:
        parser.error(f"{arguments.models} holds no workloads; run `make bench` or bench/export.py")
    chosen = []
    for pattern in arguments.workloads:
        if not (matches := fnmatch.filter(names, pattern)):
            parser.error(f"no workload matches '{pattern}'; {arguments.models} holds {', '.join(names)}")
        chosen += matches
    arguments.workloads = list(dict.fromkeys(chosen))
    return arguments


def number(value: float | None) -> str:
    text = "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"
    return text.rjust(NUMBER_WIDTH)


def print_heading(engines: list[str], threads: int) -> None:
    print(f"Columns: {', '.join(engines)}. Threads: {threads}. Ratio: the faster peer's time over ours.\n")
    width = (NUMBER_WIDTH + 1) * len(engines) - 1
    titles = [title.rjust(width) for title, _ in COLUMNS]
    print(" | ".join([f"{'workload':{NAME_WIDTH}} ratio", *titles, "error"]), flush=True)


def print_row(result: Result, engines: list[str]) -> None:
    ratio = "-" if result.ratio is None else f"{result.ratio:.2f}"
    figures = [result.engines.get(engine) for engine in engines]
    cells = [" ".join(number(getattr(entry, key, None)) for entry in figures) for _, key in COLUMNS]
    error = f"{result.engines[OURS].error:.0e}" if OURS in result.engines else "-"
    print(" | ".join([f"{result.workload:{NAME_WIDTH}} {ratio:>5}", *cells, error]), flush=True)
    for engine, reason in result.failures.items():
        print(f"    {engine} was not timed: {reason}", flush=True)


def main() -> int:
    arguments = parse_arguments()
    if not arguments.json:
        print_heading(arguments.engines, arguments.threads)
    results = []
    for name in arguments.workloads:
        model = arguments.models / f"{name}.onnx"
        results.append(
            measure(model, arguments.engines, arguments.threads, arguments.rounds, arguments.batch)
        )
        if not arguments.json:
            print_row(results[-1], arguments.engines)
    figures = json.dumps([dataclasses.asdict(result) for result in results], indent=2)
    if arguments.save:
        arguments.save.write_text(figures)
    if arguments.json:
        print(figures)
    return int(any({OURS, "reference", ORACLE} & result.failures.keys() for result in results))


if __name__ == "__main__":
    sys.exit(main())
