"""A test that takes `ort` runs on ONNX Runtime too, which shows that it expects the real behaviour."""

import importlib
import queue
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import tensorgraft as tg
import tensorgraft.compat.onnxruntime as ours
from endless import BRIEF, FOREVER, counting_model
from harness import assert_close, op_model, parse_model, random

MODEL = parse_model(
    """net (float[n, 2] x, float[1] w = {2}) => (float[n, 2] y, int64[2] size) {
        y = Mul(x, w)
        size = Shape(x)
    }"""
)
X = random(3, 2)
SIZE = np.array([3, 2])


@pytest.fixture(params=[onnxruntime, ours], ids=["real", "ours"])
def ort(request):
    return request.param


@pytest.fixture
def errors(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


def open_session(ort, model=MODEL, options=None, **keywords):
    options = options or ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 2
    return ort.InferenceSession(model.SerializeToString(), options, **keywords)


def described(arguments):
    return [(argument.name, argument.type, argument.shape) for argument in arguments]


def test_run(ort, tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    session = ort.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    for everything in (None, []):
        assert_close(session.run(everything, {"x": X}), [2 * X, SIZE])
    assert_close(session.run(["size", "y", "size"], {"x": X.tolist()}), [SIZE, 2 * X, SIZE])
    assert_close(session.run(output_names=["y"], input_feed={"x": X, "w": np.float32([5])}), [5 * X])


def test_declarations_and_other_kinds_of_value(ort):
    model = parse_model(
        """g (double[n, ?, 1] a, float[1] w = {2}, seq(int64[3]) s, optional(float[2]) p, string t)
           => (seq(int64[3]) s2, optional(float[2]) p2, string t2) {
            s2 = Identity(s) p2 = Identity(p) t2 = Identity(t)
        }"""
    )
    session = open_session(ort, model)
    kinds = [("seq(tensor(int64))", []), ("optional(tensor(float))", [2]), ("tensor(string)", [])]
    assert described(session.get_inputs()) == [
        ("a", "tensor(double)", ["n", None, 1]),
        *((name, *kind) for name, kind in zip("spt", kinds)),
    ]
    assert described(session.get_outputs()) == [(f"{name}2", *kind) for name, kind in zip("spt", kinds)]
    feeds = {"a": np.ones((1, 1, 1)), "s": [np.arange(3)], "t": np.array("a")}
    assert_close(session.run(None, feeds), [[np.arange(3)], None, np.array("a")])
    assert described(open_session(ort).get_overridable_initializers()) == [("w", "tensor(float)", [1])]


@pytest.mark.parametrize("code", [*range(1, 14), *range(16, 23)], ids=onnx.TensorProto.DataType.Name)
def test_type_names(ort, code):
    model, _ = op_model("Shape", [np.empty(0, onnx.helper.tensor_dtype_to_np_dtype(code))], opset=21)
    name = onnx.TensorProto.DataType.Name(code).lower()
    assert open_session(ort, model).get_inputs()[0].type == f"tensor({name})"


def test_model_metadata(ort):
    model = onnx.ModelProto(producer_name="p", domain="d", model_version=7, doc_string="about")
    model.MergeFrom(MODEL)
    model.graph.doc_string = "inside"
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}"})
    meta = open_session(ort, model).get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version, meta.description) == ("p", "d", 7, "about")
    assert (meta.graph_name, meta.graph_description) == ("net", "inside")
    assert meta.custom_metadata_map == {"names": "{0: 'cat'}"}


def test_a_missing_provider_warns_and_the_cpu_stands_in(ort):
    assert "CPUExecutionProvider" in ort.get_available_providers()
    assert ort.get_device() == "CPU"
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = open_session(
            ort, providers=[("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields_and_defaults(name):
    real, mine = getattr(onnxruntime, name)(), getattr(ours, name)()
    fields = [field for field in dir(real) if field[0] != "_" and not callable(getattr(real, field))]
    assert len(fields) > 4
    for field in fields:
        value = getattr(real, field)
        assert getattr(mine, field) == getattr(value, "value", value), field
    with pytest.raises(AttributeError):
        mine.misspelt = 1


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enumerations_are_the_same(name):
    real = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
    assert getattr(ours, name).__members__ == real


def test_tuning_options_are_accepted(ort):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    session = open_session(ort, options=options)
    assert session.get_session_options().intra_op_num_threads == 2
    assert_close(session.run(["y"], {"x": X}), [2 * X])


def test_a_free_dimension_can_be_fixed(ort, errors):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    session = open_session(ort, options=options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, 2]
    assert_close(session.run(["y"], {"x": X}), [2 * X])
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X[:2]})


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda o: setattr(o, "optimized_model_filepath", "fast.ort"), "optimized_model_filepath"),
        (lambda o: o.add_session_config_entry("session.load_model_format", "ORT"), "load_model_format=ORT"),
        (lambda o: o.register_custom_ops_library("custom.so"), "custom operators"),
        (lambda o: o.add_external_initializers(["w"], [None]), "add_external_initializers"),
        (lambda o: open_session(ours, read_config_from_model=True), "read_config_from_model"),
        (lambda o: ours.OrtValue.ortvalue_from_numpy(X, "dml"), "'dml'"),
        (lambda o: open_session(ours).io_binding().bind_output("y", "dml"), "'dml'"),
    ],
)
def test_what_cannot_be_honoured_raises(use, message):
    options = ours.SessionOptions()
    with pytest.raises(tg.UnsupportedError, match=message):
        use(options)
        open_session(ours, options=options)


def test_a_missing_name_says_so():
    with pytest.raises(AttributeError, match=r"does not provide onnxruntime\.SparseTensor"):
        _ = ours.SparseTensor


def test_exceptions(ort, errors, tmp_path):
    session = open_session(ort)
    for names, feeds in [(["q"], {"x": X}), (None, {"x": X.astype(np.float64)}), (None, {"x": X, "q": X})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, feeds)
    with pytest.raises(ValueError, match="'x'"):
        session.run(None, {})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "missing.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"\xff" * 20)


def test_terminate(ort, errors):
    session, options = open_session(ort, counting_model()), ort.RunOptions()
    options.log_severity_level = 4
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    for feeds in (FOREVER, BRIEF):
        with pytest.raises(errors.Fail):
            session.run(None, feeds, options)
    options.terminate = False
    assert session.run(None, BRIEF, options)[0] == 3


def test_run_async(ort):
    session, replies = open_session(ort), queue.Queue()
    wide = X.astype(np.float64)

    def reply(outputs, data, error):
        replies.put((outputs, data, error, threading.current_thread()))

    session.run_async(["y"], {"x": X}, reply, "good")
    outputs, data, error, thread = replies.get(timeout=30)
    assert_close(outputs, [2 * X])
    assert (data, error) == ("good", "")
    assert thread is not threading.current_thread()
    session.run_async(["y"], {"x": wide}, reply, "bad")
    outputs, data, error, _ = replies.get(timeout=30)
    assert (outputs, data) == ([], "bad")
    assert "float" in error


def test_ort_values(ort):
    x = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(x)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.device_name(), value.is_tensor(), value.has_value()) == ("cpu", True, True)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (x.ctypes.data, 24)
    value.update_inplace(-X)
    assert_close([x, np.from_dlpack(value)], [-X, -X])
    session = open_session(ort)
    assert_close(session.run(["y"], {"x": value}), [-2 * X])
    assert_close(session.run_with_ort_values(["y"], {"x": value})[0].numpy(), -2 * X)
    assert (
        ort.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.INT64).data_type() == "tensor(int64)"
    )
    bits = np.zeros(2, np.uint16)
    assert ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 16).data_type() == "tensor(bfloat16)"


def test_io_binding_allocates_outputs(ort):
    session = open_session(ort)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("size")
    binding.bind_output("y", "cpu")
    session.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu(), [SIZE, 2 * X])
    assert_close(binding.get_outputs()[1].numpy(), 2 * X)


def test_io_binding_reads_and_writes_the_callers_memory(ort):
    session = open_session(ort)
    binding = session.io_binding()
    x, y, size = X.copy(), np.zeros_like(X), ort.OrtValue.ortvalue_from_shape_and_type([2], np.int64)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("size", size)
    for scale in (1, 4):
        x[:] = scale * X
        session.run_with_iobinding(binding)
        assert_close([y, size.numpy()], [2 * scale * X, SIZE])


def test_a_bound_buffer_must_fit():
    session = open_session(ours)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    with pytest.raises(tg.InvalidArgumentError, match="no output is bound"):
        session.run_with_iobinding(binding)
    with pytest.raises(tg.InvalidArgumentError, match="null address"):
        binding.bind_input("x", "cpu", 0, np.float32, [3, 2], 0)
    binding.bind_ortvalue_output("y", ours.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32))
    with pytest.raises(
        tg.InvalidArgumentError, match=r"'y': cannot write float32\[3, 2\] into float32\[1, 2\]"
    ):
        session.run_with_iobinding(binding)
