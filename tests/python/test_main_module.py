"""`python -m tensorgraft`, which is what the installed command runs."""

import os
import subprocess
import sys
from pathlib import Path

import onnx

import tensorgraft as tg
from harness import op_model, random


def command(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])}
    line = [sys.executable, "-m", "tensorgraft", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=environment)


def test_output_and_exit_status(tmp_path):
    path = tmp_path / "modèle.onnx"
    onnx.save(op_model("Softmax", [random(2, 3)])[0], path)
    done = command("inspect", path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Softmax" in done.stdout

    done = command("inspect", tmp_path / "missing.onnx")
    assert done.returncode == 2
    assert "missing.onnx" in done.stderr
    assert "Traceback" not in done.stderr
