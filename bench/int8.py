#!/usr/bin/env python3
"""Time the int8 models that tg.quantize makes beside ONNX Runtime's float32, and give their errors.

An error is the largest difference over the output's largest magnitude. A ratio above 1 means that
TensorGraft is faster. A name that ends in _static is calibrated on the workload's inputs.
"""

from __future__ import annotations

import shutil
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from engines import Worker, import_tensorgraft
from measure import ORACLE, OURS, Check, checked_error, comparison_arguments, in_turns

WORKLOADS = ["minilm_256", "minilm_256_static", "vit_b16", "vit_b16_static", "resnet50", "resnet50_static"]
# Far more than rounding explains.
WRONG = Check(tolerance=0.25)


def quantise(source: Path, path: Path, *, is_static: bool) -> None:
    import_tensorgraft("tuned")
    import tensorgraft as tg

    graph = tg.load(source)
    tg.quantize(graph, "int8", calibration=[dict(np.load(source.with_suffix(".npz")))] if is_static else None)
    graph.save(path)
    shutil.copyfile(source.with_suffix(".npz"), path.with_suffix(".npz"))


def compare(source: Path, quantised: Path, threads: int, rounds: int) -> str:
    with (
        closing(Worker(OURS, quantised, threads)) as int8,
        closing(Worker(ORACLE, source, threads)) as floats,
    ):
        error = checked_error(int8.start.outputs, floats.start.outputs, WRONG)
        ours, theirs = in_turns([int8, floats], rounds)
    ratio = statistics.median(a / b for a, b in zip(theirs, ours))
    return f"{ratio:5.2f} | {statistics.median(ours):8.1f} {statistics.median(theirs):8.1f} | {error:.1e}"


def main() -> None:
    arguments = comparison_arguments(__doc__, WORKLOADS)
    print(f"Columns: {OURS} in int8, {ORACLE} in float32.\n\n{'workload':24} ratio | {'run, ms':>17} | error")
    for name in arguments.workloads:
        source = arguments.models / f"{name.removesuffix('_static')}.onnx"
        with tempfile.TemporaryDirectory() as folder:
            quantised = Path(folder) / source.name
            quantise(source, quantised, is_static=name.endswith("_static"))
            print(f"{name:24} {compare(source, quantised, arguments.threads, arguments.rounds)}", flush=True)


if __name__ == "__main__":
    main()
