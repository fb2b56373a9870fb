"""Every setting of TENSORGRAFT_SIMD gives exact sums, with weights that would make vpmaddubsw saturate."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from harness import parse_model

RUN = """
import numpy as np, tensorgraft as tg
np.savez("outputs.npz", **tg.Session("model.onnx").run({"x": np.load("x.npy")}))
"""


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx_vnni", "avx512", "avx512_vnni"])
def test_extreme_weights_and_inputs(tmp_path, simd):
    rng = np.random.default_rng(0)
    x = rng.choice(np.uint8([0, 255, 255]), (2, 36, 6, 7))
    filters, taps = (rng.choice(np.int8([-128, 127]), shape) for shape in [(70, 36, 3, 3), (36, 1, 3, 3)])
    text = (
        "g (uint8[2,36,6,7] x) => (y, z) { y = ConvInteger(x, filters) z = ConvInteger<group=36>(x, taps) }"
    )
    onnx.save(parse_model(text, filters=filters, taps=taps), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", x)
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"TENSORGRAFT_SIMD": simd, "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, env=environment, check=True)
    results = np.load(tmp_path / "outputs.npz")
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int64), (3, 3), (2, 3))
    np.testing.assert_array_equal(results["y"], np.einsum("nchwij,ocij->nohw", windows, filters))
    np.testing.assert_array_equal(results["z"], np.einsum("nchwij,cij->nchw", windows, taps[:, 0]))
