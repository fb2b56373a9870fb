"""Runs model files: those that `ge.offline_compile` writes, and any other that TensorGraft can load."""

import itertools
import math
import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import numpy as np

import tensorgraft as tg
from tensorgraft.compat.ge.graph.tensor import data_type_of
from tensorgraft.compat.ge.onnx_plugin import apply_plugins

from ._handles import SUCCESS, Buffer, find, keep, missing, release, status, with_status
from ._memory import Bytes, on_device
from .rt import synchronize_stream

# The first bytes of a file that CANN has compiled.
_ASCEND_MAGIC = b"IMOD"


@dataclass
class _Port:
    name: str
    dtype: np.dtype[Any]
    dims: list[int]

    @property
    def size(self) -> int:
        return math.prod(self.dims) * self.dtype.itemsize


def _port(info: tg.ValueInfo) -> _Port:
    dims = [size for size in info.shape or () if isinstance(size, int)]
    if info.dtype is None or info.dtype.hasobject or info.shape is None or len(dims) < len(info.shape):
        raise tg.UnsupportedError(
            f"acl runs models of numbers in fixed shapes, but '{info.name}' is {info.dtype}{info.shape}; "
            "compile it with the option input_shape, or run it in a tensorgraft.Session"
        )
    return _Port(info.name, info.dtype, dims)


class Model:
    def __init__(self, graph: tg.Graph) -> None:
        inputs = [info for info in graph.inputs if not info.has_default]
        self.ports = {"input": list(map(_port, inputs)), "output": list(map(_port, graph.outputs))}
        self.session = tg.Session(graph)


@dataclass
class Bundle:
    models: list[int]


@dataclass
class Description:
    ports: dict[str, list[_Port]] = field(default_factory=lambda: {"input": [], "output": []})


@dataclass
class Dataset:
    buffers: list[int] = field(default_factory=list)


def _load(path: str | os.PathLike[str]) -> tg.Graph:
    with open(path, "rb") as file:
        if file.read(len(_ASCEND_MAGIC)) == _ASCEND_MAGIC:
            raise tg.UnsupportedError(
                f"{path} was compiled by CANN, and needs Ascend hardware; load the model it was made from"
            )
    graph = tg.load(path)
    apply_plugins(graph)
    return graph


@with_status
def load_from_file(model_path: str) -> int:
    return keep(Model(_load(model_path)))


@status
def unload(model_id: int) -> None:
    release(model_id, Model)


@with_status
def bundle_load_from_file(model_path: str) -> int:
    graph, models = _load(model_path), []
    for index in itertools.count():
        inputs, outputs = (
            [info.name for info in infos if info.name.startswith(f"graph_{index}/")]
            for infos in (graph.inputs, graph.outputs)
        )
        if not outputs:
            break
        models.append(Model(graph.extract(inputs, outputs)))
    if not models:
        raise tg.InvalidArgumentError(f"{model_path} is not a bundle; call load_from_file")
    return keep(Bundle(list(map(keep, models))))


@with_status
def bundle_get_model_num(bundle_id: int) -> int:
    return len(find(bundle_id, Bundle).models)


def _item(what: str, items: list[Any], index: int) -> Any:
    if not 0 <= index < len(items):
        raise tg.InvalidArgumentError(f"there is no {what} {index}, only {len(items)}")
    return items[index]


@with_status
def bundle_get_model_id(bundle_id: int, index: int) -> Any:
    return _item("model", find(bundle_id, Bundle).models, index)


@status
def bundle_unload(bundle_id: int) -> None:
    for model in release(bundle_id, Bundle).models:
        release(model, Model)


def create_desc() -> int:
    return keep(Description())


@status
def get_desc(model_desc: int, model_id: int) -> None:
    find(model_desc, Description).ports = find(model_id, Model).ports


@status
def destroy_desc(model_desc: int) -> None:
    release(model_desc, Description)


def _count(kind: str, model_desc: int) -> int:
    return len(find(model_desc, Description).ports[kind])


def _described(kind: str, model_desc: int, index: int) -> _Port:
    port: _Port = _item(kind, find(model_desc, Description).ports[kind], index)
    return port


def _size(kind: str, model_desc: int, index: int) -> int:
    return _described(kind, model_desc, index).size


def _name(kind: str, model_desc: int, index: int) -> str:
    return _described(kind, model_desc, index).name


def _data_type(kind: str, model_desc: int, index: int) -> int:
    return int(data_type_of(_described(kind, model_desc, index).dtype))


@with_status
def _dims(kind: str, model_desc: int, index: int) -> dict[str, Any]:
    port = _described(kind, model_desc, index)
    return {"name": port.name, "dimCount": len(port.dims), "dims": list(port.dims)}


get_num_inputs, get_num_outputs = partial(_count, "input"), partial(_count, "output")
get_input_size_by_index, get_output_size_by_index = partial(_size, "input"), partial(_size, "output")
get_input_name_by_index, get_output_name_by_index = partial(_name, "input"), partial(_name, "output")
get_input_data_type, get_output_data_type = partial(_data_type, "input"), partial(_data_type, "output")
get_input_dims, get_output_dims = partial(_dims, "input"), partial(_dims, "output")
get_cur_output_dims = get_output_dims


def create_dataset() -> int:
    return keep(Dataset())


def add_dataset_buffer(dataset: int, data_buffer: int) -> tuple[int, int]:
    find(dataset, Dataset).buffers.append(data_buffer)
    return dataset, SUCCESS


def get_dataset_num_buffers(dataset: int) -> int:
    return len(find(dataset, Dataset).buffers)


def get_dataset_buffer(dataset: int, index: int) -> Any:
    return _item("buffer", find(dataset, Dataset).buffers, index)


@status
def destroy_dataset(dataset: int) -> None:
    release(dataset, Dataset)


def _memory_of(ports: list[_Port], dataset: int) -> list[Bytes]:
    buffers = [find(handle, Buffer) for handle in find(dataset, Dataset).buffers]
    if len(buffers) != len(ports):
        names = [port.name for port in ports]
        raise tg.InvalidArgumentError(
            f"a dataset must have a buffer for each of {names} but has {len(buffers)}"
        )
    for port, buffer in zip(ports, buffers):
        if buffer.size < port.size:
            raise tg.InvalidArgumentError(f"'{port.name}' has {port.size} bytes but its buffer {buffer.size}")
    return [on_device(buffer.address, port.size) for port, buffer in zip(ports, buffers)]


@status
def execute(model_id: int, input: int, output: int) -> None:
    model = find(model_id, Model)
    inputs, outputs = model.ports["input"], model.ports["output"]
    sources, targets = _memory_of(inputs, input), _memory_of(outputs, output)
    results = model.session.run({p.name: m.view(p.dtype).reshape(p.dims) for p, m in zip(inputs, sources)})
    for port, memory in zip(outputs, targets):
        if list(shape := results[port.name].shape) != port.dims:
            raise tg.InvalidArgumentError(f"'{port.name}' is declared as {port.dims} but is {list(shape)}")
        memory.view(port.dtype)[:] = results[port.name].ravel()


def execute_async(model_id: int, input: int, output: int, stream: int) -> int:
    return synchronize_stream(stream) or execute(model_id, input, output)


def __getattr__(name: str) -> NoReturn:
    missing("acl.mdl", name)
