"""Once `load` or `Session` has returned, nothing that happens to the files matters."""

import os
import pickle
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import ENGINES, assert_close, parse_model, random, run_onnxruntime
from tensorgraft import flow
from tensorgraft.compat import onnxruntime

# Each way in which a step keeps a weight. The table is both looked up and packed, and makes the file large.
TEXT = """g (int64[2] i, float[1,33,6,6] image) => (float[2,19] y, float[2,4000] z, float[1,21,2,2] c) {
    rows = Gather(table, i)
    plain = MatMul(rows, w1)
    turned = Gemm<transB = 1>(plain, w2, bias)
    shaped = Reshape(flat, sizes)
    reshaped = MatMul(turned, shaped)
    y = MatMul(reshaped, w3)
    z = Gemm<transB = 1>(rows, table)
    spread = Conv(image, pointwise)
    c = Conv<strides = [2, 2]>(spread, filters)
}"""
SHAPES = {"table": (4000, 70), "w1": (70, 131), "w2": (67, 131), "bias": (67,), "flat": (67 * 99,)}
SHAPES |= {"w3": (99, 19), "pointwise": (75, 33, 1, 1), "filters": (21, 75, 3, 3)}
WEIGHTS = {name: random(*shape) / 8 for name, shape in SHAPES.items()}
FEEDS = {"i": np.int64([0, 3999]), "image": random(1, 33, 6, 6)}


def model():
    return parse_model(TEXT, opset=18, sizes=np.int64([67, 99]), **WEIGHTS)


@pytest.fixture(scope="module")
def expected():
    return run_onnxruntime(model(), FEEDS)


@pytest.fixture(params=["inline", "external"])
def path(request, tmp_path):
    onnx.save(model(), tmp_path / "model.onnx", save_as_external_data=request.param == "external")
    return tmp_path / "model.onnx"


def spoil(folder):
    """Writes into the files. A truncation would end the tests where this only fails one."""
    assert str(folder) not in Path("/proc/self/maps").read_text()
    for file in folder.iterdir():
        with open(file, "r+b") as stream:
            stream.write(b"\xff" * file.stat().st_size)


def check(results, expected):
    assert_close(list(results), expected, rtol=1e-4, atol=1e-4)


def test_a_graph(path, expected):
    graph = tg.load(path)
    spoil(path.parent)
    with open(path, "wb") as file:
        file.write(graph.to_bytes())
    check(tg.Session(graph).run(FEEDS).values(), expected)
    check(tg.Session(path).run(FEEDS).values(), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_session_and_what_it_compiles_later(path, engine, expected):
    session = tg.Session(path, engine=engine)
    spoil(path.parent)
    check(session.run(FEEDS).values(), expected)
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(lambda _: session.run(FEEDS, ["y", "z", "c", *WEIGHTS]), range(3)):
            check([results[name] for name in "yzc"], expected)
            for name, weight in WEIGHTS.items():
                np.testing.assert_array_equal(results[name], weight, name)


def test_a_pickled_session(path, expected):
    session = tg.Session(path)
    spoil(path.parent)
    check(pickle.loads(pickle.dumps(session)).run(FEEDS).values(), expected)


def test_a_forked_child_and_its_parent_both_compile_again(path):
    session = tg.Session(path, threads=1)
    spoil(path.parent)
    is_right = False
    child = os.fork()
    try:
        is_right = np.array_equal(session.run(FEEDS, ["w2"])["w2"], WEIGHTS["w2"])
    finally:
        if child == 0:
            os._exit(0 if is_right else 1)
    assert (is_right, os.waitpid(child, 0)[1]) == (True, 0)


def test_packing_loses_no_bit(tmp_path):
    weight = np.random.default_rng(0).integers(0, 2**32, (513, 515), np.uint32).view(np.float32)
    onnx.save(parse_model("g (float[1,513] x) => (y) { y = MatMul(x, w) }", w=weight), tmp_path / "m.onnx")
    session = tg.Session(tmp_path / "m.onnx")
    spoil(tmp_path)
    assert session.run({}, ["w"])["w"].tobytes() == weight.tobytes()


def test_two_weights_at_one_place_of_a_data_file(tmp_path):
    weight = random(600, 500)
    shared = parse_model("g (float[1,600] x) => (y, z) { y = MatMul(x, a) z = Mul(x0, b) }", x0=np.float32(2))
    weight.tofile(tmp_path / "data")
    for name in "ab":
        tensor = shared.graph.initializer.add(name=name, dims=weight.shape, data_type=1, data_location=1)
        tensor.external_data.add(key="location", value="data")
    (tmp_path / "m.onnx").write_bytes(shared.SerializeToString())
    session = tg.Session(tmp_path / "m.onnx")
    spoil(tmp_path)
    np.testing.assert_array_equal(session.run({"x": random(1, 600)})["z"], 2 * weight)


def test_the_onnxruntime_adapter_and_a_pipeline(path, expected):
    session, stage = onnxruntime.InferenceSession(path), flow.model(path)
    spoil(path.parent)
    check(session.run(None, FEEDS), expected)
    with flow.Pipeline(stage) as pipeline:
        [results] = pipeline.map([tuple(FEEDS.values())])
    check(results, expected)


def test_without_a_temporary_folder(path, expected, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(path.parent / "absent"))
    session = tg.Session(path)
    spoil(path.parent)
    check(list(session.run(FEEDS, ["y", "z", "c", "rows"]).values())[:3], expected)


def test_under_a_limit_on_the_size_of_files(path, expected):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        graph = tg.load(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    spoil(path.parent)
    check(tg.Session(graph).run(FEEDS).values(), expected)


def test_no_descriptor_is_kept(path):
    before = len(os.listdir("/proc/self/fd"))
    kept = tg.load(path), tg.Session(path)
    assert len(os.listdir("/proc/self/fd")) == before, kept


def test_weights_stay_mapped_on_request(path, expected):
    graph = tg.load(path, mapped=True)
    assert str(path.parent) in Path("/proc/self/maps").read_text()
    check(tg.Session(graph).run(FEEDS).values(), expected)


@pytest.mark.parametrize("source", ["path", "tg.load(path)"])
def test_a_session_holds_its_weights_once(tmp_path, source):
    weights = {f"w{i}": np.full((1024, 1024), i + 1, np.float32) for i in range(16)}
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(16))
    onnx.save(parse_model(f"g (float[1,1024] x0) => (x16) {{ {nodes} }}", **weights), tmp_path / "m.onnx")
    script = f"""if True:
        import sys, tensorgraft as tg
        def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        path, before = sys.argv[1], peak()
        session = tg.Session({source}, threads=2)
        print(peak() - before)"""
    environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])}
    kilobytes = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.onnx"], env=environment)
    # With one copy more it would be twice the file.
    assert int(kilobytes) * 1024 < 1.75 * (tmp_path / "m.onnx").stat().st_size
