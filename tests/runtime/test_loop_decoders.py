"""Models that decode inside one Loop."""

import os
import subprocess
import sys

import numpy as np
import pytest
from decoder_styles import BOS, CACHES, EOS, LOOPS, PAD, decoder
from onnx import helper, numpy_helper

from harness import check_model, random, run_onnxruntime
from loop_decoder import loop_decoder
from tensorgraft.compat import onnxruntime


def test_workload_gives_onnxruntimes_tokens():
    model = loop_decoder(max_tokens=40, width=32, heads=4, vocab=200)
    feeds = {"image": random(1, 1, 384, 384)}
    (tokens,) = run_onnxruntime(model, feeds)
    assert len(np.unique(tokens)) > 5
    check_model(model, feeds, tokens)


COUNTING_MALLOC = """
#include <cstddef>
extern "C" {
void* __libc_malloc(size_t);
long mallocs;
void* malloc(size_t bytes) { return ++mallocs, __libc_malloc(bytes); }
}"""
COUNT_IN_A_RUN = """
import ctypes, sys, numpy as np, tensorgraft as tg
mallocs = ctypes.c_long.in_dll(ctypes.CDLL(None), "mallocs")
for path in sys.argv[1:]:
    session, feeds = tg.Session(path), {"image": np.ones((1, 1, 384, 384), np.float32)}
    counts = []
    # A worker allocates its scratch in whichever run it first meets a task of each kind.
    for _ in range(5):
        before = mallocs.value
        length = session.run(feeds)["sequence"].shape[1]
        counts.append(mallocs.value - before)
    print(length, min(counts))"""


@pytest.mark.plain_build
def test_a_step_allocates_nothing_while_the_caches_have_room(tmp_path):
    library = tmp_path / "counting.so"
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library], input=COUNTING_MALLOC, text=True, check=True
    )
    paths = [tmp_path / f"{length}.onnx" for length in (180, 230)]
    for path in paths:
        path.write_bytes(loop_decoder(int(path.stem), width=32, heads=4, vocab=200).SerializeToString())
    environment = os.environ | {"LD_PRELOAD": str(library), "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", COUNT_IN_A_RUN, *paths], env=environment)
    short, few, long, many = map(int, printed.split())
    assert long - short == 50
    assert 0 < few == many


@pytest.mark.parametrize("style", LOOPS)
def test_rows_of_a_batch_end_at_different_trips(style):
    feeds = {"image": random(3, 6, 4)}
    (tokens,) = run_onnxruntime(decoder(style), feeds)
    assert set(tokens[:, -1]) == {EOS, PAD}
    check_model(decoder(style), feeds, tokens)


def bodies(node):
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def prune(graph):
    """Drops what the outputs do not need, at every depth, and returns the names that are read."""
    needed = {output.name for output in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed = needed.union(node.input, *map(prune, bodies(node)))
    for index, initializer in reversed(list(enumerate(graph.initializer))):
        if initializer.name not in needed:
            del graph.initializer[index]
    return needed


def always_predict(model, token):
    """Leaves only the logic that decides when to stop."""
    (body,) = (body for node in model.graph.node for body in bodies(node))
    for node in body.node:
        output = node.output[0]
        if node.op_type == "ArgMax":
            value = numpy_helper.from_array(np.array([[token]], np.int64))
            node.CopyFrom(helper.make_node("Constant", [], [output], value=value))
        elif output.removeprefix("new_") in CACHES:
            node.CopyFrom(helper.make_node("Identity", [output.removeprefix("new_")], [output]))
    prune(model.graph)
    assert "MatMul" not in {node.op_type for node in [*body.node, *model.graph.node]}


@pytest.mark.parametrize(("style", "generated"), [("paddle", [7] * 2560), ("pytorch", [7] * 1535 + [EOS])])
def test_where_generation_stops(style, generated):
    model = decoder(style)
    always_predict(model, 7)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    (tokens,) = session.run(None, {session.get_inputs()[0].name: np.zeros((1, 6, 4), np.float32)})
    assert tokens.tolist() == [[BOS, *generated]]
