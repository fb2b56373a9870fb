"""What packages rely on, though ONNX Runtime does not document it. Each test runs on the real package too."""

import contextlib
import json
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tensorgraft as tg
import tensorgraft.compat.onnxruntime as ours
from harness import assert_close, parse_model

CPU = "CPUExecutionProvider"
SCALE = parse_model(
    "g (float[n, 2] x) => (float[n, 2] y) <float[1] w = {2}> { z = Identity(x) y = Mul(z, w) }"
).SerializeToString()
X = np.float32([[1, 2]])


@pytest.fixture(params=[onnxruntime, ours], ids=["real", "ours"])
def ort(request):
    return request.param


def open_text(ort, text):
    return ort.InferenceSession(parse_model(text).SerializeToString())


@pytest.mark.parametrize(
    ("element", "given", "wanted"),
    [
        ("int64", [True, False], np.int64([1, 0])),
        ("int64", [1.5, -2.5], np.int64([1, -2])),
        ("bool", [0, 2], np.array([False, True])),
        ("float", [True, np.float64(0.5)], np.float32([1, 0.5])),
        ("float", ["1", "2.5"], np.float32([1, 2.5])),
        ("string", [1, "a"], np.array(["1", "a"], object)),
    ],
)
def test_a_list_takes_the_type_of_its_input(ort, element, given, wanted):
    session = open_text(ort, f"g ({element}[2] x) => ({element}[2] y) {{ y = Identity(x) }}")
    np.testing.assert_array_equal(session.run(None, {"x": given})[0], wanted, strict=True)


@pytest.mark.parametrize("given", [[[1, 2], [3]], [["a", "b"]], [[{}, 1]]])
def test_a_list_that_is_no_tensor(given):
    with pytest.raises(tg.InvalidArgumentError, match="input 'x' must be float32"):
        ours.InferenceSession(SCALE).run(None, {"x": given})


def test_a_scalar_input_takes_any_shape(ort):
    session = open_text(ort, "g (float x) => (float y) { y = Neg(x) }")
    for shape in [(1,), (), (2, 3), (4,)]:
        x = np.ones(shape, np.float32)
        assert_close(session.run(None, {"x": x}), [-x])
    assert_close(session.run(["y"], {"x": [2]}), [np.float32([-2])])


def test_output_shapes_are_refined(ort):
    session = open_text(
        ort,
        """g (float[n, 2] x) => (float[] a, float[p, q] b, float[?, ?] c, float[] d) {
            a = Abs(x) b = Abs(x) c = Abs(x) d = Concat<axis = 0>(x, x)
        }""",
    )
    assert [output.shape for output in session.get_outputs()] == [["n", 2], ["p", 2], ["n", 2], [None, 2]]


def test_the_source_is_kept(ort, tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(SCALE)
    sessions = [ort.InferenceSession(source) for source in (path, SCALE)]
    assert [(s._model_path, s._model_bytes) for s in sessions] == [(str(path), None), (None, SCALE)]


def test_an_unknown_keyword_is_ignored(ort):
    with pytest.warns(match="the nearest is 'providers'") if ort is ours else contextlib.nullcontext():
        assert ort.InferenceSession(SCALE, provider=CPU).get_providers() == [CPU]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("providers", "options"), [(CPU, None), ([[CPU, {}]], None), ([CPU], []), ([CPU], [None]), ([CPU], {})]
)
def test_providers_that_are_written_loosely(ort, providers, options):
    assert ort.InferenceSession(SCALE, None, providers, options).get_providers() == [CPU]


def test_a_negative_count_of_threads_is_the_default(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    assert_close(ort.InferenceSession(SCALE, options).run(None, {"x": X}), [2 * X])


def test_an_added_initializer_replaces_the_models(ort):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([5]))
    options.add_initializer("w", value)
    options.add_initializer("of another model", value)
    assert_close(ort.InferenceSession(SCALE, options).run(None, {"x": X}), [5 * X])


def test_the_optimised_model_is_saved(ort, tmp_path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = path = str(tmp_path / "fast.onnx")
    ort.InferenceSession(SCALE, options)
    assert [node.op_type for node in onnx.load(path).graph.node] == ["Mul"]
    assert_close(onnxruntime.InferenceSession(path).run(None, {"x": X}), [2 * X])


def test_a_dlpack_capsule_shares_its_memory(ort):
    x = X.copy()
    value = ort.OrtValue.from_dlpack(x.__dlpack__())
    value.update_inplace(-X)
    assert_close([x, value.numpy()], [-X, -X])


def test_bfloat16_through_dlpack():
    bits = np.uint16([0x3F80, 0x4000])
    theirs = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    value = ours.OrtValue.from_dlpack(theirs)
    assert (value.data_type(), value.data_ptr()) == ("tensor(bfloat16)", bits.ctypes.data)
    assert value.numpy().tolist() == [1, 2]


def test_names(ort):
    assert str(ort.GraphOptimizationLevel.ORT_ENABLE_ALL) == "GraphOptimizationLevel.ORT_ENABLE_ALL"
    assert ort.get_version_string() == ort.__version__
    assert ort.capi.onnxruntime_inference_collection.InferenceSession is ort.InferenceSession


def profiled(ort, prefix):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(prefix)
    return ort.InferenceSession(SCALE, options)


def test_a_profile(ort, tmp_path):
    session = profiled(ort, tmp_path / "run")
    for _ in range(3):
        assert_close(session.run(None, {"x": X}), [X * 2])
    path = session.end_profiling()
    assert_close(session.run(["y"], {"x": X}), [X * 2])
    assert session.end_profiling() == ""
    assert 0 < time.time_ns() - session.get_profiling_start_time_ns() < 100e9
    assert list(tmp_path.glob("run_*.json")) == [Path(path)]
    events = json.loads(Path(path).read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    products = [event for event in events if event["args"].get("op_name") == "Mul"]
    assert len(runs) == len(products) == 3
    for whole, step in zip(runs, products):
        assert (step["cat"], step["ph"], step["args"]["provider"]) == ("Node", "X", CPU)
        assert step["name"].endswith("_kernel_time")
        assert whole["ts"] <= step["ts"] <= whole["ts"] + whole["dur"]


def test_a_profile_is_written_when_its_session_goes(ort, tmp_path):
    profiled(ort, tmp_path / "run").run(None, {"x": X})
    (path,) = tmp_path.iterdir()
    assert "model_run" in [event["name"] for event in json.loads(path.read_text())]


def test_a_profile_that_cannot_be_written(tmp_path):
    with pytest.raises(tg.FileError, match="cannot write the profile"):
        profiled(ours, tmp_path / "missing" / "run")


def test_private_names_that_scripts_read(ort):
    session = ort.InferenceSession(SCALE, providers=[CPU])
    assert (session._providers, session._provider_options) == ([CPU], {CPU: {}})
    assert [arg.name for arg in session._inputs_meta + session._outputs_meta] == ["x", "y"]
    assert session._model_meta.graph_name == "g"
    assert ort.get_build_info().startswith("ORT Build Info")


def test_settings_of_the_whole_process(monkeypatch):
    """These would outlive the test in the real package."""
    for name in ("threads", "is_seeded"):
        monkeypatch.setattr(ours._environment.settings, name, 0)
    memory = ours.OrtMemoryInfo("Cpu", ours.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ours.OrtMemType.DEFAULT)
    ours.create_and_register_allocator(memory, ours.OrtArenaCfg({"arena_extend_strategy": 1}))
    ours.set_global_thread_pool_sizes(1, 1)
    ours.set_seed(7)
    options = ours.SessionOptions()
    options.use_per_session_threads = False
    assert ours.InferenceSession(SCALE, options)._session.threads == 1
    with pytest.warns(UserWarning, match="set_seed does not reach the RandomNormalLike"):
        open_text(ours, "g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }")
