"""A Session in a process that lives long: threads, forks, pickles, memory, and files that change."""

import copy
import gc
import multiprocessing
import os
import pickle
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import soak
import tensorgraft as tg
from harness import ENGINES, assert_close, parse_model, random
from soak import resident_bytes

engines = pytest.mark.parametrize("engine", ENGINES)
MB = 10**6
W = random(64, 64) / 8
# Enough rows for the pool to share.
X = random(1000, 64)
Y = (np.maximum(X.astype(np.float64) @ W, 0) @ W).max(axis=1).astype(np.float32)


def layers():
    text = """g (float[n, 64] x) => (float[n] y) {
        p = MatMul(x, w) h = Relu(p) q = MatMul(h, w) y = ReduceMax <keepdims = 0, axes = [1]> (q) }"""
    return parse_model(text, opset=17, w=W)


def in_new_process(function, *arguments):
    """For what depends on a process's threads or memory, which other tests have touched."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def test_threads_with_changing_shapes_get_right_results():
    wrong, _ = soak.soak(runs=4000, threads=8)
    assert wrong == 0


def share_one_pool_and_rest():
    before = thread_ids()
    sessions = [tg.Session(layers(), threads=3) for _ in range(20)]
    for session in sessions:
        assert_close(session.run({"x": X})["y"], Y)
    workers = thread_ids() - before
    assert len(workers) == 2

    def statuses():
        return [Path(f"/proc/self/task/{worker}/status").read_text() for worker in sorted(workers)]

    def switches():
        return [status[status.index("voluntary_ctxt_switches") :] for status in statuses()]

    for _ in range(500):
        time.sleep(0.02)
        if all("(sleeping)" in status for status in statuses()):
            break
    asleep = switches()
    time.sleep(0.2)
    assert all("(sleeping)" in status for status in statuses())
    assert switches() == asleep

    with ThreadPoolExecutor(8) as callers:
        results = list(callers.map(lambda session: session.run({"x": X})["y"], sessions * 5))
    assert_close(results, [Y] * 100)


def test_sessions_share_one_pool_that_sleeps_while_idle():
    in_new_process(share_one_pool_and_rest)


def test_the_default_count_of_threads_follows_the_affinity_mask():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert tg.Session(layers()).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


def fork_workers():
    session = tg.Session(layers(), threads=2)
    session.run({"x": X})

    def work():
        assert_close(session.run({"x": X})["y"], Y)
        assert len(thread_ids()) == 2

    def serve():
        while not stop.is_set():
            for rows in range(1, 20):
                session.run({"x": X[:rows]})

    def fork():
        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
        child.join(120)
        assert child.exitcode == 0

    fork()
    stop = threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    for _ in range(20):
        fork()
    stop.set()
    assert_close(session.run({"x": X})["y"], Y)


def test_a_child_forked_after_or_during_runs_has_its_own_pool():
    in_new_process(fork_workers)


@engines
def test_graphs_and_sessions_pickle(engine, tmp_path):
    tg.load(layers()).save(tmp_path / "model.onnx", external_data=True)
    graph = tg.load(tmp_path / "model.onnx")
    session = tg.Session(graph, threads=3, engine=engine)
    pickles = pickle.dumps(graph), pickle.dumps(session)
    for file in tmp_path.iterdir():
        file.unlink()
    assert pickle.loads(pickles[0]).text() == graph.text()
    for restored in (pickle.loads(pickles[1]), copy.deepcopy(session)):
        assert (restored.threads, restored.inputs) == (3, session.inputs)
        np.testing.assert_array_equal(restored.run({"x": X})["y"], session.run({"x": X})["y"])
        assert restored.__getstate__()[1:] == session.__getstate__()[1:]


def test_a_session_with_local_functions_pickles():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[2] x) => (float[2] y) { y = my.Twice(x) }
        <domain: "my", opset_import: ["": 21]> Twice (a) => (b) { b = Add(a, a) }""")
    restored = pickle.loads(pickle.dumps(tg.Session(model)))
    assert restored.run({"x": [1, 2]})["y"].tolist() == [2, 4]


def test_errors_pickle():
    with pytest.raises(tg.TimeLimitError) as raised:
        tg.Session(layers()).run({"x": X}, timeout=0)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert (type(restored), str(restored)) == (tg.TimeLimitError, str(raised.value))


def memory_after_huge_inputs(engine, callers):
    session = tg.Session(layers(), engine=engine)
    session.run({"x": X})
    usual = resident_bytes()
    together = threading.Barrier(callers)

    def run_huge(_):
        feeds = {"x": np.zeros((200_000, 64), np.float32)}
        together.wait()
        session.run(feeds)

    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(run_huge, range(callers)))
    for _ in range(5 if callers == 1 else 70):
        session.run({"x": X[:10]})
    return resident_bytes() - usual


@pytest.mark.parametrize(("engine", "callers"), [("reference", 1), ("tuned", 1), ("tuned", 3)])
@pytest.mark.plain_build
def test_memory_comes_back_after_huge_inputs(engine, callers):
    # Each intermediate value takes 51 MB.
    assert in_new_process(memory_after_huge_inputs, engine, callers) < 15 * MB


def memory_after_many_shapes_and_outputs():
    steps = " ".join(f"v{i + 1} = Softmax(v{i})" for i in range(40))
    session = tg.Session(parse_model(f"g (float[n, m] v0) => (v40) {{ {steps} }}"), threads=1)
    names = [f"v{i}" for i in range(1, 40)]

    def visit(sizes):
        for size in sizes:
            session.run({"v0": X[: 1 + size // 40, : 1 + size % 40]})
            if size % 4 == 0:
                session.run({"v0": X[:1]}, [names[size % 39], names[size // 39 % 39]])
        return resident_bytes()

    return -visit(range(100)) + visit(range(100, 1600))


@pytest.mark.plain_build
def test_caches_for_shapes_and_outputs_are_bounded():
    # A binding takes over 10 kB, and a program over 50 kB.
    assert in_new_process(memory_after_many_shapes_and_outputs) < 2 * MB


@engines
def test_outputs_outlive_their_session_and_its_file(engine, tmp_path):
    weight = random(300_000)
    text = "g (float[n] x) => (a, b, c) { a = Identity(w) b = Identity(x) c = Add(x, w) }"
    onnx.save(parse_model(text, w=weight), tmp_path / "model.onnx")
    session = tg.Session(tmp_path / "model.onnx", engine=engine)
    outputs = session.run({"x": 2 * weight})
    session.run({"x": 0 * weight})
    del session
    gc.collect()
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert_close(list(outputs.values()), [weight, 2 * weight, 3 * weight])


def lookup(seed):
    """Large enough to be mapped, with a weight that is never packed."""
    table = random(5000, 64, seed=seed)
    text = "g (int64[n] i) => (y) { rows = Gather(table, i) y = MatMul(rows, w) }"
    return tg.load(parse_model(text, table=table, w=W)), table


@engines
@pytest.mark.parametrize("external_data", [False, True])
def test_replacing_or_deleting_the_file_leaves_a_session_alone(engine, external_data, tmp_path):
    (old, table), (new, _) = lookup(1), lookup(2)
    old.save(tmp_path / "model.onnx", external_data=external_data)
    session = tg.Session(tmp_path / "model.onnx", engine=engine)
    new.save(tmp_path / "model.onnx", external_data=external_data)
    assert_close(session.run({"i": [0, 4999]})["y"], table[[0, 4999]] @ W)
    for file in tmp_path.iterdir():
        file.unlink()
    # Asking for an inner value compiles again, from the old file's weights.
    assert_close(list(session.run({"i": [2500]}, ["rows", "y"]).values()), [table[[2500]], table[[2500]] @ W])


def test_a_model_loaded_from_bytes_survives_its_file_being_truncated(tmp_path):
    graph, table = lookup(1)
    graph.save(tmp_path / "model.onnx")
    session = tg.Session((tmp_path / "model.onnx").read_bytes())
    os.truncate(tmp_path / "model.onnx", 0)
    assert_close(session.run({"i": [4999]})["y"], table[[4999]] @ W)
