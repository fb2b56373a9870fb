"""Makes a function that infers an operator's outputs into an operator of TensorGraft's and of `es.custom`."""

import json
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from typing import Any, get_args, get_origin, get_type_hints

import tensorgraft as tg

from .._checks import expect, unsupported
from .._lowering import PROTOTYPES
from .._plugins import load_plugins
from ..es._prototypes import RECORDERS, operator
from ..graph import DataType
from ..graph.tensor import data_type_of, dtype_name
from ..runtime import TensorDesc
from ._kernels import execute

_DOMAIN = "ge.custom"
_INPUTS: dict[Any, Any] = {TensorDesc: tg.Value, TensorDesc | None: tg.Value | None}
_ATTRIBUTES = (int, float, bool, str, DataType)
_declared: set[str] = set()


def declared_operator(op_type: str) -> Callable[..., Any] | None:
    load_plugins("ASCEND_CUSTOM_OPP_PATH", is_shared=True)
    return RECORDERS[op_type] if op_type in _declared else None


def _element(annotation: Any) -> Any:
    return _element(get_args(annotation)[0]) if get_origin(annotation) is list else annotation


def _restored(value: Any, kind: type) -> Any:
    return [_restored(item, kind) for item in value] if isinstance(value, list) else kind(value)


def _parameter(op_type: str, parameter: Parameter, annotation: Any) -> Parameter:
    """As `Prototype` wants it."""
    if annotation is None:
        raise TypeError(f"parameter '{parameter.name}' of {op_type} needs an annotation")
    if parameter.kind == Parameter.KEYWORD_ONLY and _element(annotation) in _ATTRIBUTES:
        return parameter.replace(annotation=annotation)
    if parameter.kind > Parameter.POSITIONAL_OR_KEYWORD or annotation not in _INPUTS:
        unsupported(f"parameter '{parameter.name}' of the custom operator {op_type}, which is {annotation}")
    return Parameter(parameter.name, Parameter.POSITIONAL_OR_KEYWORD, annotation=_INPUTS[annotation])


def _with_defaults(inputs: list[Parameter]) -> list[Parameter]:
    """The optional inputs at the end may be left out."""
    required = max((i + 1 for i, each in enumerate(inputs) if each.annotation is tg.Value), default=0)
    return inputs[:required] + [each.replace(default=None) for each in inputs[required:]]


def _desc(kind: tg.TensorType | None) -> TensorDesc | None:
    if kind is None:
        return None
    return TensorDesc([n if isinstance(n, int) else -1 for n in kind.shape], data_type_of(kind.dtype))


def _declare(op_type: str, infer_meta: Callable[..., Any]) -> None:
    hints = get_type_hints(infer_meta)
    returned = hints.get("return")
    outputs = get_args(returned) if get_origin(returned) is tuple else (returned,)
    if set(outputs) != {TensorDesc}:
        unsupported(f"a custom operator that returns {returned}, and not a TensorDesc or a tuple of them")
    parameters = [
        _parameter(op_type, p, hints.get(p.name)) for p in signature(infer_meta).parameters.values()
    ]
    inputs = _with_defaults([each for each in parameters if each.kind != Parameter.KEYWORD_ONLY])
    attributes = parameters[len(inputs) :]

    # Graph Engine has more kinds of attributes than a node does, so they travel as one text.
    def read(text: str) -> dict[str, Any]:
        return {name: _restored(value, _element(hints[name])) for name, value in json.loads(text).items()}

    def infer(*kinds: tg.TensorType | None, settings: str) -> tuple[tg.TensorType, ...]:
        descs = infer_meta(*map(_desc, kinds), **read(settings))
        return tuple(
            tg.TensorType(
                dtype_name(desc.data_type), tuple(None if n < 0 else n for n in desc.shape.origin_shape.dims)
            )
            for desc in (descs if isinstance(descs, tuple) else [descs])
        )

    def compute(*arrays: Any, settings: str) -> tuple[Any, ...]:
        given = [*arrays, *[None] * (len(inputs) - len(arrays))]
        return execute(op_type, given, read(settings), len(outputs))

    ports = [Parameter(f"x{i}", Parameter.POSITIONAL_OR_KEYWORD, default=None) for i in range(len(inputs))]
    vars(compute)["__signature__"] = Signature([*ports, Parameter("settings", Parameter.KEYWORD_ONLY)])
    native = tg.operator(op_type, _DOMAIN, infer=infer, results=len(outputs), pure=False)(compute)

    def function(**arguments: Any) -> Any:
        values = [arguments.pop(each.name) for each in inputs]
        return native(*values, settings=json.dumps(arguments))

    function.__name__ = function.__qualname__ = op_type
    vars(function)["__signature__"] = Signature(inputs + attributes)
    operator(*(f"output{i}" for i in range(len(outputs))))(function)
    _declared.add(op_type)


def register_op(*, op_type: str, mutates_args: Sequence[Any] = ()) -> Callable[[Any], Any]:
    """The function takes a TensorDesc for each input, and the attributes, and gives one for each output."""
    expect("op_type", op_type, str)
    if mutates_args:
        unsupported("custom operators that write to their inputs")

    def decorate(infer_meta: Any) -> Any:
        if op_type in PROTOTYPES:
            raise ValueError(f"there is an operator {op_type} already")
        _declare(op_type, infer_meta)
        return infer_meta

    return decorate
