"""A function for each operator."""

from collections.abc import Callable
from typing import NoReturn

from .._checks import unsupported
from ._control_operators import Case, For, If, While
from ._layer_operators import AddRmsNorm, BatchNorm, DynamicQuant, MoeGatingTopKSoftmax, PromptFlashAttention
from ._tensor_operators import (
    Add,
    BatchMatMul,
    BroadcastTo,
    Cast,
    ConcatV2,
    Div,
    Fill,
    GatherElements,
    GatherV2,
    Identity,
    LogicalNot,
    MaskedFill,
    MatMul,
    Mul,
    RealDiv,
    ReduceSum,
    Relu,
    Reshape,
    Round,
    ScatterElements,
    Shape,
    Sigmoid,
    Split,
    SplitV,
    Sub,
    TopKV2,
    Transpose,
    Unsqueeze,
    ZerosLike,
)

__all__ = [
    "Add",
    "AddRmsNorm",
    "BatchMatMul",
    "BatchNorm",
    "BroadcastTo",
    "Case",
    "Cast",
    "ConcatV2",
    "Div",
    "DynamicQuant",
    "Fill",
    "For",
    "GatherElements",
    "GatherV2",
    "GroupedMatmulFinalizeRouting",
    "HcomAllGather",
    "HcomAllReduce",
    "HcomReduceScatter",
    "Identity",
    "If",
    "LogicalNot",
    "MaskedFill",
    "MatMul",
    "MoeGatingTopKSoftmax",
    "Mul",
    "PromptFlashAttention",
    "RealDiv",
    "ReduceSum",
    "Relu",
    "Reshape",
    "Round",
    "ScatterElements",
    "Shape",
    "Sigmoid",
    "Split",
    "SplitV",
    "Sub",
    "TopKV2",
    "Transpose",
    "Unsqueeze",
    "While",
    "ZerosLike",
]


def _left_out(what: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: unsupported(what)


GroupedMatmulFinalizeRouting = _left_out("GroupedMatmulFinalizeRouting")
HcomAllGather = _left_out("collectives such as HcomAllGather")
HcomAllReduce = _left_out("collectives such as HcomAllReduce")
HcomReduceScatter = _left_out("collectives such as HcomReduceScatter")


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"TensorGraft does not provide Graph Engine's operator {name}")
