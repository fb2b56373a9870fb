"""Threads and forked children that share a graph."""

import contextlib
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorgraft as tg
from harness import parse_model
from tensorgraft import ops, pattern

LENGTH = 60
X = np.float32([[0.5, -2]])
Y = X * (-1) ** LENGTH


def chain():
    nodes = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(LENGTH))
    return tg.load(parse_model(f"g (float[1, 2] v0) => (float[1, 2] v{LENGTH}) {{ {nodes} }}"))


def run(source):
    (result,) = tg.Session(source, threads=1).run({"v0": X}).values()
    return result


def edit(graph):
    """No single call changes what the graph computes."""
    for node in graph.nodes("Neg")[:10]:
        graph.replace(node.output, graph.add_node("Neg", node.inputs).output)
    graph.prune()


def saved(graph, path):
    graph.save(path)
    return path


def agrees_with_itself(graph, _):
    assert tg.compare(graph).agree
    return graph


READERS = {
    "save": saved,
    "session": lambda graph, _: graph,
    "pickle": lambda graph, _: pickle.loads(pickle.dumps(graph)),
    "compare": agrees_with_itself,
    "extract": lambda graph, _: graph.extract(),
    "free_batch": lambda graph, _: graph.free_batch() if graph.inputs[0].shape[0] == 1 else None,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_sees_the_graph_between_two_edits(reader, tmp_path):
    graph = chain()

    def read():
        for _ in range(30):
            np.testing.assert_array_equal(run(READERS[reader](graph, tmp_path / "m.onnx") or graph), Y)

    with ThreadPoolExecutor(2) as pool:
        reading = pool.submit(read)
        while not reading.done():
            edit(graph)
        reading.result()


def in_rule(graph, callback):
    rule = tg.Rule("waits", pattern.op("Neg", pattern.any()), lambda match, builder: callback())
    tg.optimize(graph, rules=[rule], only=["waits"])


def in_body(graph, callback):
    x = graph.value("v0")
    ops.if_(ops.reduce_sum(x) > 0, lambda: callback() or x, lambda: x)


@contextlib.contextmanager
def paused(enter, graph):
    """Another thread stays in a callback for the graph meanwhile."""
    entered, released = threading.Event(), threading.Event()

    def wait():
        entered.set()
        released.wait()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(enter, graph, wait)
        done.add_done_callback(lambda _: entered.set())
        entered.wait()
        try:
            yield
        finally:
            released.set()
        done.result()


@pytest.mark.parametrize("enter", [in_rule, in_body])
def test_a_call_does_not_wait_for_a_callback_that_may_wait_for_it(enter):
    graph = chain()
    value = graph.value("v1")
    calls = [graph.prune, graph.to_bytes, graph.check, graph.copy, lambda: value.shape, lambda: -value]
    calls += [lambda: tg.Session(graph), lambda: tg.draw(graph), lambda: tg.merge(graph, graph)]
    with paused(enter, graph):
        for call in calls:
            with pytest.raises(tg.InvalidArgumentError, match="another thread is running a rule, a body"):
                call()
    np.testing.assert_array_equal(run(graph), Y)


def succeeds_in_child(call):
    if not (child := os.fork()):
        code = 1
        try:
            call()
            code = 0
        finally:
            os._exit(code)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_can_use_a_graph_that_was_being_saved(tmp_path):
    graph, stop = chain(), threading.Event()

    def checkpoint():
        while not stop.is_set():
            graph.save(tmp_path / "m.onnx")

    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            pool.submit(checkpoint)
        try:
            assert all(succeeds_in_child(lambda: edit(graph)) for _ in range(10))
        finally:
            stop.set()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_is_refused_a_graph_that_was_being_changed():
    graph = chain()

    def is_refused():
        with pytest.raises(tg.Error, match="when the process was forked"):
            graph.to_bytes()

    with paused(in_rule, graph):
        assert succeeds_in_child(is_refused)
