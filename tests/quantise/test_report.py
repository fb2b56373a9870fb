"""The report, max_error, the picture, bad input, and the command."""

import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import random, run, run_onnxruntime
from programs import COMMAND, command, command_error, command_json, write_model
from quantise.quantised_models import (
    model_of,
    operators,
    perceptron,
    precisions,
    relative_error,
    samples_of,
    weight,
)

SAMPLES = samples_of(40, 48)


def error_of(graph, model, samples):
    return relative_error(
        [run(graph, feeds)[0] for feeds in samples], [run_onnxruntime(model, feeds)[0] for feeds in samples]
    )


def with_a_fragile_layer():
    """Six layers, of which the fourth adds a large term that the graph then takes away again."""
    constants = {f"w{i}": weight(48, 48, seed=i) for i in range(6)}
    constants["large"] = 30 * weight(48, 48, seed=9)
    constants["w3"] += constants["large"]
    body = " ".join(f"[layer{i}] h{i + 1} = MatMul(h{i}, w{i})" for i in range(6))
    body = body.replace("h0", "x").replace("h6", "y").replace("h4 =", "both =")
    body = body.replace("[layer4]", "[exact] extra = MatMul(h3, large) h4 = Sub(both, extra) [layer4]")
    return model_of("(float[n,48] x) => (float[n,48] y)", body, **constants)


@pytest.mark.parametrize("to", ["int8", "int4", "float16"])
def test_the_report_measures_the_graph(to):
    graph = tg.load(perceptron())
    report = tg.quantize(graph, to, calibration=iter(SAMPLES))
    assert report.error == report.output_errors["y"]
    assert report.error == pytest.approx(error_of(graph, perceptron(), SAMPLES), rel=0.01)
    for size, model in [
        (report.bytes_before, perceptron()),
        (report.bytes_after, onnx.load_from_string(graph.to_bytes())),
    ]:
        assert size == sum(onnx.numpy_helper.to_array(tensor).nbytes for tensor in model.graph.initializer)
    assert sum(layer.share for layer in report.layers) == pytest.approx(1)
    assert min(report.seconds_before, report.seconds_after) > 0
    assert re.search(
        rf"3 in {to}\n.*Size.*\n.*% in 'y', over 8 samples\n.*Speed.*float32\[40,48\]", str(report)
    )


def test_a_layers_error_is_that_of_narrowing_it_alone():
    report = tg.quantize(tg.load(perceptron()), "int4", calibration=SAMPLES[:1])
    for layer in report.layers:
        graph = tg.load(perceptron())
        others = [other.name for other in report.layers if other != layer]
        tg.quantize(graph, "int4", calibration=SAMPLES[:1], keep=others)
        assert layer.error == pytest.approx(error_of(graph, perceptron(), SAMPLES[:1]), rel=0.01)


@pytest.mark.parametrize("needs_whole_text", [False, True])
def test_the_layers_of_a_deep_model_are_measured_on_the_start_of_a_text(needs_whole_text):
    body = "h0 = Gather(table, x) " + " ".join(f"h{i + 1} = MatMul(h{i}, turn)" for i in range(100))
    body += " y = Add(h100, places)" if needs_whole_text else " y = Identity(h100)"
    constants = {"table": random(300, 8), "turn": np.linalg.qr(random(8, 8))[0], "places": random(80, 8)}
    model = model_of("(int64[n,t] x) => (y)", body, **constants)
    text = np.arange(80)[None]
    report = tg.quantize(tg.load(model), "int4", calibration=[text])
    graph = tg.load(model)
    tg.quantize(graph, "int4", keep="MatMul*")
    start = [{"x": text if needs_whole_text else text[:, :64]}]
    assert report.layers[0].error == pytest.approx(error_of(graph, model, start), rel=1e-3)


def test_without_samples_accuracy_is_not_measured():
    report = tg.quantize(tg.load(perceptron()), "int8")
    assert (report.error, report.seconds_after, report.layers[0].share) == (None, None, None)
    assert "accuracy was not measured" in str(report)
    assert "x float32[7,48]" in str(tg.quantize(tg.load(perceptron()), "int8", shapes={"n": 7}))


@pytest.mark.parametrize(
    ("to", "max_error", "wider"),
    [
        ("int8", 0.05, "float32"),
        ("int4", 0.4, "int8"),
        ("int4", 0.08, "float32"),
        ("float16", 0.003, "float32"),
    ],
)
def test_max_error_keeps_the_costly_layer_wider(to, max_error, wider):
    model = with_a_fragile_layer()
    assert tg.quantize(tg.load(model), to, calibration=SAMPLES, keep="exact").error > max_error
    graph = tg.load(model)
    report = tg.quantize(graph, to, calibration=SAMPLES, max_error=max_error, keep="exact")
    assert error_of(graph, model, SAMPLES) <= max_error
    kept = {
        layer.name: layer.precision
        for layer in report.layers
        if layer.reason == "kept wider to meet max_error"
    }
    assert kept["layer3"] == wider
    assert len(kept) == 1 or (to, wider) == ("int4", "float32")
    assert max(report.layers, key=lambda layer: layer.share or 0).name == "layer3"


def test_max_error_at_its_extremes():
    assert set(precisions(tg.quantize(tg.load(perceptron()), calibration=SAMPLES, max_error=1)).values()) == {
        "int8"
    }
    report = tg.quantize(tg.load(perceptron()), calibration=SAMPLES, max_error=1e-5)
    assert set(precisions(report).values()) == {"float32"}


def test_an_output_of_integers_counts_what_changed():
    model = model_of("(float[n,48] x) => (y)", "a = MatMul(x, w) y = ArgMax<axis=1>(a)", w=weight(48, 50))
    graph = tg.load(model)
    report = tg.quantize(graph, "int4", calibration=SAMPLES)
    changed = [run(graph, feeds)[0] != run_onnxruntime(model, feeds)[0] for feeds in SAMPLES]
    assert report.error == pytest.approx(np.mean(changed)) and report.error > 0


def test_dynamic_int8_can_be_measured():
    graph = tg.load(perceptron())
    report = tg.quantize(graph, "int8", calibration=SAMPLES, dynamic=True, keep="sec*")
    assert operators(graph)["MatMulInteger"] == 2
    assert report.error == pytest.approx(error_of(graph, perceptron(), SAMPLES), rel=0.01)


def test_an_iterator_may_fill_one_array_again_and_again():
    def refilled():
        x = np.empty((40, 48), "f")
        for feeds in SAMPLES:
            x[:] = feeds["x"]
            yield x

    graphs = tg.load(perceptron()), tg.load(perceptron())
    for graph, samples, threads in zip(graphs, (SAMPLES, refilled()), (1, 2)):
        tg.quantize(graph, calibration=samples, threads=threads)
    assert graphs[0].to_bytes() == graphs[1].to_bytes()


def test_draw_colours_the_shares():
    graph = tg.load(with_a_fragile_layer())
    report = tg.quantize(graph, "int8", calibration=SAMPLES, keep="exact")
    for subject in (graph, with_a_fragile_layer()):
        lines = tg.draw(subject, errors=report, unfold=True).dot().splitlines()
        assert any(">layer3<" in line and re.search(r"(9\d|100)% of the error", line) for line in lines)
    with pytest.raises(tg.Error, match="of another graph"):
        tg.draw(perceptron(), errors=report)
    with pytest.raises(tg.Error, match="no calibration samples"):
        tg.draw(perceptron(), errors=tg.quantize(tg.load(perceptron())))


def spoilt(value):
    x = random(40, 48)
    x[1, 2] = value
    return [*SAMPLES[:2], {"x": x}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": spoilt(np.nan)}, "calibration sample 2: input 'x' holds NaN, at element 50"),
        ({"calibration": spoilt(np.inf)}, "calibration sample 2: first: its input holds an infinity"),
        (
            {"calibration": spoilt(np.inf), "to": "int4"},
            "calibration sample 2: first: its input holds an inf",
        ),
        ({"calibration": []}, "has no samples"),
        ({"calibration": iter([])}, "has no samples"),
        ({"calibration": [SAMPLES[0], {}]}, "sample 1: input 'x' is missing"),
        ({"calibration": [{"x": random(0, 48)}]}, "sample 0: its arrays have no elements"),
        ({"calibration": [{"z": random(1, 48)}]}, "sample 0: the model has no input 'z'"),
        ({"calibration": [{"x": random(2, 47)}]}, "sample 0: input 'x' must have shape"),
        ({"calibration": [{"x": np.ones((2, 48))}]}, "sample 0: input 'x' must be float32"),
        ({"calibration": [3]}, "sample 0 must be a dict"),
        ({"calibration": random(2, 48)}, "must be a list or an iterator"),
        ({"calibration": "nowhere"}, "no calibration file or folder nowhere"),
        ({"max_error": 0.1}, "max_error needs calibration samples"),
        ({"max_error": -1, "calibration": SAMPLES}, "max_error must be a number above 0"),
        ({"max_error": np.nan, "calibration": SAMPLES}, "max_error must be a number above 0"),
        ({"max_error": "2%"}, "max_error must be a number"),
        ({"to": "int3"}, "int8, int4 or float16, not 'int3'"),
        ({"ranges": "entropy"}, "ranges must be margin, minmax, percentile or mse"),
        ({"keep": ["frist"]}, "no layer 'frist' to keep; the nearest .*'first'"),
        ({"shapes": {"batch": 2}}, "no input or dimension named 'batch'"),
        ({"threads": -1}, "threads must be"),
    ],
)
def test_bad_input_is_named_and_leaves_the_graph_alone(options, message):
    graph = tg.load(perceptron())
    before = graph.to_bytes()
    with pytest.raises(tg.Error, match=message):
        tg.quantize(graph, **options)
    assert graph.to_bytes() == before


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_model(tmp_path, perceptron())
    (tmp_path / "samples").mkdir()
    for number, feeds in enumerate(SAMPLES):
        np.savez(tmp_path / f"samples/{number}.npz", **feeds)
    (tmp_path / "samples/._0.npz").write_text("what macOS leaves")
    (tmp_path / "samples/README.txt").write_text("not a sample")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_command(folder):
    arguments = ["quantize", "model.onnx", "-o", "small.onnx", "--to", "int8"]
    report = command_json(*arguments, "--calibration", "samples", "--max-error", 0.01, "--draw", "errors.dot")
    assert report["samples"] == 8
    assert report["error"] == pytest.approx(error_of("small.onnx", perceptron(), SAMPLES), rel=0.01)
    assert report["error"] <= 0.01
    assert "of the error" in (folder / "errors.dot").read_text()
    graph = tg.load("model.onnx")
    tg.quantize(graph, calibration=folder / "samples", max_error=0.01)
    assert graph.to_bytes() == (folder / "small.onnx").read_bytes()
    assert re.search(
        r"not measured.*\n.*as fast\), on x float32\[5,48\]", command(*arguments, "--shape", "n=5")
    )


def test_the_command_names_a_bad_sample_and_writes_nothing(folder):
    arguments = ["quantize", "model.onnx", "-o", "small.onnx", "--calibration"]
    np.savez(folder / "samples/bad.npz", **spoilt(np.nan)[2])
    assert "sample samples/bad.npz: input 'x' holds NaN" in command_error(*arguments, "samples")
    (folder / "empty").mkdir()
    assert "folder empty has no samples" in command_error(*arguments, "empty")
    assert not (folder / "small.onnx").exists()


def test_a_terminal_shows_a_bar(folder):
    reader, terminal = pty.openpty()
    arguments = [COMMAND, "quantize", "model.onnx", "-o", "small.onnx", "--calibration", "samples/0.npz"]
    subprocess.run(arguments, stderr=terminal, stdout=subprocess.DEVNULL, check=True, timeout=60)
    assert re.search(rb"\[#+ +\] 1/3 Measuring each layer", os.read(reader, 1 << 16))
    for end in (reader, terminal):
        os.close(end)


@pytest.mark.parametrize(
    "arguments",
    [["run"], ["bench", "--seconds", "0"], ["profile"], ["compare"], ["quantize", "-o", "out.onnx"],
     ["optimize", "-o", "out.onnx", "--check"], ["draw", "-o", "out.dot", "--profile"]],
    ids=lambda arguments: arguments[0],
)  # fmt: skip
def test_every_command_takes_sizes_in_the_same_way(tmp_path, monkeypatch, arguments):
    """Only with these sizes can the input be reshaped."""
    monkeypatch.chdir(tmp_path)
    body = "a = Reshape(x, target) y = MatMul(a, w)"
    write_model(tmp_path, model_of("(float[rows,?] x) => (y)", body, target=np.int64([3, 7]), w=weight(7, 4)))
    name, *others = arguments
    for sizes in (["x=7,3"], ["rows=7", "x[1]=3"], ["rows=7,x[1]=3"]):
        command(name, "model.onnx", *others, *(word for size in sizes for word in ("--shape", size)))
    assert "no input or dimension named 'columns'" in command_error(
        name, "model.onnx", *others, "--shape", "columns=3"
    )


@pytest.mark.plain_build
@pytest.mark.parametrize("to", ["int8", "int4", "float16"])
def test_memory_stays_near_the_models_size(tmp_path, to):
    layers, width = 32, 512
    body = " ".join(f"t{i} = Transpose(w{i}) h{i + 1} = MatMul(h{i}, t{i})" for i in range(layers))
    model = model_of(
        f"(float[n,{width}] h0) => (h{layers})",
        body,
        **dict.fromkeys((f"w{i}" for i in range(layers)), weight(width, width)),
    )
    script = f"""if True:
        import re, tensorgraft as tg
        peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        tg.quantize(tg.load({str(write_model(tmp_path, model))!r}, mapped=True), {to!r})
        print(peak() - before)"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    growth = json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert growth < 1.4 * layers * width * width * 4
