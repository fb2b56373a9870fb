#!/usr/bin/env python3
"""Time `tensorgraft optimize` beside OnnxSlim, as whole commands, and check what it writes.

Exits with 1 if a result fails ONNX's checker, or differs from its model in ONNX Runtime.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parent.parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["minilm_16", "vit_b16", "sam_vit_b_encoder"])
    parser.add_argument(
        "--models", type=Path, default=ROOT / ".cache/workloads", help="the workloads' folder"
    )
    parser.add_argument("--command", type=Path, default=ROOT / "build/tensorgraft")
    parser.add_argument("--no-peer", action="store_true", help="do not run OnnxSlim")
    parser.add_argument("--no-run", action="store_true", help="do not run the results in ONNX Runtime")
    return parser.parse_args()


def seconds_of(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def fault_of(model: Path, result: Path, run: bool) -> str | None:
    import tensorgraft as tg

    try:
        onnx.checker.check_model(result, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    if not run:
        return None
    with np.load(model.with_suffix(".npz")) as arrays:
        feeds = [dict(arrays)]
    # A case with no feeds is seeded, at other sizes.
    if any(not isinstance(size, int) for info in tg.load(model).inputs for size in info.shape or ()):
        feeds.append({})
    comparison = tg.compare(model, result, feeds=feeds, engines="onnxruntime", atol=1e-4)
    return None if comparison else str(comparison)


def main() -> int:
    arguments = parse_arguments()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # A development build, if there is one, comes before an installed package.
    if any((ROOT / "python/tensorgraft").glob("_native.*.so")):
        sys.path.insert(0, str(ROOT / "python"))
    import tensorgraft as tg

    print(
        f"{'workload':24} {'nodes':>6} {'ours':>6} {'seconds':>8} {'OnnxSlim':>9} {'seconds':>8} {'ratio':>6}"
    )
    failed = False
    for name in arguments.workloads:
        model = arguments.models / f"{name}.onnx"
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "ours.onnx"), Path(folder, "theirs.onnx")
            model.read_bytes()  # Both commands then find it in the page cache.
            seconds = seconds_of(arguments.command, "optimize", model, "-o", ours)
            row = f"{name:24} {len(tg.load(model).nodes()):6} {len(tg.load(ours).nodes()):6} {seconds:8.2f}"
            if not arguments.no_peer:
                peer = seconds_of(sys.executable, "-m", "onnxslim", model, theirs)
                row += f" {len(tg.load(theirs).nodes()):9} {peer:8.2f} {peer / seconds:6.1f}"
            print(row, flush=True)
            if fault := fault_of(model, ours, not arguments.no_run):
                print(fault)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
