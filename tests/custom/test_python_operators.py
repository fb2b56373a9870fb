import itertools
import os
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorgraft as tg
from harness import ENGINES, assert_close, check_error, check_model, random


def infer_repeat(x, bias, *, times):
    return tg.TensorType(x.dtype, (x.shape[0] * times, *x.shape[1:]))


@tg.operator("Repeat", "tests", infer=infer_repeat)
def repeat(x, bias=None, *, times=2):
    return np.repeat(x, times, axis=0) + (0 if bias is None else bias)


@tg.operator("Accumulate", "tests", updates=["total"])
def accumulate(x, total, *, scale=1.0):
    total += scale * x


@tg.operator("Positives", "tests", infer=lambda x: tg.TensorType(x.dtype, (None,)))
def positives(x):
    return x[x > 0]


@tg.operator("Explode", "tests")
def explode(x):
    raise KeyError("no such thing")


def graph_of(function):
    b = tg.Builder()
    b.output("y", function(b.input("x", "float32", ["n", 3])))
    return b.graph


def test_inference_attributes_and_saving(tmp_path):
    graph = graph_of(lambda x: repeat(repeat(x, times=3), x[:1]))
    assert list(graph.nodes()[0].outputs[0].shape) == ["3*n", 3]
    graph.save(tmp_path / "model.onnx")
    for x in (random(2, 3), random(5, 3)):
        check_model(tmp_path / "model.onnx", {"x": x}, np.repeat(x, 6, axis=0) + x[:1])


def test_a_size_that_depends_on_the_data():
    x = random(9, 3)
    check_model(graph_of(lambda x: positives(x) * 2), {"x": x}, x[x > 0] * 2)


def test_an_infer_that_needs_real_sizes():
    @tg.operator("Top", "tests", infer=lambda x: tg.TensorType(x.dtype, (min(x.shape[0], 4), 3)))
    def top(x):
        return x[:4]

    check_model(graph_of(top), {"x": random(9, 3)}, random(9, 3)[:4])


def test_an_update_is_in_place_on_arrays_and_unseen_by_other_readers_in_a_graph():
    x, total = random(4, 3), np.ones((4, 3), np.float32)
    assert accumulate(x, total, scale=2) is None
    assert_close(total, 1 + 2 * x)
    check_model(graph_of(lambda x: accumulate(x, x, scale=3) - x), {"x": x}, 3 * x)
    assert_close(x, random(4, 3), 0, 0)


def test_in_a_loop_body(tmp_path):
    graph = graph_of(lambda x: tg.ops.loop(lambda _, total: accumulate(x, total), [x], trips=4))
    graph.save(tmp_path / "model.onnx")
    check_model(tmp_path / "model.onnx", {"x": random(2, 3)}, 5 * random(2, 3))


def test_an_impure_operator_runs_every_time():
    counter = itertools.count()
    tick = tg.operator("Tick", "tests", pure=False)(lambda x: x + next(counter))
    session = tg.Session(graph_of(lambda x: abs(tick(x) - tick(x))))
    assert (session.run({"x": np.zeros((1, 3), np.float32)})["y"] == 1).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_an_exception_has_its_traceback_and_the_path(engine):
    graph = graph_of(lambda x: tg.ops.loop(lambda _, y: explode(y), [x], trips=1))
    with pytest.raises(tg.Error, match="Loop.*/body/.*Explode.*: KeyError: 'no such thing'") as caught:
        tg.Session(graph, engine=engine).run({"x": random(1, 3)})
    assert isinstance(caught.value.__cause__, KeyError)
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "explode"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[1:], r"is float32\[1,3\] but was inferred as float32\[2,3\]"),
        (lambda x: x.astype(float), "is float64"),
        (lambda x: None, "must return 1 result but returned 0"),
        (lambda x: x.__iadd__(1), "read-only"),
    ],
)
def test_an_operator_that_breaks_its_word(function, message):
    broken = tg.operator("Broken", "tests", replace=True)(function)
    check_error(graph_of(broken), {"x": random(2, 3)}, message)


def test_bad_definitions_and_calls():
    for arguments, options, function, message in [
        (("Relu", ""), {}, lambda x: x, "built in"),
        (("ngram_match", "tensorgraft.speculative"), {"replace": True}, lambda x: x, "built in"),
        (("Repeat", "tests"), {}, lambda x: x, "already defined"),
        (("New", "tests"), {"updates": ["y"]}, lambda x: x, "no input y"),
        (("New", "tests"), {}, lambda x, alpha=1: x, "after a"),
        (("New", "tests"), {}, lambda: 1, "needs an `infer`"),
    ]:
        with pytest.raises(tg.InvalidArgumentError, match=message):
            tg.operator(*arguments, **options)(function)
    with pytest.raises(tg.Error, match="no attribute 'tims'"):
        repeat(random(1), tims=3)


def test_many_threads():
    session = tg.Session(graph_of(lambda x: repeat(x * 2)))
    feeds = [random(n % 7, 3, seed=n) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(feeds, pool.map(lambda x: session.run({"x": x})["y"], feeds)):
            assert_close(y, np.repeat(x * 2, 2, axis=0))


@pytest.mark.parametrize("operator", ["nap", "tg.ops.relu"])
def test_python_exits_while_daemon_threads_run_an_operator(operator):
    script = f"""
import threading, time, numpy as np, tensorgraft as tg
nap = tg.operator("Nap")(lambda x: time.sleep(0.001) or x)
b = tg.Builder()
b.output("y", {operator}(b.input("x", "float32", [100_000])))
session = tg.Session(b.graph)
def work():
    while True:
        session.run(dict(x=np.ones(100_000, np.float32)))
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_checker_finds_the_smallest_failing_case():
    @tg.operator("Twice", "tests")
    def twice(x):
        y = 2 * x
        y[2:, 20:] = 0
        return y

    inputs = {"x": ("float32", ["rows", "columns"], (1, 2))}
    assert tg.check_operator(twice, lambda x: x + x, inputs, {"rows": (0, 50), "columns": (0, 20)})
    report = tg.check_operator(twice, lambda x: x + x, inputs, {"rows": (0, 50), "columns": (0, 300)})
    assert not report
    assert report.inputs["x"].shape == (3, 21)
    assert str(report).startswith("fails at rows=3, columns=21: result 0[2, 20] is 0.0 but")
