"""The onnx package's node tests. It computes them when imported, which is slow, so they are kept on disk."""

import functools
import os
import pickle
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


@dataclass
class NodeCase:
    model: onnx.ModelProto
    data_sets: list
    """Pairs of inputs and expected outputs."""
    rtol: float
    atol: float


def _plain(value):
    if isinstance(value, list):
        return [_plain(element) for element in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def _generate():
    from onnx.backend.test.loader import load_model_tests

    # Some cases draw from NumPy's global generator without seeding it.
    np.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    pickled = {}
    for case in cases:
        data_sets = [(_plain(list(inputs)), _plain(list(outputs))) for inputs, outputs in case.data_sets]
        pickled[case.name] = pickle.dumps((case.model.SerializeToString(), data_sets, case.rtol, case.atol))
    return pickled


@functools.cache
def _pickled_cases():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorgraft"
    path = folder / f"node-cases-onnx{onnx.__version__}-numpy{np.__version__}.pickle"
    if not path.exists():
        content = pickle.dumps(_generate())
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(content)
        os.replace(file.name, path)
    return pickle.loads(path.read_bytes())


def case_names():
    return sorted(_pickled_cases())


def load_case(name):
    model, *rest = pickle.loads(_pickled_cases()[name])
    return NodeCase(onnx.load_from_string(model), *rest)
