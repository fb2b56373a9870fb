#!/usr/bin/env python3
"""Time precision="bf16" beside OpenVINO's bf16, and give the error of each against ONNX Runtime's float32.

An error is the largest difference over the output's largest magnitude. A ratio above 1 means that
TensorGraft is faster. On a CPU without AVX-512 BF16 nothing is timed: OpenVINO emulates it, which can take
many minutes, and so does TensorGraft under TENSORGRAFT_SIMD=avx512_emulated_bf16.
"""

from __future__ import annotations

import statistics
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from engines import EngineError, Worker
from measure import ORACLE, Check, checked_error, comparison_arguments, in_turns

ENGINES = ("tensorgraft_bf16", "openvino_bf16")
WORKLOADS = ["vit_b16", "minilm_256", "resnet50", "sam_vit_b_encoder"]
# Far more than rounding explains.
WRONG = Check(tolerance=0.25)


def compare(model: Path, threads: int, rounds: int) -> str:
    with closing(Worker(ORACLE, model, threads)) as oracle:
        expected = oracle.start.outputs
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(engine, model, threads))) for engine in ENGINES]
        errors = [checked_error(worker.start.outputs, expected, WRONG) for worker in workers]
        error_cell = f"{errors[0]:.1e} {errors[1]:.1e}"
        if rounds == 0:
            return f"{'-':>5} | {'-':>17} | {error_cell}"
        ours, theirs = in_turns(workers, rounds)
    ratio = statistics.median(a / b for a, b in zip(theirs, ours))
    medians = f"{statistics.median(ours):8.1f} {statistics.median(theirs):8.1f}"
    return f"{ratio:5.2f} | {medians} | {error_cell}"


def main() -> int:
    arguments = comparison_arguments(__doc__, WORKLOADS)
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        print("This CPU has no AVX-512 BF16, so there are only errors to give.")
        arguments.rounds = 0
    print(f"Columns: {', '.join(ENGINES)}.\n\n{'workload':24} ratio | {'run, ms':>17} | error", flush=True)
    status = 0
    for name in arguments.workloads:
        try:
            row = compare(arguments.models / f"{name}.onnx", arguments.threads, arguments.rounds)
        except EngineError as failure:
            row, status = f"not timed: {failure}", 1
        print(f"{name:24} {row}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
