import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import engines
import measure
import report
from harness import op_model, random


def bench(*arguments, name="run.py"):
    script = measure.__file__.replace("measure.py", name)
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


@pytest.fixture
def workload(tmp_path):
    model, feeds = op_model("Softmax", [random(8, 16)], opset=13)
    onnx.save(model, tmp_path / "softmax.onnx")
    np.savez(tmp_path / "softmax.npz", **feeds)
    return tmp_path / "softmax.onnx"


def test_the_soak_of_the_server():
    done = bench("--requests", "400", "--reloads", "10", "--clients", "4", name="server_soak.py")
    assert (done.stderr, "right" in done.stdout, "WRONG" in done.stdout) == ("", True, False)


def test_start_up(workload):
    done = bench(workload, "--peers", "onnxruntime", "--rounds", "1", name="startup.py")
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["tensorgraft", "onnxruntime"]

    done = bench(workload.with_name("missing.onnx"), name="startup.py")
    assert done.returncode == 1
    assert "missing.npz" in done.stderr


def test_a_folder_of_workloads(workload, tmp_path):
    done = bench("--models", tmp_path, "--engines", "tensorgraft,onnxruntime", "--rounds", "1", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = json.loads(done.stdout)
    ours, theirs = result["engines"]["tensorgraft"], result["engines"]["onnxruntime"]
    assert result["ratio"] == pytest.approx(theirs["ms"] / ours["ms"])
    assert ours["load_ms"] > 0
    assert ours["peak_mb"] > 1
    assert report.table([result]).splitlines()[2].startswith(f"| softmax | {result['ratio']:.2f} | ")

    done = bench("--models", tmp_path, "resnet50")
    assert done.returncode == 2
    assert "no workload matches 'resnet50'" in done.stderr


@pytest.mark.parametrize(
    ("got", "want", "message"),
    [
        ([1.0, 100.1], [1.0, 100.0], "off by 1.0e-03"),
        ([np.nan, 1.0], [1.0, 1.0], "off by nan"),
        ([1.0, 1.0], [np.inf, 1.0], "differs in 1 of 2"),
        ([5, 10**9], [5, 10**9 + 1], "differs in 1 of 2"),
        ([1.0], [[1.0]], r"float64\(1,\), not float64\(1, 1\)"),
    ],
)
def test_wrong_results_are_caught(got, want, message):
    with pytest.raises(engines.EngineError, match=message):
        measure.checked_error([got], [want], measure.Check())


def test_sound_is_compared_without_its_phase():
    check = measure.Check(tolerance=0.1, is_sound=True)
    angle = np.arange(24_000) * 0.1
    assert measure.checked_error([np.cos(angle)], [np.sin(angle)], check) < 0.1
    for wrong in (0.8 * np.sin(angle), np.sin(1.05 * angle), np.sin(angle) + 30 * (angle == angle[999])):
        with pytest.raises(engines.EngineError, match="of its spectrogram"):
            measure.checked_error([wrong], [np.sin(angle)], check)
