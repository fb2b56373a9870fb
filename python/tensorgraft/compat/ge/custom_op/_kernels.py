"""The classes that compute custom operators, and what they are called with."""

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from tensorgraft import InvalidArgumentError

from .._checks import expect, unsupported
from ..graph import DataType
from ..graph.tensor import dtype_name
from ..runtime import StorageShape, Tensor

_INTERFACES = {"execute": "eager_execute", "compile": "compilable", "declare_launch_args": "annotated_args"}


def _needs_ascend(*arguments: object, **keywords: object) -> NoReturn:
    unsupported("kernels that are launched on a device stream, which need Ascend hardware")


class _AscendOnly:
    __init__ = _needs_ascend


AnnotatedArgsContext = AnnotatedKernelArgs = AnnotatedKernelLaunchInfo = WorkspaceAddr = _AscendOnly
get_declare_launch_args_ctx = get_compile_platform_info = _needs_ascend


class BaseCustomOp:
    pass


class EagerExecuteOp(BaseCustomOp):
    pass


class EagerOpExecutionContext:
    def __init__(self, inputs: list[Tensor | None]) -> None:
        self._inputs = inputs
        self._outputs: dict[int, Tensor] = {}

    def get_input_tensor(self, index: int) -> Tensor | None:
        return self._inputs[index]

    def get_output_tensor(self, index: int) -> Tensor | None:
        return self._outputs.get(index)

    def malloc_output_tensor(self, index: int, shape: Any, format: Any, data_type: DataType) -> Tensor:
        self._outputs[index] = Tensor(np.zeros(StorageShape(shape).origin_shape.dims, dtype_name(data_type)))
        return self._outputs[index]

    get_stream = _needs_ascend


_context: ContextVar[EagerOpExecutionContext | None] = ContextVar("context", default=None)


def get_execute_ctx() -> EagerOpExecutionContext:
    if (context := _context.get()) is None:
        raise RuntimeError("get_execute_ctx() can only be called from an operator's execute()")
    return context


class OpBackend(Enum):
    DEVICE = "device"
    HOST = "host"


def register_kernel(*, backend: OpBackend) -> Callable[[Any], Any]:
    """A class may define `execute` once for each back end. Only the host's is kept."""
    expect("backend", backend, OpBackend)

    def decorate(method: Any) -> Any:
        earlier = sys._getframe(1).f_locals.get(method.__name__)
        return method if backend is OpBackend.HOST else earlier or _needs_ascend

    return decorate


@dataclass
class OpImplDescriptor:
    descriptor_key: str
    op_type: str
    module_name: str
    class_name: str
    interfaces: list[str]
    cls: type

    @cached_property
    def _execute(self) -> Callable[..., Any]:
        return getattr(self.cls(), "execute", _needs_ascend)


_implementations: dict[str, OpImplDescriptor] = {}


def register_op_impl(*, op_type: str) -> Callable[[Any], Any]:
    expect("op_type", op_type, str)

    def decorate(cls: Any) -> Any:
        expect("an implementation", cls, type)
        interfaces = [name for method, name in _INTERFACES.items() if callable(getattr(cls, method, None))]
        if not interfaces:
            raise TypeError(f"{cls.__name__} must define one of {', '.join(_INTERFACES)}")
        if op_type in _implementations:
            raise ValueError(f"{op_type} is implemented already: {_implementations[op_type].descriptor_key}")
        key = f"{cls.__module__}:{cls.__name__}:{op_type}"
        _implementations[op_type] = OpImplDescriptor(
            key, op_type, cls.__module__, cls.__name__, interfaces, cls
        )
        return cls

    return decorate


def get_registered_op_impls() -> list[OpImplDescriptor]:
    return list(_implementations.values())


def get_registered_op_impl_dicts() -> list[dict[str, Any]]:
    names = ["descriptor_key", "op_type", "module_name", "class_name", "interfaces"]
    return [{name: getattr(entry, name) for name in names} for entry in _implementations.values()]


def get_registered_op_impl_by_descriptor_key(descriptor_key: str) -> OpImplDescriptor | None:
    return next((each for each in _implementations.values() if each.descriptor_key == descriptor_key), None)


def clear_registered_op_impls() -> None:
    _implementations.clear()


def execute(op_type: str, arrays: list[Any], attributes: dict[str, Any], count: int) -> tuple[Any, ...]:
    """Calls `execute(ctx)` or `execute(*inputs, **attributes)`, and gives its `count` outputs."""
    if op_type not in _implementations:
        raise InvalidArgumentError(f"{op_type} has no kernel; give it one with register_op_impl")
    kernel = _implementations[op_type]._execute
    context = EagerOpExecutionContext([None if array is None else Tensor(array) for array in arrays])
    token = _context.set(context)
    try:
        if list(inspect.signature(kernel).parameters) in (["ctx"], ["context"]):
            kernel(context)
        else:
            kernel(*context._inputs, **attributes)
    finally:
        _context.reset(token)
    if sorted(context._outputs) != list(range(count)):
        raise InvalidArgumentError(f"{op_type} has {count} outputs but made {sorted(context._outputs)}")
    return tuple(context._outputs[index]._array for index in range(count))
