"""Graphs, nodes and tensors."""

from . import types
from ._dump import DumpFormat
from ._graph import Graph
from ._node import Node, Operator
from ._tensor import Shape, Tensor, TensorDesc
from .types import DataType, Format, Placement

__all__ = [
    "DataType",
    "DumpFormat",
    "Format",
    "Graph",
    "Node",
    "Operator",
    "Placement",
    "Shape",
    "Tensor",
    "TensorDesc",
    "types",
]
