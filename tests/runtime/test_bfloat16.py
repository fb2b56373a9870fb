"""precision="bf16". The instructions are chosen once for a process, so each choice runs in one of its own."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from harness import assert_close, parse_model, random, run_onnxruntime

FLAGS = Path("/proc/cpuinfo").read_text().split()
RUN = """import sys, numpy as np, tensorgraft as tg
session = tg.Session("model.onnx", precision=sys.argv[1])
np.savez("outputs.npz", **session.run(dict(np.load("inputs.npz"))))"""
WEIGHTS = {
    "w": (70, 12),
    "sibling": (12, 70),
    "other_sibling": (12, 70),
    "up": (12, 70),
    "filters": (66, 6, 3, 2),
    "points": (5, 6, 1, 1),
    "wide": (4, 6, 2, 2),
}
FEEDS = {"x": random(9, 12), "image": random(2, 6, 7, 8), "odd": random(3, 5)}


def rounded(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def layers(narrow=lambda weight: weight):
    return parse_model(
        """g (float[9,12] x, float[b,6,7,8] image, float[3,5] odd) =>
        (dense, gated, conv, strided, dilated, kept) {
            product = Gemm<transB=1, alpha=0.5>(x, w, bias)
            total = Add(product, residual)
            dense = Tanh(total)
            first = MatMul(x, sibling)
            second = MatMul(x, other_sibling)
            gate = Max(first, second)
            raised = MatMul(x, up)
            gated = Mul(gate, raised)
            convolved = Conv<pads=[1,0,2,1]>(image, filters, filter_bias)
            conv = Relu(convolved)
            strided = Conv<strides=[2,2]>(image, points)
            dilated = Conv<dilations=[2,3]>(image, wide)
            kept = MatMul(odd, odd_weight)
        }""",
        bias=random(70),
        residual=random(9, 70),
        filter_bias=random(66),
        odd_weight=random(5, 4),
        **{name: narrow(random(*shape)) for name, shape in WEIGHTS.items()},
    )


def run_under(folder, simd, precision):
    onnx.save(layers(), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **FEEDS)
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"TENSORGRAFT_SIMD": simd, "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", RUN, precision], cwd=folder, env=environment, check=True)
    return list(np.load(folder / "outputs.npz").values())


@pytest.mark.parametrize(("simd", "flag"), [("avx512_emulated_bf16", "avx512_vnni"), ("", "avx512_bf16")])
def test_operands_are_rounded_and_sums_are_not(tmp_path, simd, flag):
    if flag not in FLAGS:
        pytest.skip(f"the CPU has no {flag}")
    feeds = FEEDS | {name: rounded(FEEDS[name]) for name in ("x", "image")}
    assert_close(run_under(tmp_path, simd, "bf16"), run_onnxruntime(layers(rounded), feeds))


@pytest.mark.parametrize(("simd", "precision"), [("avx512", "bf16"), ("avx512_emulated_bf16", "f32")])
def test_float32_unless_asked_for_and_faster(tmp_path, simd, precision):
    assert_close(run_under(tmp_path, simd, precision), run_onnxruntime(layers(), FEEDS))
