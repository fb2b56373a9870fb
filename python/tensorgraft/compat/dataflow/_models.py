"""Process points that run a model."""

import enum
import os
from collections.abc import Mapping
from typing import Any

import tensorgraft as tg
from tensorgraft.compat.dataflow._codes import BAD_DTYPE, DfException
from tensorgraft.compat.dataflow._messages import Packet, Tensor, array_of, check_codes, completed
from tensorgraft.compat.dataflow._nodes import Invoker, ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow.data_type import DType
from tensorgraft.flow._model import ModelFactory
from tensorgraft.flow._placement import read_json


class Framework(enum.Enum):
    TENSORFLOW = enum.auto()
    ONNX = enum.auto()
    MINDSPORE = enum.auto()


class _ModelNode:
    def __init__(self, factory: ModelFactory, replica: int = 0, replicas: int = 1) -> None:
        self._call = factory(replica, replicas)
        self._inputs = len(factory.inputs)
        self._outputs = len(factory.outputs)

    def invoke(self, packets: list[Packet], timeout: int = -1) -> list[Packet]:
        if len(packets) != self._inputs:
            raise DfException(f"the model has {self._inputs} inputs but was given {len(packets)}")
        check_codes(packets)
        for packet in packets:
            if packet.ends_stream():
                return [packet] * self._outputs
        try:
            results = self._call(*map(array_of, packets))
        except tg.InvalidArgumentError as error:
            raise DfException(error) from None
        arrays = (results,) if self._outputs == 1 else results
        return [Packet(Tensor(x.astype(str) if x.dtype == object else x), packets[0].info) for x in arrays]

    def __call__(self, *given: Any) -> Any:
        results = self.invoke(completed(given))
        return results[0] if self._outputs == 1 else tuple(results)


def _overrides(path: str, names: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The types and the shapes that a compile file gives to the inputs."""
    descriptions = read_json(path).get("inputs_tensor_desc") if path else None
    types: dict[str, Any] = {}
    shapes: dict[str, Any] = {}
    if descriptions is None:
        return types, shapes
    if not isinstance(descriptions, list) or len(descriptions) < len(names):
        raise DfException(f"{path}: 'inputs_tensor_desc' must list all {len(names)} inputs of the model")
    for name, description in zip(names, descriptions):
        if not isinstance(description, dict):
            raise DfException(f"{path}: input '{name}' must be described by an object, not {description!r}")
        if (dtype := description.get("data_type")) is not None:
            if str(dtype) not in DType.__members__:
                raise DfException(f"{path}: input '{name}' has the unknown data_type {dtype!r}", BAD_DTYPE)
            types[name] = object if dtype == "DT_STRING" else DType[dtype].value
        if (shape := description.get("shape")) is not None:
            if not isinstance(shape, list) or not all(type(size) is int for size in shape):
                raise DfException(f"{path}: the shape of input '{name}' must list integers but is {shape!r}")
            shapes[name] = None if shape == [-2] else [None if size < 0 else size for size in shape]
    return types, shapes


class GraphProcessPoint(ProcessPoint):
    def __init__(
        self,
        framework: Framework,
        graph_file: str | os.PathLike[str],
        load_params: Mapping[str, str] | None = None,
        compile_config_path: str = "",
        name: str | None = None,
    ) -> None:
        if framework is Framework.MINDSPORE:
            raise tg.UnsupportedError("MindSpore models are not supported; export the model to ONNX")
        if not isinstance(framework, Framework):
            raise DfException(f"framework must be a dataflow.Framework but is {framework!r}")
        if unknown := set(load_params or ()) - {"input_data_names"}:
            raise tg.UnsupportedError(f"the load_params {sorted(unknown)} are not supported")
        super().__init__(name)
        self._framework = framework
        self._file = graph_file
        self._input_names = (load_params or {}).get("input_data_names")
        self._config = compile_config_path

    def _load(self) -> ModelFactory:
        graph = tg.load(self._file)
        declared = {info.name: info for info in graph.inputs if not info.has_default}
        names = (
            [name.strip() for name in self._input_names.split(",")] if self._input_names else list(declared)
        )
        if sorted(names) != sorted(declared):
            raise DfException(f"input_data_names lists {names}, but {self._file} has {list(declared)}")
        types, shapes = _overrides(self._config, names)
        if self._framework is Framework.TENSORFLOW:
            graph = tg.load(self._file, input_types=types, input_shapes=shapes)
        else:
            for name in {*types, *shapes}:
                info = declared[name]
                dtype: Any = types.get(name, info.dtype)
                graph.declare(name, dtype, shapes.get(name, info.shape))
        factory = ModelFactory(graph)
        factory.inputs = names
        return factory

    def _units(self, scope: Scope) -> list[Unit]:
        factory = self._load()

        def make(replica: int, replicas: int) -> _ModelNode:
            return _ModelNode(factory, replica, replicas)

        return [Unit.of_stage("", range(len(factory.inputs)), range(len(factory.outputs)), make)]

    def _invoker(self) -> Invoker:
        return _ModelNode(self._load()).invoke
