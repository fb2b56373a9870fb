"""Runs a function of TensorHolders on NumPy arrays, through compat.ge."""

import numpy as np

from tensorgraft.compat.ge.es import GraphBuilder
from tensorgraft.compat.ge.graph import DataType, Tensor
from tensorgraft.compat.ge.session import Session

DATA_TYPES = {name: DataType[f"DT_{name.upper()}"] for name in ["float16", "int8", "int32", "int64", "bool"]}
DATA_TYPES["float32"] = DataType.DT_FLOAT


def tensor_of(array):
    array = np.asarray(array)
    return Tensor(array.ravel().tolist(), None, DATA_TYPES[array.dtype.name], shape=list(array.shape))


def array_of(tensor):
    dtype = next(name for name, data_type in DATA_TYPES.items() if data_type == tensor.data_type)
    return np.array(tensor.data, dtype).reshape(tensor.shape)


def graph_of(function, input_count, name=None):
    builder = GraphBuilder(name)
    results = function(*builder.create_inputs(input_count))
    return builder.build_and_reset(results if isinstance(results, list) else [results])


def run_graph(graph, *arrays):
    session = Session()
    session.add_graph(0, graph)
    return [array_of(tensor) for tensor in session.run_graph(0, [tensor_of(array) for array in arrays])]


def run_ge(function, *arrays):
    return run_graph(graph_of(function, len(arrays)), *arrays)
