"""Process points that run a model."""

import enum
import os
from collections.abc import Mapping
from typing import Any

import tensorgraft as tg
from tensorgraft.compat.dataflow._codes import BAD_DTYPE, QUEUE_EMPTY, DfException
from tensorgraft.compat.dataflow._messages import Packet, Tensor, array_of, check_codes, completed
from tensorgraft.compat.dataflow._nodes import Invoker, ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow._settings import check_keys
from tensorgraft.compat.dataflow.data_type import DType
from tensorgraft.flow._json import hint, read_json
from tensorgraft.flow._model import ModelFactory
from tensorgraft.flow._runner import ModelCall


class Framework(enum.Enum):
    TENSORFLOW = enum.auto()
    ONNX = enum.auto()
    MINDSPORE = enum.auto()


class _ModelNode(ModelCall):
    def __init__(self, factory: ModelFactory) -> None:
        super().__init__(factory.session(), factory.inputs, factory.outputs)

    def invoke(self, packets: list[Packet], timeout: int) -> list[Packet]:
        self.timeout = timeout / 1000 if timeout > 0 else None
        try:
            return self._answer(packets)
        except tg.TimeLimitError as error:
            raise DfException(error, QUEUE_EMPTY) from None

    def _answer(self, packets: list[Packet]) -> list[Packet]:
        if len(packets) != len(self._inputs):
            raise DfException(f"the model has {len(self._inputs)} inputs but was given {len(packets)}")
        check_codes(packets)
        for packet in packets:
            if packet.ends_stream():
                return [packet] * len(self._outputs)
        try:
            results = self._run(dict(zip(self._inputs, map(array_of, packets))))
        except tg.InvalidArgumentError as error:
            raise DfException(error) from None
        arrays = [results[name] for name in self._outputs]
        return [Packet(Tensor(x.astype(str) if x.dtype == object else x), packets[0].info) for x in arrays]

    def __call__(self, *given: Any) -> Any:
        results = self._answer(completed(given))
        return results[0] if len(results) == 1 else tuple(results)


def _overrides(path: str, names: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The types and the shapes that a compile file gives to the inputs."""
    document = read_json(path) if path else {}
    check_keys(path, document, ("build_options", "inputs_tensor_desc", "invoke_model_fusion_inputs"))
    descriptions = document.get("inputs_tensor_desc")
    types: dict[str, Any] = {}
    shapes: dict[str, Any] = {}
    if descriptions is None:
        return types, shapes
    if not isinstance(descriptions, list) or len(descriptions) < len(names):
        raise DfException(f"{path}: 'inputs_tensor_desc' must list all {len(names)} inputs of the model")
    for name, description in zip(names, descriptions):
        if not isinstance(description, dict):
            raise DfException(f"{path}: input '{name}' must be described by an object, not {description!r}")
        check_keys(f"{path}, input '{name}'", description, ("data_type", "shape", "format"))
        if (dtype := description.get("data_type")) is not None:
            if str(dtype) not in DType.__members__:
                message = (
                    f"input '{name}' has the unknown data_type {dtype!r}; {hint(dtype, DType.__members__)}"
                )
                raise DfException(f"{path}: {message}", BAD_DTYPE)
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
        self.framework = framework
        self.graph_file = graph_file
        self.load_params = dict(load_params or {})
        self.compile_config_path = compile_config_path

    def _load(self) -> ModelFactory:
        graph = tg.load(self.graph_file)
        declared = {info.name: info for info in graph.inputs if not info.has_default}
        listed = self.load_params.get("input_data_names")
        names = [name.strip() for name in listed.split(",")] if listed else list(declared)
        if sorted(names) != sorted(declared):
            raise DfException(f"input_data_names lists {names}, but {self.graph_file} has {list(declared)}")
        types, shapes = _overrides(self.compile_config_path, names)
        if self.framework is Framework.TENSORFLOW:
            graph = tg.load(self.graph_file, input_types=types, input_shapes=shapes)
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
            return _ModelNode(factory)

        return [
            Unit.of_stage("", range(len(factory.inputs)), range(len(factory.outputs)), make, is_model=True)
        ]

    def _invoker(self) -> Invoker:
        return _ModelNode(self._load()).invoke
