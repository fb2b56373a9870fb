"""What each release stored must still open, and mean the same. Each folder here holds one release's files."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from stored_cases import LAYER_FEEDS, OPERATOR_FILES, layer_outputs

import tensorgraft as tg
import tensorgraft.compat.dataflow as df
from harness import ENGINES, assert_close, run, run_onnxruntime
from tensorgraft import flow


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize("file", OPERATOR_FILES)
def test_operators_keep_their_meaning(release, file, optimized, engine):
    graph = tg.load(release / file)
    if optimized:
        tg.optimize(graph, fuse=True)
    check_cases(tg.Session(graph.to_bytes(), engine=engine), file)


def test_an_older_version_of_a_domain_outlasts_pickling(release):
    graph = pickle.loads(pickle.dumps(tg.load(release / "speculative.onnx")))
    check_cases(pickle.loads(pickle.dumps(tg.Session(graph))), "speculative.onnx")


def check_cases(session, file):
    _, cases = OPERATOR_FILES[file]
    feeds = {key: x for name, case in cases.items() for key, x in case.feeds(name).items()}
    results = session.run(feeds)
    for name, case in cases.items():
        for index, expected in enumerate(case.expected):
            rounded = np.float32(expected) if expected.dtype == np.float64 else expected
            assert_close(results[f"{name}.y{index}"], rounded, label=f"{name}.y{index}")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fused_model(release, engine):
    path = release / "fused_layer.onnx"
    fused = sorted(node.op_type for node in onnx.load(path).graph.node if node.domain == "tensorgraft")
    assert fused == ["Dense", "FusedAttention", "FusedAttention", "FusedAttention"]
    assert_close(run(path, LAYER_FEEDS, engine), layer_outputs())


def test_a_fused_model_is_optimised_again_for_other_runtimes(release):
    graph = tg.load(release / "fused_layer.onnx")
    tg.optimize(graph, fuse=True)
    assert_close(run_onnxruntime(graph.to_bytes(), LAYER_FEEDS), layer_outputs())


def test_a_pickled_graph(release):
    graph = pickle.loads((release / "graph.pickle").read_bytes())
    assert isinstance(graph, tg.Graph)
    assert_close(run(graph, LAYER_FEEDS), layer_outputs())


@pytest.mark.parametrize(("name", "threads"), [("session", 3), ("reference_session", 1)])
def test_a_pickled_session(release, name, threads):
    session = pickle.loads((release / f"{name}.pickle").read_bytes())
    assert session.threads == threads
    assert_close(list(session.run(LAYER_FEEDS).values()), layer_outputs())


def test_a_pickled_session_keeps_its_engine_and_precision(release):
    with pytest.raises(tg.Error, match="only the tuned engine"):
        pickle.loads((release / "reference_session.pickle").read_bytes()).profile(LAYER_FEEDS)
    session = pickle.loads((release / "bf16_session.pickle").read_bytes())
    # Scores of up to 9 are each rounded to 8 bits before the softmax.
    assert_close(list(session.run(LAYER_FEEDS).values()), layer_outputs(), atol=9 * 2**-6)


def test_a_placement_file(release):
    double = flow.stage(lambda x: 2 * x, name="double")
    negate = flow.stage(lambda x: -x, name="negate")
    with flow.Pipeline(lambda x: negate(double(x)), placement=release / "placement.json") as pipeline:
        assert list(pipeline.map([1, 2])) == [-2, -4]
        assert [(stage.capacity, stage.replicas) for stage in pipeline.stats()] == [(2, 3), (5, 1)]


def test_a_deploy_file(release):
    count = df.pyflow(lambda counts: [*counts, df.get_running_instance_num()])
    df.init({})
    try:
        x = df.FlowData()
        first, second = count.fnode().set_alias("first"), count.fnode().set_alias("second")
        options = {"ge.experiment.data_flow_deploy_info_path": str(release / "deployment.json")}
        graph = df.FlowGraph([second(first(x))], options)
        assert (graph.feed({x: []}), graph.fetch()) == (0, ([[3, 2]], 0))
    finally:
        df.finalize()
