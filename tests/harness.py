"""Tests an operator or a small model in a few lines, on both engines.

check_op("Add", [a, b], a + b)                          # against NumPy, with its dtype and shape
check_op("Conv", [x, Const(w)], strides=[2, 2])         # against ONNX Runtime; w is an initializer
check_op("Clip", [x, None, top], opset=13)              # None leaves an input out
check_op("Split", [x], (left, right), num_outputs=2)    # a tuple is several outputs; a list, a sequence
check_op_error("Gather", [x, np.int64(9)], "index 9")   # a regular expression for the message

model = parse_model("g (float[n] x) => (float[n] y) { t = Add(x, w) y = Relu(t) }", w=w)
check_model(model, {"x": x}, np.maximum(x + w, 0))
"""

from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper

import tensorgraft as tg

ENGINES = ("reference", "tuned")
OPSET = 23
IR_VERSION = 11
# Tolerances by the bytes of an element. Narrower floats and all other types must be equal.
TOLERANCES = {2: 2e-3, 4: 1e-5, 8: 1e-9}
BFLOAT16_TOLERANCE = 2**-6


@dataclass
class Const:
    """Marks an operator's input as an initializer."""

    value: np.ndarray


def random(*shape, dtype=np.float32, seed=0):
    """Standard normal numbers that depend only on the arguments."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape)).astype(dtype)


def declare(name, value, dynamic=False):
    """Declares an input that `value` fits. A list is a sequence."""
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, element, None)
    value = np.asarray(value)
    shape = [f"{name}_{axis}" for axis in range(value.ndim)] if dynamic else value.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def _initializers(constants):
    return [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]


def _model_of(graph, opset, domains=None):
    opsets = {"": opset, "ai.onnx.ml": 3, "com.microsoft": 1} | (domains or {})
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)


def make_model(nodes, feeds, outputs, constants=None, *, opset=OPSET, domains=None, dynamic=False):
    """A model whose inputs fit `feeds`. `outputs` are names, and `domains` gives other domains' versions."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, value, dynamic) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        _initializers(constants or {}),
    )
    return _model_of(graph, opset, domains)


def parse_model(text, *, opset=OPSET, **constants):
    """A model from a graph in ONNX's text syntax, with the keyword arguments as initializers."""
    graph = onnx.parser.parse_graph(text)
    graph.initializer.extend(_initializers(constants))
    return _model_of(graph, opset)


def op_model(op, inputs, *, outputs=1, opset=None, domain="", dynamic=False, **attributes):
    """A model of one node, and its feeds. `opset` is the version of `domain`."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs) if name}
    constants = {name: value.value for name, value in given.items() if isinstance(value, Const)}
    feeds = {name: value for name, value in given.items() if name not in constants}
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, name=op, domain=domain, **attributes)
    domains = {domain: opset} if opset else None
    return make_model([node], feeds, results, constants, domains=domains, dynamic=dynamic), feeds


def run(model, feeds, engine="tuned"):
    """The outputs, as a list."""
    session = tg.Session(model, engine=engine)
    results = session.run(feeds)
    return [results[output.name] for output in session.outputs]


def run_op(op, inputs, *, engine="tuned", **options):
    return run(*op_model(op, inputs, **options), engine)


def run_onnxruntime(model, feeds):
    """ONNX Runtime's outputs for the model as written, as a list."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    arrays = {name: np.asarray(v) if isinstance(v, np.generic) else v for name, v in feeds.items()}
    return onnxruntime.InferenceSession(source, options).run(None, arrays)


def assert_close(actual, expected, rtol=None, atol=None, label=""):
    """Compares tensors, sequences or None, with dtype and shape. Tolerances apply to floats alone."""
    if expected is None:
        assert actual is None, f"{label}: expected None"
        return
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple), f"{label}: expected a sequence"
        assert len(actual) == len(expected), f"{label}: {len(actual)} values, expected {len(expected)}"
        for index, pair in enumerate(zip(actual, expected)):
            assert_close(*pair, rtol, atol, f"{label}[{index}]")
        return
    expected = np.asarray(expected)
    if expected.dtype.kind == "U":
        expected = expected.astype(object)
    assert isinstance(actual, np.ndarray), f"{label}: expected a tensor but got {actual!r}"
    assert actual.dtype == expected.dtype, f"{label}: dtype {actual.dtype}, expected {expected.dtype}"
    assert actual.shape == expected.shape, f"{label}: shape {actual.shape}, expected {expected.shape}"
    name = expected.dtype.name
    if "float" not in name and "complex" not in name:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    default = BFLOAT16_TOLERANCE if name == "bfloat16" else TOLERANCES.get(expected.itemsize, 0)
    wide = np.complex128 if "complex" in name else np.float64
    np.testing.assert_allclose(
        actual.astype(wide),
        expected.astype(wide),
        rtol=default if rtol is None else rtol,
        atol=default if atol is None else atol,
        err_msg=label,
    )


def check_model(model, feeds, expected=None, *, rtol=None, atol=None):
    """Both engines must give `expected`: one output, a tuple of them, or else ONNX Runtime's."""
    if expected is None:
        expected = tuple(run_onnxruntime(model, feeds))
    if not isinstance(expected, tuple):
        expected = (expected,)
    for engine in ENGINES:
        assert_close(run(model, feeds, engine), expected, rtol, atol, f"{engine} engine, output")


def check_op(op, inputs, expected=None, *, rtol=None, atol=None, **options):
    """`check_model` for one node, declared with fixed sizes and then with symbolic ones."""
    if isinstance(expected, tuple):
        options.setdefault("outputs", len(expected))
    if expected is None:
        expected = tuple(run_onnxruntime(*op_model(op, inputs, **options)))
    for dynamic in (False, True):
        check_model(*op_model(op, inputs, dynamic=dynamic, **options), expected, rtol=rtol, atol=atol)


def check_error(model, feeds, match):
    """On both engines, loading or running must raise an error whose message matches."""
    for engine in ENGINES:
        with pytest.raises(tg.Error, match=match):
            run(model, feeds, engine)


def check_op_error(op, inputs, match, **options):
    for dynamic in (False, True):
        check_error(*op_model(op, inputs, dynamic=dynamic, **options), match)
