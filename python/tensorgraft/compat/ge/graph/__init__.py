"""Graphs, nodes and tensors."""

from . import types
from ._dump import DumpFormat
from .graph import Graph
from .node import Node
from .operator import Operator
from .tensor import Tensor
from .tensor_desc import Shape, TensorDesc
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
