"""A function for each operator."""

from collections.abc import Callable
from typing import Any, NoReturn

from .._checks import expect, unsupported
from ..graph import Tensor
from . import (  # noqa: F401 (importing them defines the operators)
    _control_operators,
    _elementwise_operators,
    _layer_operators,
    _product_operators,
    _reduction_operators,
    _shape_operators,
    _tensor_operators,
    _variable_operators,
)
from ._prototypes import RECORDERS
from .graph_builder import GraphBuilder, TensorHolder


def Const(owner_builder: GraphBuilder, *, value: Tensor) -> TensorHolder:
    expect("owner_builder", owner_builder, GraphBuilder)
    expect("value", value, Tensor)
    return owner_builder._add_constant(Tensor._of(value._elements()).set_format(value.format))


def _left_out(what: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: unsupported(what)


_OPERATORS: dict[str, Callable[..., Any]] = {
    **RECORDERS,
    "Const": Const,
    "GroupedMatmulFinalizeRouting": _left_out("GroupedMatmulFinalizeRouting"),
    "HcomAllGather": _left_out("HcomAllGather, which needs Ascend hardware"),
    "HcomAllReduce": _left_out("HcomAllReduce, which needs Ascend hardware"),
    "HcomReduceScatter": _left_out("HcomReduceScatter, which needs Ascend hardware"),
}
globals().update(_OPERATORS)
__all__ = sorted(_OPERATORS)


def __getattr__(name: str) -> Callable[..., Any]:
    raise AttributeError(f"TensorGraft does not provide Graph Engine's operator {name}")
