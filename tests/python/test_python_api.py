"""`load`, Graph and Session, as Python sees them."""

import inspect
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from endless import BRIEF, FOREVER, counting_model
from harness import ENGINES, assert_close, parse_model, random

MODEL = parse_model(
    """net (float[batch, ?, 2] x, float[1] w = {2}) => (float[batch, ?, 2] z, float[batch, ?, 2] a) {
        scaled = Mul(x, w)
        z = Neg(scaled)
        a = Abs(scaled)
    }"""
)
X = random(3, 1, 2)


@pytest.fixture
def path(tmp_path):
    onnx.save(MODEL, tmp_path / "modèle.onnx")
    return tmp_path / "modèle.onnx"


@pytest.mark.parametrize(
    "source", [Path, str, Path.read_bytes, lambda path: bytearray(path.read_bytes()), onnx.load, tg.load]
)
def test_a_session_takes_any_source(source, path):
    results = tg.Session(source(path)).run({"x": X})
    assert list(results) == ["z", "a"]
    assert_close(list(results.values()), [-2 * X, abs(2 * X)])


def test_declarations():
    graph = tg.load(MODEL)
    assert graph.inputs == [
        tg.ValueInfo("x", np.dtype("float32"), ("batch", None, 2), False, False, False),
        tg.ValueInfo("w", np.dtype("float32"), (1,), False, False, True),
    ]
    session = tg.Session(graph, threads=1)
    assert (session.inputs, session.outputs, session.threads) == (graph.inputs, graph.outputs, 1)


def test_saving_and_text(path):
    graph = tg.load(path)
    graph.save(path)
    assert onnx.load(path) == onnx.load_from_string(graph.to_bytes())
    assert [node.op_type for node in onnx.load(path).graph.node] == ["Mul", "Neg", "Abs"]
    assert str(graph) == graph.text()
    assert "Mul" in graph.text()
    assert repr(graph) == "<tensorgraft.Graph 'net': 3 nodes>"


def test_a_repr_escapes_the_control_characters_in_names():
    model = parse_model(
        """g (bool c, float[n] x) => (y) {
            y = If(c) <then_branch = a () => (p) { p = Neg(x) },
                       else_branch = b () => (q) { q = Abs(x) }> }"""
    )
    model.graph.name = model.graph.node[0].name = "é\x1b[2J\n"
    model.graph.node[0].output[0] = model.graph.output[0].name = "é\x1b[2J\n"
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "\a"
    graph = tg.load(model)
    node = graph.value("é\x1b[2J\n").producer
    for handle in (graph, node, node.output, node.bodies["then_branch"]):
        assert r"é\x1b[2J\x0a" in repr(handle)
        assert repr(handle).isprintable()


@pytest.mark.parametrize("engine", ENGINES)
def test_chosen_outputs_and_an_overridden_default(engine):
    results = tg.Session(MODEL, engine=engine).run({"x": X, "w": [3]}, outputs=("a", "scaled"))
    assert list(results) == ["a", "scaled"]
    assert_close(results["scaled"], 3 * X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tg.load(3), tg.InvalidArgumentError, "a path, bytes or a ModelProto, not int"),
        (lambda: tg.load(MODEL.graph), tg.InvalidArgumentError, "not GraphProto"),
        (lambda: tg.load("a\0b"), tg.InvalidArgumentError, "null character"),
        (lambda: tg.load("no such \udcff.onnx"), OSError, r"no such \\xff.onnx"),
        (lambda: tg.load(b"\xff" * 20), tg.InvalidModelError, "ONNX"),
        (lambda: tg.load(MODEL).save(None), tg.InvalidArgumentError, "expected a path"),
        (lambda: tg.Session(MODEL, engine="fast"), ValueError, "'tuned' or 'reference' but is 'fast'"),
        (lambda: tg.Session(MODEL, precision="f8"), ValueError, "'f16' or 'bf16' but is 'f8'"),
        (lambda: tg.Session(MODEL, threads=-1), ValueError, "threads .* is -1"),
        (lambda: tg.Session(MODEL, threads="2"), ValueError, "threads .* is '2'"),
        (lambda: tg.Session(MODEL).run([X]), ValueError, "must be a dict .* not list"),
        (lambda: tg.Session(MODEL).run({0: X}), ValueError, "name must be a str but is 0"),
        (lambda: tg.Session(MODEL).run({"x": X}, "z"), ValueError, "list of names but is 'z'"),
        (
            lambda: tg.Session(parse_model("g (float x) => (float y) { y = Odd(x) }")),
            tg.UnsupportedError,
            "Odd",
        ),
    ],
)
def test_errors_are_one_family(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, tg.Error)
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type


def test_threads_share_a_session():
    session = tg.Session(MODEL)
    feeds = [random(size, 1, 2) for size in range(1, 60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run({"x": x})["z"], feeds))
    assert_close(results, [-2 * x for x in feeds])


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_stops_a_run(engine):
    """The timer is Python code, so it can fire only if the run has released the GIL."""
    session = tg.Session(counting_model(), engine=engine)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            session.run(FOREVER)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert session.run(BRIEF)["total"] == 3


def test_the_stubs_name_every_public_member():
    stubs = resources.files("tensorgraft").joinpath("_native.pyi").read_text()
    for owner in (tg.Graph, tg.Session):
        for name, member in inspect.getmembers(owner):
            if not name.startswith("_"):
                assert f"def {name}(" in stubs
                assert member.__doc__
