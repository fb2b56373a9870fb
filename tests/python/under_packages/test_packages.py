"""After install(), packages that use ONNX Runtime give the results that they give with it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    "use", ["silero_vad", "rapidocr", "magika", "optimum_encoder", "optimum_decoder", "optimum_whisper"]
)
def test_the_results_are_onnxruntimes(use, tmp_path):
    paths = {engine: tmp_path / f"{engine}.npz" for engine in ("onnxruntime", "tensorgraft")}
    for engine, path in paths.items():
        subprocess.run([sys.executable, Path(__file__).with_name("uses.py"), use, engine, path], check=True)
    theirs, ours = map(np.load, paths.values())
    for name, expected in theirs.items():
        assert expected.size > 0, name
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(ours[name], expected, rtol=1e-4, atol=1e-4, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(ours[name], expected, name, strict=True)
