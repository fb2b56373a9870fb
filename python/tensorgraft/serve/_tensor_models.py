"""Models and pipelines as the Open Inference Protocol sees them: named arrays in, and named arrays out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tensorgraft._batching import BatchingSession
from tensorgraft._errors import InvalidArgumentError, UnsupportedError
from tensorgraft._value_info import ValueInfo
from tensorgraft.flow import NOTHING, Pipeline
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._tensors import DATATYPES, Array, decoded


@dataclass(frozen=True)
class Port:
    """An input or an output. What is None is not known, and a size of -1 may be any."""

    name: str
    datatype: str | None = None
    shape: tuple[int, ...] | None = None
    is_required: bool = True
    is_text: bool = True
    """Whether BYTES are given as `str`."""
    is_one_value: bool = False
    """Whether its one element is given in place of the array."""

    def admit(self, array: Array) -> Any:
        if self.datatype not in (None, datatype := DATATYPES[array.dtype]):
            raise RefusalError(400, f"input '{self.name}' must be {self.datatype} but is {datatype}")
        if self.shape is not None and not (array.size == 1 if self.is_one_value else self._fits(array)):
            shapes = f"{list(self.shape)} but has {list(array.shape)}"
            raise RefusalError(400, f"input '{self.name}' must have the shape {shapes}")
        if datatype == "BYTES" and self.is_text:
            array = decoded(self.name, array)
        return array.item() if self.is_one_value else array

    def _fits(self, array: Array) -> bool:
        sizes = self.shape or ()
        return array.ndim == len(sizes) and all(
            size in (-1, given) for size, given in zip(sizes, array.shape)
        )


class TensorModel(Protocol):
    platform: str
    inputs: list[Port]
    outputs: list[Port]

    async def run(self, feeds: dict[str, Any]) -> dict[str, Array]: ...


def _datatype_of(name: str, dtype: np.dtype[Any]) -> str:
    if dtype not in DATATYPES:
        raise UnsupportedError(f"'{name}' is {dtype}, for which the Open Inference Protocol has no type")
    return DATATYPES[dtype]


def _port_of(info: ValueInfo) -> Port:
    if info.is_sequence:
        raise UnsupportedError(
            f"'{info.name}' is a sequence, and the Open Inference Protocol has only tensors"
        )
    return Port(
        info.name,
        None if info.dtype is None else _datatype_of(info.name, info.dtype),
        None if info.shape is None else tuple(size if isinstance(size, int) else -1 for size in info.shape),
        is_required=not info.has_default and not info.is_optional,
    )


class PlainModel:
    platform = "onnx_onnxv1"

    def __init__(self, session: BatchingSession, constants: Mapping[str, Array] | None = None) -> None:
        """`constants` are outputs that every answer has besides the session's."""
        self.session = session
        self._constants = dict(constants or {})
        self.inputs = list(map(_port_of, session.inputs))
        self.outputs = list(map(_port_of, session.outputs))
        self.outputs += [Port(name, DATATYPES[x.dtype], x.shape) for name, x in self._constants.items()]

    async def run(self, feeds: dict[str, Any]) -> dict[str, Array]:
        outputs = await self.session.run_async(feeds)
        arrays = {name: _as_array(name, value) for name, value in outputs.items() if value is not None}
        return arrays | self._constants


def _declared_port(name: str, declaration: Any) -> Port:
    """From a Python type, or from a dtype and a shape."""
    is_one_value = declaration in (str, bytes, int, float, bool)
    try:
        element, shape = (declaration, [1]) if is_one_value else declaration
        dtype = np.dtype(element)
        sizes = tuple(size if isinstance(size, int) else -1 for size in shape)
    except (TypeError, ValueError):
        message = f"'{name}' must be declared as a type such as str, or a pair such as ('float32', [-1, 3])"
        raise InvalidArgumentError(message) from None
    datatype = "BYTES" if dtype.kind in "US" else _datatype_of(name, dtype)
    return Port(name, datatype, sizes, is_text=dtype.kind != "S", is_one_value=is_one_value)


def _as_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(value, object if isinstance(value, str | bytes) else None)
    except ValueError:
        array = np.array(None)
    # NumPy's own strings lose trailing zeros, and are made of a mix of numbers and text too.
    array = np.asarray(value, object) if array.dtype.kind in "US" else array
    is_text = array.dtype != object or all(isinstance(each, str | bytes) for each in array.flat)
    if array.dtype not in DATATYPES or not is_text:
        raise RefusalError(500, f"output '{name}' is a {type(value).__name__} that is not a tensor")
    return array


class PipelineModel:
    platform = "tensorgraft_pipeline"

    def __init__(self, pipeline: Pipeline, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        self.pipeline = pipeline
        names = pipeline._input_names
        if strangers := [name for name in inputs if name not in names]:
            raise InvalidArgumentError(f"the pipeline has no input '{strangers[0]}'; its inputs are {names}")
        self.inputs = [_declared_port(name, inputs[name]) if name in inputs else Port(name) for name in names]
        self.outputs = [_declared_port(*each) for each in outputs.items()]

    async def run(self, feeds: dict[str, Any]) -> dict[str, Array]:
        results = await self.pipeline.submit(*(feeds[port.name] for port in self.inputs), many=True)
        if len(results) > 1:
            raise RefusalError(500, f"the pipeline gave {len(results)} results, and an answer holds one")
        named = self._named(results[0]) if results else {}
        arrays = {name: _as_array(name, value) for name, value in named.items() if value is not NOTHING}
        for port in self.outputs:
            if port.is_one_value and port.name in arrays and arrays[port.name].ndim == 0:
                arrays[port.name] = arrays[port.name].reshape(1)
        return arrays

    def _named(self, result: Any) -> dict[str, Any]:
        if isinstance(result, Mapping):
            return {str(name): value for name, value in result.items()}
        values = result if isinstance(result, tuple) else (result,)
        if len(self.outputs) == len(values):
            return {port.name: value for port, value in zip(self.outputs, values)}
        return {f"output_{i}" if len(values) > 1 else "output": value for i, value in enumerate(values)}
