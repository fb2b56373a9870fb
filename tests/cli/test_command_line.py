import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import tensorgraft as tg
from harness import ENGINES, parse_model, random
from programs import BUILD, COMMAND, command, command_error, command_json, launch, write_model

W = random(3, 4)
X = random(5, 3)
BIAS = random(4)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a model and its inputs."""
    text = "g (float[batch, 3] x, float[4] bias) => (float[batch, 4] y) { t = MatMul(x, w) y = Add(t, bias) }"
    write_model(tmp_path, parse_model(text, w=W))
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "a=b.npy", BIAS)
    np.save(tmp_path / "double.npy", X.astype(np.float64))
    np.savez(tmp_path / "all.npz", x=X, bias=BIAS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_version_and_help():
    assert command("--version") == f"tensorgraft {tg.__version__}\n"
    for name in ("inspect", "run", "bench"):
        assert f"tensorgraft {name} model.onnx" in command("--help")
        assert f"Examples:\n  tensorgraft {name} model.onnx" in command(name, "--help")


def test_inspect(folder):
    report = command_json("inspect", "model.onnx")
    assert [(x["name"], x["dtype"], x["shape"]) for x in report["inputs"] + report["outputs"]] == [
        ("x", "float32", ["batch", 3]),
        ("bias", "float32", [4]),
        ("y", "float32", ["batch", 4]),
    ]
    assert (report["nodes"], report["parameters"], report["weight_bytes"]) == (2, 12, 48)
    assert (report["operators"], report["unsupported"]) == ({"Add": 1, "MatMul": 1}, [])
    assert "x     float32[batch,3]\n" in command("inspect", "model.onnx")
    assert command("inspect", "model.onnx", "--text") == tg.load("model.onnx").text()


def test_every_unsupported_operator_is_listed(tmp_path):
    model = parse_model("""g (bool c, float x) => (float y) {
        [first] t = vendor.Odd(x)
        [choose] y = If(c) <then_branch = a () => (r) { [second] r = vendor.Odd(t) },
                            else_branch = b () => (q) { [third] q = Strange(t) }>
    }""")
    path = write_model(tmp_path, model)
    assert command_json("inspect", path)["unsupported"] == [
        {"operator": "Strange", "version": 23, "nodes": ["choose/else_branch/third"]},
        {"operator": "vendor::Odd", "version": 1, "nodes": ["first", "choose/then_branch/second"]},
    ]
    for text in (command("inspect", path), command_error("run", path)):
        assert "choose/else_branch/third" in text
        assert "first, choose/then_branch/second" in text


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("inputs", ["all.npz", "x=x.npy bias=a=b.npy", "-i x=x.npy bias=a=b.npy"])
def test_run(folder, engine, inputs):
    options = ["--engine", engine, "--threads", 1, "--save", "out.npz"]
    report = command_json("run", "model.onnx", *inputs.split(), *options)
    expected = X.astype(np.float64) @ W + BIAS
    np.testing.assert_allclose(np.load("out.npz")["y"], expected, atol=1e-5)
    assert (report["engine"], report["threads"]) == (engine, 1)
    [y] = report["outputs"]
    assert (y["name"], y["dtype"], y["shape"]) == ("y", "float32", [5, 4])
    summary = [expected.min(), expected.max(), expected.mean(), *expected.flat[:8]]
    np.testing.assert_allclose([y["min"], y["max"], y["mean"], *y["first"]], summary, atol=1e-5)


def test_any_value_is_an_output_and_made_up_inputs_are_reported(folder):
    text = command("run", "--output", "t", "model.onnx", "x=x.npy", "--save", "t.npy")
    np.testing.assert_allclose(np.load("t.npy"), X.astype(np.float64) @ W, atol=1e-5)
    assert "  x     float32[5,3]\n  bias  float32[4]    random, seed 0\n" in text
    assert "took batch as 1" in command("run", "model.onnx")


def test_results_that_are_not_plain_numbers(tmp_path):
    text = "g () => (odd, words, both) { both = SequenceConstruct(odd, odd) }"
    path = write_model(
        tmp_path, parse_model(text, odd=np.float32([np.nan, 2, np.inf]), words=np.array(["a\n"]))
    )
    odd, words, both = command_json("run", path, "--save", tmp_path / "out.npz")["outputs"]
    assert (odd["first"], odd["max"], odd["not_finite"]) == ([None, 2, None], 2, 2)
    assert (words["first"], both["length"]) == (["a\n"], 2)
    assert list(np.load(tmp_path / "out.npz")) == ["odd", "words", "both[0]", "both[1]"]
    assert "[nan, 2, inf]" in command("run", path)


def test_bench(folder):
    report = command_json("bench", "model.onnx", "--shape", "batch=7", "--runs", 5)
    assert (report["runs"], report["inputs"][0]["shape"]) == (5, [7, 3])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]
    assert report["peak_memory_bytes"] > 1e6
    assert "Timed 3 runs" in command("bench", "model.onnx", "--seconds", 0)


def test_profile(folder):
    report = command_json("profile", "model.onnx", "all.npz", "--trace", "trace.json")
    assert sum(step["flops"] for step in report["steps"]) == 2 * 5 * 3 * 4
    assert report["peak_flops_per_second"] > 0
    assert len(json.loads((folder / "trace.json").read_text())["traceEvents"]) == len(report["steps"])
    assert "Dense" in command("profile", "model.onnx", "all.npz")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "a command is needed"),
        ("walk model.onnx", "there is no command 'walk'"),
        ("run", "model is required"),
        ("run model.onnx --fast", "--fast; see `tensorgraft run --help`"),
        ("inspect absent.onnx", "absent.onnx does not exist"),
        ("inspect x.npy", "x.npy is a NumPy array, not an ONNX model"),
        ("run model.onnx --engine gpu", "must be tuned or reference, not 'gpu'"),
        ("run model.onnx --precision f8", "must be f32, tf32, f16 or bf16, not 'f8'"),
        ("run model.onnx --threads -1", "--threads must be a whole number of 0 or more, not '-1'"),
        ("bench model.onnx --seconds nan", "--seconds must be a number"),
        ("run model.onnx x.npy", "say which one x.npy is for"),
        ("run model.onnx z=x.npy", "no input 'z'"),
        ("run model.onnx x=double.npy", "must be float32 but is float64"),
        ("run model.onnx bias=x.npy", "must have shape [4] but has [5,3]"),
        ("run model.onnx all.npz x=x.npy", "input 'x' is given twice"),
        ("run model.onnx all.npz --shape x=1,3", "both its values and a shape"),
        ("run model.onnx --shape 1,3", "must name an input or a dimension"),
        ("run model.onnx --shape x=1,-3", "must give sizes of 0 or more"),
        ("run model.onnx --shape z=1", "no input or dimension named 'z'"),
        ("run model.onnx --shape batch=1,2", "takes one size"),
        ("run model.onnx --shape batch=99999999999999999", "too many elements"),
        ("run model.onnx --output z", "no value named 'z'"),
        ("run model.onnx --save out.txt", "must end in .npz"),
        ("run model.onnx --save absent/out.npz", "its folder does not exist"),
        ("run model.onnx --output t --output y --save out.npy", "can hold one tensor but there are 2"),
    ],
)
def test_bad_usage(folder, arguments, message):
    before = sorted(os.listdir())
    assert message in command_error(*arguments.split())
    assert sorted(os.listdir()) == before


def catches_interrupts(process):
    caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(caught, 16) >> (signal.SIGINT - 1) & 1


def test_ctrl_c_stops_an_endless_run(tmp_path):
    model = parse_model("""g (float x) => (float y) {
        y = Loop("", "", x) <body = b (int64 i, bool c, float s) => (bool c, float t) { t = Neg(s) }>
    }""")
    arguments = [COMMAND, "run", write_model(tmp_path, model), "--save", tmp_path / "out.npz"]
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            deadline = time.monotonic() + 20
            while not catches_interrupts(process) and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[1] == b"tensorgraft: interrupted\n"
        finally:
            process.kill()
    assert process.returncode == 130
    assert os.listdir(tmp_path) == ["model.onnx"]


def test_the_cpp_example(tmp_path):
    model = parse_model("g (float[n, 2] x) => (float[n, 2] y) { y = Add(x, w) }", w=np.float32([1, 2.5]))
    result = launch(write_model(tmp_path, model), program=BUILD / "run_model")
    assert (result.returncode, result.stdout) == (0, "y: float32[1,2] 2 3.5\n")
