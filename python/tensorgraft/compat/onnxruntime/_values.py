"""OrtValue and NodeArg, and ONNX Runtime's ways to name a type."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

import tensorgraft as tg
from tensorgraft import _native

from ._providers import device_named

Array = npt.NDArray[Any]

_DLPACK_CUDA = 2

_RENAMED = {"float32": "float", "float64": "double", "object": "string"}
_RENAMED |= {"float4_e2m1fn": "float4e2m1", "float8_e8m0fnu": "float8e8m0"}


def dtype_from(element_type: Any) -> np.dtype[Any]:
    """Takes a NumPy type, or ONNX's number for one."""
    return _native.dtype_of_code(element_type) if isinstance(element_type, int) else np.dtype(element_type)


def _tensor_type(dtype: np.dtype[Any] | None) -> str:
    name = "undefined" if dtype is None else dtype.name
    return f"tensor({_RENAMED.get(name, name.replace('_', ''))})"


@dataclass(frozen=True)
class NodeArg:
    """An input or output. `type` is such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


def with_map_type(arg: NodeArg, maps: Mapping[str, tuple[np.dtype[Any], np.dtype[Any]]]) -> NodeArg:
    """A ValueInfo does not tell the types of a map's keys and values."""
    if arg.name not in maps:
        return arg
    key, value = maps[arg.name]
    text = f"map({_RENAMED.get(key.name, key.name)},{_tensor_type(value)})"
    return NodeArg(arg.name, f"seq({text})" if arg.type.startswith("seq") else text, [])


def node_arg(info: tg.ValueInfo, fixed_sizes: Mapping[Any, int]) -> NodeArg:
    text = _tensor_type(info.dtype)
    text = f"seq({text})" if info.is_sequence else text
    text = f"optional({text})" if info.is_optional else text
    shape = () if info.is_sequence else info.shape or ()
    return NodeArg(info.name, text, [fixed_sizes.get(size, size) for size in shape])


def refined(output: tg.ValueInfo, graph: tg.Graph, input_sizes: Collection[object]) -> tg.ValueInfo:
    """Exporters often declare a name, or nothing, for a size that follows from the model. Scripts read it."""
    is_settled = output.shape is not None and all(
        isinstance(n, int) or n in input_sizes for n in output.shape
    )
    if output.is_sequence or (is_settled and output.dtype is not None):
        return output
    value = graph.value(output.name)
    shape = output.shape
    if (found := value.shape) is not None and (shape is None or len(shape) == len(found)):
        shape = tuple(
            size if isinstance(size, int) or (declared is None and size in input_sizes) else declared
            for declared, size in zip(shape or [None] * len(found), found)
        )
    return replace(output, dtype=value.dtype if output.dtype is None else output.dtype, shape=shape)


def moved(value: Any, device: str) -> Any:
    """A tensor on that device. Strings and sequences stay on the host."""
    if isinstance(value, tg.DeviceTensor):
        return value.numpy() if device == "cpu" else tg.DeviceTensor(value, device)
    is_movable = device != "cpu" and isinstance(value, np.ndarray) and value.dtype.kind not in "OSU"
    return tg.DeviceTensor(value, device) if is_movable else value


class OrtValue:
    """A tensor, a sequence or an empty optional. On the CPU it shares its array's memory."""

    def __init__(self, value: Array | tg.DeviceTensor | list[Array] | None) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        return cls(moved(np.asarray(numpy_obj, order="C"), device_named(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, onnx_element_type: int) -> OrtValue:
        """Reads the array's bits as another type of the same width."""
        dtype = dtype_from(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise tg.InvalidArgumentError(f"cannot read {data.dtype} as {dtype}: their widths differ")
        if _native.bits_of_code(onnx_element_type) < 8:
            raise tg.UnsupportedError(f"packed {dtype} is not supported; pass an array of ml_dtypes.{dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_from(element_type)), device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] == _DLPACK_CUDA:
            return cls(tg.DeviceTensor(data))
        return cls.ortvalue_from_numpy(data if isinstance(data, np.ndarray) else _native.shared_array(data))

    def _tensor(self) -> Array | tg.DeviceTensor:
        if not isinstance(self._value, np.ndarray | tg.DeviceTensor):
            raise tg.InvalidArgumentError("this OrtValue is not a tensor")
        return self._value

    def numpy(self) -> Array:
        """A copy, if the value is on a GPU."""
        return np.asarray(self._tensor())

    def update_inplace(self, data: Array | tg.DeviceTensor | OrtValue) -> None:
        target = self._tensor()
        if isinstance(target, tg.DeviceTensor):
            return target.copy_from(unwrapped(data))
        source = np.asarray(data)
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            raise tg.InvalidArgumentError(
                f"cannot write {source.dtype}{list(source.shape)} into {target.dtype}{list(target.shape)}"
            )
        target[...] = source

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        if isinstance(self._value, list):
            return f"seq({_tensor_type(self._value[0].dtype if self._value else None)})"
        return _tensor_type(self._tensor().dtype)

    def element_type(self) -> int:
        return _native.code_of_array(np.empty(0, self._tensor().dtype))

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor.data_ptr() if isinstance(tensor, tg.DeviceTensor) else tensor.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * self._tensor().dtype.itemsize

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, tg.DeviceTensor) else "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | tg.DeviceTensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._tensor().__dlpack_device__()


def unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value
